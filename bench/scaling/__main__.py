"""Runs each case at each size, in a database of its own, and prints a Markdown table."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from scaling.arguments import CASES, parse
from scaling.usage import Usage, megabytes_of, usage_of
from support.database import Database
from support.errors import ServerError
from support.kafka import Kafka
from support.pipeline import Pipeline
from support.processes import parent_of
from support.program import run_program
from support.waiting import wait_until

COLUMNS = "id int PRIMARY KEY, a text, b text"
POLL_SECONDS = 0.02

# PostgreSQL allows 1,600 columns, so the wide case has this many for each unit of the size.
COLUMNS_PER_UNIT = 0.3
MOST_COLUMNS = 1600
WIDE_ROWS = 1000
UNITS_PER_CALL = 5

# In this order, after a table s.added has been added. $1 is the pipeline.
CALLS = [
    "cdc_wait($1)",
    "cdc_overview()",
    "cdc_tables()",
    "cdc_problems()",
    "cdc_slots()",
    "cdc_history($1)",
    "cdc_hidden($1)",
    "cdc_options()",
    "cdc_schema($1, 's.added', 'connect')",
    "cdc_preview($1, 's.added')",
    "cdc_tail($1, 's.added')",
    "cdc_identity_sql($1)",
    "cdc_export($1)",
    "cdc_apply($1, cdc_export($1))",
    "cdc_pause($1)",
    "cdc_snapshot($1)",
    "cdc_snapshot_pause($1)",
    "cdc_snapshot_resume($1)",
    "cdc_snapshot_cancel($1)",
    "cdc_verify($1)",
    "cdc_remove_table($1, 's.added')",
    "cdc_create_outbox_table('s.outbox')",
    """cdc_add_outbox($1, 's.outbox', '{"column.include.list": ".*"}')""",
    "cdc_set_mismatch_strategy($1, 'fail')",
    "cdc_move($1)",
    "cdc_set_owner($1, current_user::regrole)",
    "cdc_resume($1)",
    "cdc_drop($1)",
]


class Run:
    """One case at one size. Its pipeline writes to one topic, so that Kafka is not measured."""

    def __init__(self, case: str, size: int, brokers: str) -> None:
        self.name = f"{case}_{size}"
        self.numbers = range(1, size + 1)
        self.brokers = brokers
        self.figures: dict[str, Usage] = {}
        Database().execute(f"CREATE DATABASE {self.name}")
        self.database = Database(self.name)
        self.database.execute("CREATE EXTENSION outbox_cdc; CREATE SCHEMA s")

    def each(self, template: str, separator: str = ",") -> str:
        return separator.join(template.format(n=n) for n in self.numbers)

    @contextmanager
    def measured_session(self, step: str) -> Iterator[Database]:
        with closing(Database(self.name)) as session:
            pid = session.value("SELECT pg_backend_pid()")
            before = usage_of(pid, Usage()) or Usage()
            yield session
            self.figures[step] = usage_of(pid, before) or Usage()

    def measure(self, step: str, query: str, *parameters: object) -> None:
        with self.measured_session(step) as session:
            session.execute(query, *parameters)

    def measure_call(self, call: str, source: str = "") -> None:
        """Once, or for each row of the source. $1 stands for the pipeline."""
        function = call.partition("(")[0]
        query = f"SELECT count(*) FROM {source + ', ' if source else ''}{call} AS result"
        step = f"`{function}`" + (" for each" if source else "")
        self.measure(step, query.replace("$1", f"'{self.name}'"))

    def await_pipeline(self) -> None:
        """The reader ends with its work, so both processes are sampled until then."""
        postmaster = parent_of(self.database.value("SELECT pg_backend_pid()")) or 0
        inherited = Usage(0, megabytes_of(postmaster, "VmSize") or 0)
        processes = """SELECT pid, substr(backend_type, 12) FROM pg_stat_activity
                        WHERE backend_type IN ('outbox_cdc worker', 'outbox_cdc reader')"""
        with closing(Database(self.name)) as session, ThreadPoolExecutor(1) as executor:
            waiting = executor.submit(Pipeline(self.name, session.value).catch_up)
            done = False
            while not done:
                done = waiting.done()
                for pid, kind in self.database.rows(processes):
                    if usage := usage_of(pid, inherited):
                        self.figures[kind] = usage
                time.sleep(POLL_SECONDS)
            waiting.result()

    def create(self, tables: list[str], options: dict[str, str]) -> None:
        with self.measured_session("`cdc_create`") as session:
            pipeline = Pipeline(self.name, session.value)
            pipeline.create(self.brokers, tables, {"topic": self.name, **options})

    def follow(self, changes: str, alteration: dict[str, str]) -> None:
        """Takes the snapshot, streams the changes, and calls what an operator would."""
        self.await_pipeline()
        self.database.execute(changes)
        self.await_pipeline()
        self.measure("`cdc_check`", "SELECT count(*) FROM cdc_check(%s)", self.name)
        self.measure(
            "status and metrics",
            """SELECT length(cdc_metrics()), (SELECT count(*) FROM cdc_status()),
                      (SELECT count(*) FROM cdc_snapshot_status())""",
        )
        self.measure("`cdc_alter`", "SELECT cdc_alter(%s, %s)", self.name, json.dumps(alteration))
        self.database.execute(f"CREATE TABLE s.added ({COLUMNS})")
        self.measure("one `cdc_add_table`", "SELECT cdc_add_table(%s, 's.added')", self.name)
        for call in CALLS:
            self.measure_call(call)


def create_tables(run: Run) -> None:
    for n in run.numbers:
        run.database.execute(f"CREATE TABLE s.t{n} ({COLUMNS}); INSERT INTO s.t{n} VALUES (1)")


def tables(run: Run) -> None:
    """Each is named in the call."""
    run.numbers = run.numbers[:-1]  # A pipeline can list 5,000, and one more is added.
    create_tables(run)
    run.create([f"s.t{n}" for n in run.numbers], {})
    run.follow(run.each("INSERT INTO s.t{n} VALUES (2)", ";"), {"column.exclude.list": "a"})


def lists(run: Run) -> None:
    """Each table is named in four options, and then in a connector that gives it options."""
    options = {
        "table.include.list": run.each("s.t{n}"),
        "column.exclude.list": run.each("s.t{n}.a"),
        "column.mask.with.8.chars": run.each(r"s\.t{n}\.b"),
        "message.key.columns": run.each("s.t{n}:id", ";"),
    }
    connector = options | {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "topic.prefix": "imported",
        "snapshot.include.collection.list": "s.t1",
    }
    create_tables(run)
    run.create([], options)
    run.follow(
        run.each("INSERT INTO s.t{n} VALUES (2)", ";"),
        {"table.include.list": run.each(".*t{n}")},
    )
    run.measure(
        "import",
        "SELECT count(*) FROM cdc_import_debezium(%s::jsonb, options => %s)",
        json.dumps({"name": "imported", "config": connector}),
        json.dumps({"kafka.bootstrap.servers": run.brokers, "topic": run.name}),
    )
    run.database.execute("SELECT cdc_drop('imported')")


def partitions(run: Run) -> None:
    run.database.execute(f"CREATE TABLE s.t ({COLUMNS}) PARTITION BY RANGE (id)")
    for n in run.numbers:
        run.database.execute(
            f"CREATE TABLE s.t{n} PARTITION OF s.t FOR VALUES FROM ({2 * n}) TO ({2 * n + 2})"
        )
    run.database.execute(f"INSERT INTO s.t VALUES {run.each('(2 * {n})')}")
    run.create(["s.t"], {})
    run.follow("INSERT INTO s.t SELECT id + 1 FROM s.t", {"column.exclude.list": "a"})


def columns(run: Run) -> None:
    """One table, whose columns have defaults and are all named in a list."""
    run.numbers = range(1, int(len(run.numbers) * COLUMNS_PER_UNIT) + 1)
    run.database.execute(f"CREATE TABLE s.t ({COLUMNS}, {run.each('c{n} int DEFAULT {n}')})")
    run.database.execute("INSERT INTO s.t VALUES (1)")
    run.create(
        ["s.t"], {"column.include.list": "id," + run.each("s.t.c{n}"), "defaults": "debezium"}
    )
    run.follow("INSERT INTO s.t VALUES (2)", {"column.exclude.list": "a"})


def wide_rows(run: Run) -> None:
    """A snapshot of one table, which has all the columns that PostgreSQL allows at size 5,000."""
    run.numbers = range(1, max(min(len(run.numbers) * MOST_COLUMNS // 5000, MOST_COLUMNS), 2))
    run.database.execute(f"CREATE TABLE s.t (id int PRIMARY KEY, {run.each('c{n} int')})")
    run.database.execute(
        f"INSERT INTO s.t SELECT id, {run.each('id * {n}')} FROM generate_series(1, {WIDE_ROWS}) id"
    )
    run.create(["s.t"], {"defaults": "debezium"})
    run.await_pipeline()
    run.measure_call("cdc_schema($1, 's.t', 'connect')")
    run.measure_call("cdc_drop($1)")


def calls(run: Run) -> None:
    """Tables are added, and later removed, each in a transaction of its own."""
    run.numbers = run.numbers[: max(len(run.numbers) // UNITS_PER_CALL, 1)]

    def call_for_each(function: str, more: str = "") -> None:
        with run.measured_session(f"`{function}` for each") as session:
            for n in run.numbers:
                session.execute(f"SELECT {function}(%s, 's.t{n}'{more})", run.name)

    create_tables(run)
    run.create([], {"outbox.emit": "true", "column.exclude.list": "a"})
    call_for_each("cdc_add_table")
    run.await_pipeline()
    run.measure_call(
        "cdc_emit('order', n::text, 'Placed', jsonb_build_object('id', n, 'note', md5(n::text)))",
        f"generate_series(1, {len(run.numbers) * 100}) n",
    )
    run.database.execute("""SELECT cdc_alter(%s, '{"column.exclude.list": null}')""", run.name)
    call_for_each("cdc_unhide", ", '{a}'")
    call_for_each("cdc_remove_table")
    run.measure_call("cdc_drop($1)")


def letters(run: Run) -> None:
    """Every row is too large for Kafka. The first is skipped, and the rest become dead letters."""
    pipeline = Pipeline(run.name, run.database.value)
    insert = "INSERT INTO s.t SELECT n, repeat('x', 3000) FROM generate_series(%s::int, %s::int) n"
    run.database.execute(f"CREATE TABLE s.t ({COLUMNS})")
    run.create(["s.t"], {"kafka.message.max.bytes": "2000", "drift.action": "report"})
    pipeline.catch_up()
    run.database.execute(insert, 0, 0)
    wait_until("the event to block the pipeline", lambda: pipeline.status()["blocked_event"])
    run.measure_call("cdc_blocked_key($1)")
    run.measure_call(f"cdc_skip($1, '{pipeline.status()['blocked_event']}')")

    pipeline.call("cdc_alter", {"errors.policy": "dead_letter"})
    run.database.execute(insert, 1, len(run.numbers))
    pipeline.catch_up()
    if pipeline.status()["dead_letters"] != len(run.numbers):
        raise ServerError(f"expected {len(run.numbers)} dead letters: {pipeline.status()}")
    run.measure_call("cdc_dead_letters($1)")
    run.measure_call("cdc_dead_letter($1, event_id)", "cdc_dead_letters($1)")
    run.measure_call("cdc_resend($1)")
    pipeline.catch_up()
    run.measure_call("cdc_discard($1, event_id)", "cdc_dead_letters($1)")
    reason = run.database.value("SELECT reason FROM cdc_problems() WHERE tbl IS NOT NULL")
    run.measure_call(f"cdc_acknowledge($1, '{reason}')")
    pipeline.pause()
    run.measure_call("cdc_set_offset($1, pg_current_wal_flush_lsn())")
    run.measure_call("cdc_resolve($1, 'trust_slot')")
    run.measure_call("cdc_drop($1)")


def main(run_dir: Path) -> bool:
    arguments = parse()
    sizes = arguments.size or [500, 5000]
    cases = {
        case.__name__: case
        for case in (tables, lists, partitions, columns, wide_rows, calls, letters)
    }
    kafka = Kafka(run_dir / "kafka", [])
    kafka.start()
    print("| case | step |", " | ".join(f"{size:,}" for size in sizes), "|")
    print("|---|---|" + "--:|" * len(sizes))
    for case in arguments.case or CASES:
        runs = [Run(case, size, kafka.address) for size in sizes]
        for run in runs:
            cases[case](run)
        for step in runs[-1].figures:
            figures = " | ".join(str(run.figures.get(step, "")) for run in runs)
            print(f"| {case} | {step} | {figures} |")
    return True


if __name__ == "__main__":
    run_program("bench/scale", main)
