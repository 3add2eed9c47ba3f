"""Each configuration in test/debezium/connectors runs in Debezium and, imported, beside it."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from confluent_kafka.admin import AdminClient, ConfigResource, ConfigSource, ResourceType

from migration.load import under_load
from migration.site import SHADOW, Servers, Site, running_site
from parity import json_text
from parity.case import Case
from parity.compare import compare
from parity.difference import KAFKA_NULL, Difference
from parity.record import Record
from parity.verdict import Verdict
from support.kafka import CLIENT_LOG
from support.waiting import PATIENCE_SECONDS

CONNECTORS_DIR = Path(__file__).parents[1] / "connectors"
TRANSACTIONS = 100
FEWEST_RECORDS = 10


def connector_names() -> list[str]:
    return sorted(path.stem for path in CONNECTORS_DIR.glob("*.json"))


def case_for_masks(site: Site) -> Case:
    """Tells the comparison where the clocks are."""
    options = {"flatten": "true"} if "transforms.unwrap.type" in site.config else {}
    if "heartbeat.interval.ms" in site.config:
        options |= {
            "heartbeat.interval.ms": "200",
            "topic.heartbeat.name": "cdc.__debezium-heartbeat.MARKER",
            "provide.transaction.metadata": "true",
            "topic.prefix": "cdc.MARKER",
        }
    return replace(site.case, options=options)


def shape_problems(site: Site, topics: set[str]) -> Iterator[str]:
    admin = AdminClient({"bootstrap.servers": site.servers.broker.address}, logger=CLIENT_LOG)
    known = admin.list_topics(timeout=PATIENCE_SECONDS).topics

    def shape(topic: str) -> tuple[int, dict[str, str]]:
        [future] = admin.describe_configs([ConfigResource(ResourceType.TOPIC, topic)]).values()
        own = ConfigSource.DYNAMIC_TOPIC_CONFIG.value
        properties = {name: e.value for name, e in future.result().items() if e.source == own}
        return len(known[topic].partitions), properties

    for topic in sorted(topics):
        if SHADOW + topic in known and shape(topic) != shape(SHADOW + topic):
            yield f"{topic} was created as {shape(topic)}, and here as {shape(SHADOW + topic)}"


def without_early_transactions(records: list[Record]) -> list[Record]:
    """Debezium also announces those in which the import wrote the extension's tables."""
    return [r for r in records if not (r.in_snapshot and r.topic.endswith(".transaction"))]


def is_expected(difference: Difference) -> bool:
    """Only Debezium has seen a commit before the first event, or writes a flat delete as text."""
    is_text_of_null = json_text.payload(difference.debezium) == "null"
    return difference.ours.startswith('"[null,') or (
        is_text_of_null and (difference.field, difference.ours) == ("value", KAFKA_NULL)
    )


def run_connector(name: str, servers: Servers) -> Verdict:
    settings = json.loads((CONNECTORS_DIR / f"{name}.json").read_text())
    with running_site(name, settings, servers) as site:
        mode = settings.get("snapshot.mode", "initial")
        report = site.import_connector({"topic.shadow.prefix": SHADOW, "snapshot.mode": mode})
        site.pipeline.catch_up()
        site.wait_for_connector()
        site.pipeline.catch_up()
        site.reader.read_to_end(in_snapshot=True)

        with under_load(site.marker) as load:
            load.wait_for_more(TRANSACTIONS)
        site.wait_for_connector()
        site.pipeline.catch_up()
        theirs, ours = map(without_early_transactions, site.records())

        problems = list(shape_problems(site, {record.topic for record in theirs}))
        if len(theirs) < FEWEST_RECORDS:
            problems.append(f"Debezium delivered only {len(theirs)} records")
        rows = [row["setting"] for row in report]
        names = [name.replace(".salt.pepper", ".salt.<salt>") for name in site.config]
        problems += [f"{n} has {rows.count(n)} rows" for n in names if rows.count(n) != 1]
        found = compare(case_for_masks(site), theirs, ours, same_run=True)
        return Verdict(len(ours), problems, [each for each in found if not is_expected(each)])
