"""CREATE EXTENSION and then the cutover, beside a connector that captures whatever it finds."""

import json
from collections.abc import Iterator, Sequence

import psycopg

from migration.cutover import STRETCH, table_problems, take_over
from migration.load import under_load
from migration.site import OFFSET_TOPIC, SHADOW, Servers, Site, running_site
from parity.record import Record
from parity.verdict import Verdict

SETTINGS = {
    "message.prefix.exclude.list": "outbox",
    "snapshot.mode": "no_data",
    "value.converter": "org.apache.kafka.connect.json.JsonConverter",
    "value.converter.schemas.enable": False,
}
NEW_SCHEMA = "CREATE SCHEMA later; CREATE TABLE later.t (id int PRIMARY KEY)"


def install(site: Site) -> bool:
    """Returns whether it was refused at first, and the remedy in the hint had to be run."""
    try:
        site.database.execute("CREATE EXTENSION outbox_cdc")
    except psycopg.errors.ObjectNotInPrerequisiteState as error:
        hint = error.diag.message_hint or ""
        site.database.run_script(hint[hint.index("BEGIN;") :] + "CREATE EXTENSION outbox_cdc")
        return True
    return False


def losses(site: Site, records: Sequence[Record], table: str) -> Iterator[str]:
    """For a table that has only had inserts."""
    topic = f"{site.marker}.{table}"
    sent = {json.loads(r.value or "")["after"]["id"] for r in records if r.topic == topic}
    rows = set(site.database.column(f"SELECT id FROM {table}"))
    if sent != rows or not rows:
        yield f"{table} has {len(rows)} rows, and its topic lacks {sorted(rows - sent)[:5]}"


def installation(servers: Servers, mode: str) -> Verdict:
    settings = SETTINGS | {"publication.autocreate.mode": mode}
    name = f"install-{mode.replace('_', '-')}"
    with running_site(name, settings, servers, has_extension=False) as site:
        with under_load(site.marker) as load:
            load.wait_for_more(STRETCH)
            was_refused = install(site)
            site.database.run_script(NEW_SCHEMA)
            load.wait_for_more(STRETCH)

            # At each start it looks at its publication, and in one mode lists every table there.
            site.connector.stop()
            site.connector.resume()
            site.connector.wait_until_streaming()
            site.import_connector({"topic.shadow.prefix": SHADOW, "name": site.witness.name})
            site.database.execute("INSERT INTO later.t VALUES (1)")
            site.wait_for_connector()

            take_over(site, load, {"offset.storage.topic": OFFSET_TOPIC})
            site.database.execute("INSERT INTO later.t VALUES (2)")
        site.pipeline.catch_up()
        records, _ = site.records()

        problems = [
            *table_problems(site, records),
            *losses(site, records, "inventory.sales_eu"),
            *losses(site, records, "later.t"),
            *{f"{r.topic} has our rows" for r in records if ".outbox_cdc." in r.topic},
        ]
        if was_refused != (mode == "all_tables"):
            problems.append("CREATE EXTENSION must be refused for FOR ALL TABLES, and only then")
        return Verdict(len(records), problems)
