"""The shadow run, the cutover and the way back of docs/guides/leaving-debezium.md, under load.

A shadow pipeline runs throughout, and so has each event once. The real topics must have the same.
"""

import io
import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

import psycopg
from confluent_kafka import Producer

from migration.load import Load, under_load
from migration.site import OFFSET_TOPIC, SHADOW, Servers, Site, running_site
from parity import json_text
from parity.masks import as_text
from parity.record import Record
from parity.verdict import Verdict
from shadow.__main__ import DIFFERENT, SAME
from shadow.__main__ import main as compare_shadow
from shadow.content import drop_clocks
from support.waiting import wait_until

SETTINGS = {
    "schema.include.list": "inventory",
    "message.prefix.exclude.list": "outbox",
    "snapshot.mode": "no_data",
    "max.batch.size": 64,
    "value.converter": "org.apache.kafka.connect.json.JsonConverter",
    "value.converter.schemas.enable": False,
}
STRETCH = 60
COPY_ROWS = 8000
MARGIN_SECONDS = 1

Event = tuple[str | None, int | None]
Histories = dict[tuple[str, int, bytes | None], list[Event]]


def histories(records: Sequence[Record]) -> Histories:
    """Each key's values in order. A tombstone has the position of its delete."""
    found: Histories = defaultdict(list)
    for record in records:
        history = found[record.topic, record.partition, record.key]
        if record.value is None:
            history.append((None, history[-1][1] if history else None))
            continue
        envelope = json.loads(record.value)
        drop_clocks(envelope)
        history.append((json.dumps(envelope), envelope["source"]["lsn"]))
    return found


def table_problems(site: Site, records: Sequence[Record]) -> Iterator[str]:
    """Judges by the table itself, and so owes nothing to the shadow."""
    rows = {}
    for record in records:
        if record.topic.endswith(".customers"):
            key = json.loads(json_text.payload(as_text(record.key) or ""))["id"]
            after = record.value and json.loads(record.value)["after"]
            rows[key] = after and [after["last_name"], after["email"]]
    query = "SELECT json_build_array(id, last_name, email) FROM inventory.customers"
    table = {row[0]: row[1:] for row in site.database.column(query)}
    if wrong := [key for key in rows if rows[key] != table.get(key)]:
        yield f"a consumer would end with other rows than the table has: {wrong[:5]}"
    if missing := [key for key in table if key > 20 and key not in rows]:
        yield f"a consumer would lack rows: {missing[:5]}"


def judge(site: Site, most_repeats: int | None) -> Verdict:
    site.witness.catch_up()
    real, witnessed = site.records()
    actual, expected = histories(real), histories(witnessed)
    problems = list(table_problems(site, real))
    for key in expected | actual:
        if list(dict.fromkeys(actual.get(key, []))) != expected.get(key):
            problems.append(f"{key[0]} has another history for {key[2]!r}")
    repeats = len(real) - len(witnessed)
    if most_repeats is not None and repeats > most_repeats:
        problems.append(f"{repeats} records were repeated")
    print(f"      {site.case.name}: {repeats} of {len(witnessed)} records repeated")
    return Verdict(len(real), problems[:10])


def start_witness(site: Site) -> None:
    site.import_connector({"topic.shadow.prefix": SHADOW, "name": site.witness.name})
    site.witness.catch_up()


def take_over(site: Site, load: Load, options: dict[str, str]) -> None:
    site.connector.stop()
    load.wait_for_more(STRETCH)
    site.import_connector(options, take_over=True)
    site.pipeline.catch_up()
    load.wait_for_more(STRETCH)


def refuses_running_connector(site: Site) -> bool:
    try:
        site.import_connector({}, take_over=True)
    except psycopg.errors.ObjectInUse:
        return True
    return False


def copy_rows(site: Site) -> None:
    """Returns once Debezium has begun to send them, which takes it seconds."""
    site.database.execute("BEGIN")
    xid = site.database.value("SELECT pg_current_xact_id()::text::bigint")
    site.database.execute(
        "COPY inventory.sales_eu (units, region)"
        f" FROM PROGRAM 'seq -f %g,eu {COPY_ROWS}' (FORMAT csv)"
    )
    site.database.execute("COMMIT")
    position = site.database.wal_position()

    def has_begun() -> bool:
        offset = site.connector.offset()
        return bool(offset.get("txId") == xid or offset.get("lsn", 0) > position)

    wait_until("Debezium to reach the COPY", has_begun)


def cutover(servers: Servers, plugin: str) -> Verdict:
    with running_site(f"cutover-{plugin}", SETTINGS | {"plugin.name": plugin}, servers) as site:
        # One plugin sends such a column, and the other does not.
        site.database.execute(
            "ALTER TABLE inventory.orders ADD twice int GENERATED ALWAYS AS (customer * 2) STORED"
        )
        start_witness(site)
        with under_load(site.marker) as load:
            load.wait_for_more(STRETCH)
            if not refuses_running_connector(site):
                return Verdict(problems=["a running connector was taken over"])
            copy_rows(site)
            take_over(site, load, {"offset.storage.topic": OFFSET_TOPIC})
        print(f"      {site.case.name}: Debezium stopped at {site.connector.offset()}")
        site.pipeline.catch_up()
        # The last change's tombstone, and the insert that follows a change of key.
        return judge(site, most_repeats=2)


def way_back(servers: Servers, moves_offset: bool) -> Verdict:
    name = "way-back-from-here" if moves_offset else "way-back"
    with running_site(name, SETTINGS, servers) as site:
        start_witness(site)
        with under_load(site.marker) as load:
            load.wait_for_more(STRETCH)
            take_over(site, load, {"offset.storage.topic": OFFSET_TOPIC} if moves_offset else {})
            site.pipeline.catch_up()
            site.pipeline.call("cdc_pause")
            if moves_offset:
                move_connector_to_pipeline(site)
            site.pipeline.call("cdc_drop")
            site.connector.resume()
            site.connector.wait_until_streaming()
            load.wait_for_more(STRETCH)
        site.wait_for_connector()
        return judge(site, most_repeats=STRETCH if moves_offset else None)


def move_connector_to_pipeline(site: Site) -> None:
    query = "SELECT (offset_lsn - '0/0')::bigint FROM cdc_status() WHERE name = %s"
    lsn = site.database.value(query, site.marker)
    body = {"offsets": [{"partition": {"server": site.marker}, "offset": {"lsn": lsn}}]}
    site.connector.request("PATCH", "/offsets", body)


def run_script(site: Site) -> tuple[int, str]:
    arguments = ["--brokers", site.servers.broker.address, "--prefix", SHADOW]
    arguments += ["--topics", rf"{site.marker}\..*", "--margin", str(MARGIN_SECONDS)]
    output = io.StringIO()
    return compare_shadow(arguments, output), output.getvalue()


def shadow_run(servers: Servers) -> Verdict:
    with running_site("shadow-run", {"schema.include.list": "inventory"}, servers) as site:
        with under_load(site.marker) as load:
            load.wait_for_more(STRETCH)
        site.wait_for_connector()
        start_witness(site)
        with under_load(site.marker) as load:
            load.wait_for_more(STRETCH)
            site.witness.catch_up()
            long_enough = time.time() + 2 * MARGIN_SECONDS
            wait_until("the shadow to outlast its margins", lambda: time.time() > long_enough)
        site.wait_for_connector()
        site.witness.catch_up()
        status, output = run_script(site)
        problems = [] if status == SAME else [f"the script found differences:\n{output}"]

        producer = Producer({"bootstrap.servers": servers.broker.address})
        planted_at = int((long_enough - MARGIN_SECONDS) * 1000)
        producer.produce(f"{site.marker}.inventory.orders", b"{}", b"planted", timestamp=planted_at)
        producer.flush()
        status, output = run_script(site)
        if status != DIFFERENT or "is only in the original" not in output:
            problems.append(f"the script missed a planted record:\n{output}")
        return Verdict(len(site.records()[1]), problems)
