"""A small schema registry on loopback, after the published API of Confluent's.

Apache Avro's own library parses each schema and judges whether it is backward compatible.
"""

import argparse
import json
import ssl
import sys
import time
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import unquote, urlsplit

import avro.errors
import avro.schema
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType

from support.ports import HOST

# Its bytes all differ, so that a wrong byte order shows.
FIRST_ID = 0x01020304

Reply = tuple[int, Any]


def error(code: int, message: str) -> Reply:
    return int(str(code)[:3]), {"error_code": code, "message": message}


class Pause:
    """Turns the next request for a schema away for some seconds, and counts those made too soon."""

    def __init__(self, seconds: int = 0) -> None:
        self.seconds = seconds
        self.end: float | None = None
        self.early_requests = 0

    def refuses(self) -> bool:
        if self.end is None:
            self.end = time.monotonic() + self.seconds
            return self.seconds > 0
        is_early = time.monotonic() < self.end
        self.early_requests += is_early
        return is_early


class Registry:
    """Its state is in a file, so that it outlasts an outage.

    Another order of members gives a schema another id, as in Confluent's registry up to 7.9.1.
    """

    def __init__(self, file: Path) -> None:
        self.file = file
        state = json.loads(file.read_text()) if file.exists() else [[], {}, {}]
        self.schemas: list[str] = state[0]
        self.subjects: dict[str, list[int]] = state[1]
        self.levels: dict[str, str] = state[2]
        self.deleted: dict[str, list[int]] = {}  # softly, and only until an outage
        self.mode = "READWRITE"
        self.pause = Pause()

    def save(self) -> None:
        self.file.write_text(json.dumps([self.schemas, self.subjects, self.levels]))

    def register(self, subject: str, text: str) -> Reply:
        try:
            schema = avro.schema.parse(text)
        except avro.errors.AvroException as problem:
            return error(42201, f"Invalid schema: {problem}")
        if self.mode == "READONLY" and self.look_up(subject, text)[0] != 200:
            return error(42205, f"Subject {subject} is in read-only mode")
        if text not in self.schemas:
            self.schemas.append(text)
        index = self.schemas.index(text)
        versions = self.subjects.setdefault(subject, [])
        if index not in versions:
            if versions and self.levels.get(subject, "BACKWARD") != "NONE":
                latest = avro.schema.parse(self.schemas[versions[-1]])
                checker = ReaderWriterCompatibilityChecker()  # type: ignore[no-untyped-call]
                verdict = checker.get_compatibility(schema, latest)
                if verdict.compatibility is not SchemaCompatibilityType.compatible:
                    return error(409, "Schema being registered is incompatible with an earlier one")
            versions.append(index)
        self.save()
        return 200, {"id": FIRST_ID + index}

    def look_up(self, subject: str, text: str) -> Reply:
        if subject not in self.subjects:
            return error(40401, f"Subject '{subject}' not found.")
        for version, index in enumerate(self.subjects[subject], start=1):
            if self.schemas[index] == text:
                id_ = FIRST_ID + index
                return 200, {"subject": subject, "version": version, "id": id_, "schema": text}
        return error(40403, "Schema not found")

    def version(self, subject: str, wanted: str | None, with_deleted: bool) -> Reply:
        """Without a wanted one, it lists them all. The latest is never a deleted one."""
        deleted = self.deleted.get(subject, []) if with_deleted and wanted != "latest" else []
        versions = deleted + self.subjects.get(subject, [])
        if not versions:
            return error(40401, f"Subject '{subject}' not found.")
        if wanted is None:
            return 200, list(range(1, len(versions) + 1))
        number = len(versions) if wanted == "latest" else int(wanted)
        if not 1 <= number <= len(versions):
            return error(40402, f"Version {wanted} not found.")
        index = versions[number - 1]
        return 200, {
            "subject": subject,
            "version": number,
            "id": FIRST_ID + index,
            "schema": self.schemas[index],
        }

    def answer(self, request: list[str], body: Any, with_deleted: bool) -> Reply:
        match request:
            case [_, "subjects", *_] if self.pause.refuses():
                return error(429, "Too many requests")
            case ["PUT", "test", "pause"]:
                self.pause = Pause(body["seconds"])
                return 200, body
            case ["GET", "test", "pause"]:
                return 200, vars(self.pause)
            case ["PUT", "mode"]:
                self.mode = body["mode"]
                return 200, body
            case ["DELETE", "subjects", subject] if subject in self.subjects:
                count = len(self.subjects[subject])
                self.deleted.setdefault(subject, []).extend(self.subjects.pop(subject))
                self.save()
                return 200, list(range(1, count + 1))
            case ["POST", "subjects", subject, "versions"]:
                return self.register(subject, body["schema"])
            case ["POST", "subjects", subject]:
                return self.look_up(subject, body["schema"])
            case ["PUT", "config", subject]:
                self.levels[subject] = body["compatibility"]
                self.save()
                return 200, body
            case ["GET", "schemas", "types"]:
                return 200, ["AVRO"]
            case ["GET", "subjects"]:
                return 200, sorted(self.subjects)
            case ["GET", "subjects", subject, "versions"]:
                return self.version(subject, None, with_deleted)
            case ["GET", "subjects", subject, "versions", version]:
                return self.version(subject, version, with_deleted)
            case ["GET", "schemas", "ids", id_] if 0 <= int(id_) - FIRST_ID < len(self.schemas):
                return 200, {"schema": self.schemas[int(id_) - FIRST_ID]}
            case ["GET", "schemas", "ids", _]:
                return error(40403, "Schema not found")
        return error(404, "HTTP 404 Not Found")


def make_server(
    state: Path, log: TextIO, port: int = 0, headers: Sequence[Sequence[str]] = ()
) -> HTTPServer:
    """It listens, and answers once serve_forever() is called, if a request has those headers."""
    registry = Registry(state)

    class Handler(BaseHTTPRequestHandler):
        def reply(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path = [unquote(part) for part in urlsplit(self.path).path.split("/")[1:]]
            if any(self.headers.get(name) != value for name, value in headers):
                status, content = error(401, "Unauthorized")
            elif body and not self.headers.get("Content-Type", "").endswith("json"):
                status, content = error(415, "HTTP 415 Unsupported Media Type")
            else:
                status, content = registry.answer(
                    [self.command, *path], json.loads(body or "{}"), "deleted=true" in self.path
                )
            text = json.dumps(content).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
            self.send_header("Content-Length", str(len(text)))
            if status == 429:
                self.send_header("Retry-After", str(registry.pause.seconds))
            self.end_headers()
            self.wfile.write(text)

        def log_message(self, format: str, *arguments: Any) -> None:
            print("registry:", format % arguments, file=log, flush=True)

        do_DELETE = do_GET = do_POST = do_PUT = reply  # noqa: N815

    return HTTPServer((HOST, port), Handler)


def serve(arguments: argparse.Namespace) -> None:
    server = make_server(arguments.state, sys.stderr, arguments.port, arguments.header)
    if arguments.certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(arguments.certificate, arguments.key)
        if arguments.client_authority:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(arguments.client_authority)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--state", type=Path, required=True)
    parser.add_argument("--header", nargs=2, action="append", default=[], help="a name and value")
    parser.add_argument("--certificate")
    parser.add_argument("--key")
    parser.add_argument("--client-authority")
    serve(parser.parse_args())
