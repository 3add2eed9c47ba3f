"""Every option that the real connector declares is known to the import, and is in the docs."""

import json
import re
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path

import psycopg

from migration.site import Servers, Site
from parity.verdict import Verdict

OPTIONS_PAGE = Path(__file__).parents[3] / "docs" / "debezium-options.md"
CONNECTOR = "io.debezium.connector.postgresql.PostgresConnector"


def documented_statuses() -> dict[str, str]:
    """By each name, or pattern of names, in the first column."""
    rows = (line.split("|") for line in OPTIONS_PAGE.read_text().splitlines() if line[:3] == "| `")
    return {name: row[2] for row in rows for name in re.findall(r"`([^`]+)`", row[1])}


def status_of(site: Site, name: str, value: str) -> str:
    connector = {"name": "c", "topic.prefix": "p", "schema.include.list": "none", name: value}
    site.database.execute("BEGIN")
    try:
        return str(
            site.database.value(
                "SELECT status FROM cdc_import_debezium(%s::jsonb, false, %s::jsonb)"
                " WHERE setting = %s",
                json.dumps(connector),
                json.dumps({"bootstrap.servers": site.servers.broker.address}),
                name,
            )
        )
    except psycopg.errors.FeatureNotSupported as error:
        return "unknown" if "not known" in (error.diag.message_detail or "") else "refused"
    finally:
        site.database.execute("ROLLBACK")


def every_option(servers: Servers) -> Verdict:
    declared = servers.connect.request("GET", f"/connector-plugins/{CONNECTOR}/config")
    documented = documented_statuses()
    problems = []
    with closing(Site("options", {}, servers)) as site:
        for option in declared:
            name, default = option["name"], option["default_value"]
            status = status_of(site, name, default or "x")
            listed = [text for pattern, text in documented.items() if fnmatchcase(name, pattern)]
            if status == "unknown" or (default and status == "refused"):
                problems.append(f"{name}={default} is {status}")
            elif not listed:
                problems.append(f"{name} is {status}, and is not in the docs")
            elif default and not any(status in text for text in listed):
                problems.append(f"{name}={default} is {status}, and the docs say{listed[0]}")
    return Verdict(len(declared), problems)
