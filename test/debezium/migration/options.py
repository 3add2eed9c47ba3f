"""Every option that the real connector declares is known to the import, and is in the docs.

The import ignores a setting that it does not know, so one that it overlooks would be lost silently.
"""

import json
import re
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import psycopg

from migration.site import Servers, Site
from parity.verdict import Verdict

OPTIONS_PAGE = Path(__file__).parents[3] / "docs/reference/debezium-options.md"
CONNECTOR = "io.debezium.connector.postgresql.PostgresConnector"


def documented_statuses() -> dict[str, str]:
    """By each name, or pattern of names, in the first column."""
    rows = (line.split("|") for line in OPTIONS_PAGE.read_text().splitlines() if line[:3] == "| `")
    return {name: row[2] for row in rows for name in re.findall(r"`([^`]+)`", row[1])}


def status_of(site: Site, name: str, value: str) -> str:
    connector = {"name": "c", "topic.prefix": "p", "schema.include.list": "none", name: value}
    site.database.execute("BEGIN")
    try:
        status, detail = site.database.value(
            "SELECT ARRAY[status, detail] FROM cdc_import_debezium(%s::jsonb, false, %s::jsonb)"
            " WHERE setting = %s",
            json.dumps(connector),
            json.dumps({"bootstrap.servers": site.servers.broker.address}),
            name,
        )
        return "unknown" if "has a setting of this name" in detail else str(status)
    except psycopg.errors.FeatureNotSupported:
        return "refused"
    finally:
        site.database.execute("ROLLBACK")


def declared_options(servers: Servers) -> list[Any]:
    """Debezium's own, and those that Kafka Connect has for every source connector."""
    path = f"/connector-plugins/{CONNECTOR}/config"
    checked = servers.connect.request("PUT", f"{path}/validate", {"connector.class": CONNECTOR})
    options = servers.connect.request("GET", path) + [c["definition"] for c in checked["configs"]]
    return list({option["name"]: option for option in options if option}.values())


def every_option(servers: Servers) -> Verdict:
    declared = declared_options(servers)
    documented = documented_statuses()
    problems = []
    with closing(Site("options", {}, servers)) as site:
        if status_of(site, "no.such.setting", "x") != "unknown":
            problems.append("a setting that nobody declares was not seen to be unknown")
        for option in declared:
            name, default = option["name"], option["default_value"]
            sample = "s.t" if name == "table.exclude.list" else "x"
            status = status_of(site, name, default or sample)
            listed = [text for pattern, text in documented.items() if fnmatchcase(name, pattern)]
            if status == "unknown" or (default and status == "refused"):
                problems.append(f"{name}={default} is {status}")
            elif not listed:
                problems.append(f"{name} is {status}, and is not in the docs")
            elif default and not any(status in text or "by their class" in text for text in listed):
                problems.append(f"{name}={default} is {status}, and the docs say{listed[0]}")
    return Verdict(len(declared), problems)
