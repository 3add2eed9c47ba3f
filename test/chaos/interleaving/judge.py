"""A checkpoint: drains the pipeline, reads Kafka, and puts it to the checker and to the folds."""

import json
from collections.abc import Iterator

from interleaving import catalog
from interleaving.checker import Checker
from interleaving.fold import Fold, Truth
from interleaving.ledger import Violation
from interleaving.tables import TABLES, Table, event_topic, source_of, table_topic
from interleaving.world import World
from support.consumer import Consumer

INTERNAL_TOPICS = ("__", "outbox_cdc.")  # prefixes


class Judge:
    def __init__(self, world: World, allows_repeats: bool, folds: bool) -> None:
        self.checker = Checker(world.ledger, allows_repeats)
        # For each table, the latest fold with rows that has passed.
        self.passed: dict[Table, tuple[Fold, Truth]] = {}
        self._world = world
        self._consumer = Consumer(world.brokers)
        self._folds: dict[str, Fold] | None = {} if folds else None

    def checkpoint(self) -> list[Violation]:
        world = self._world
        world.drain()
        world.allow_clean_up()
        deleted = world.ledger.checkpoint()
        self._consumer.forget(deleted)
        topics = [name for name in self._consumer.topics() if not name.startswith(INTERNAL_TOPICS)]
        records = self._consumer.read_new(topics)
        outboxes = {
            table.source: catalog.rows_of(world.admin, catalog.name_of(world.admin, table))
            for table in world.tables
            if table.is_outbox
        }
        violations = self.checker.check(records, outboxes)
        if self._folds is None:
            return violations

        for topic in deleted:
            self._folds.pop(topic, None)
        for record in records:
            source = source_of(record.topic)
            if record.topic != event_topic(source) and source in TABLES:
                self._folds.setdefault(record.topic, Fold(TABLES[source])).apply(record)
        for table in world.tables:
            if table.source in world.ledger.captured and not table.is_outbox:
                name = catalog.name_of(world.admin, table)
                fold = self._folds.setdefault(table_topic(name), Fold(table))
                violations += self._judge_fold(fold, name)
                violations += self._judge_status(table, name)
        for fold in self._folds.values():
            fold.checkpoint()
        world.verified.clear()
        return violations

    def _judge_fold(self, fold: Fold, name: str) -> list[Violation]:
        admin, history = self._world.admin, self._world.ledger.histories[fold.table.source]
        keys = catalog.keys_of(admin, fold.table)
        truth = Truth(
            catalog.rows_of(admin, name),
            keys[0].columns if keys else [],
            frozenset(history.must_stay),
            frozenset(history.may_stay),
        )
        self.checker.counts["folded rows"] += len(truth.rows)
        self.checker.counts["expired rows"] += len(truth.must_stay & fold.seen)
        violations = list(fold.judge(truth))
        if truth.rows and not violations:
            self.passed[fold.table] = fold.copy(), truth
        return violations

    def _judge_status(self, table: Table, name: str) -> Iterator[Violation]:
        query = f"SELECT to_json(t) FROM cdc_tables() t WHERE tbl = '{name}'::regclass"
        shown = json.loads(next(iter(self._world.admin.column(query)), "{}"))
        shown.pop("options", None)
        if not shown or shown["sync_state"] != "in_sync":
            yield Violation("status", table.source, f"after cdc_wait, cdc_tables() has {shown}")
        elif asked_at := self._world.verified.get(table):
            self.checker.counts["verifications"] += 1
            is_new = shown["verified_at"] and self._world.admin.is_true(
                f"'{shown['verified_at']}' >= '{asked_at}'::timestamptz"
            )
            if (
                not is_new
                or [shown[count] for count in ("missing", "different", "extra")] != [0] * 3
            ):
                yield Violation("verify", table.source, f"nothing had drifted, yet it has {shown}")
