"""A small schema registry on loopback, after the published API of Confluent's.

Apache Avro's own library parses each schema and judges whether it is backward compatible.
"""

import argparse
import base64
import json
import ssl
import sys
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


class Registry:
    """Its state is in a file, so that it outlasts an outage."""

    def __init__(self, file: Path) -> None:
        self.file = file
        state = json.loads(file.read_text()) if file.exists() else [[], {}, {}]
        self.schemas: list[str] = state[0]
        self.subjects: dict[str, list[int]] = state[1]
        self.levels: dict[str, str] = state[2]

    def save(self) -> None:
        self.file.write_text(json.dumps([self.schemas, self.subjects, self.levels]))

    def register(self, subject: str, text: str) -> Reply:
        try:
            schema = avro.schema.parse(text)
        except avro.errors.AvroException as problem:
            return error(42201, f"Invalid schema: {problem}")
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

    def answer(self, request: list[str], body: Any) -> Reply:
        match request:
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
            case ["GET", "subjects", subject, "versions"] if subject in self.subjects:
                return 200, list(range(1, len(self.subjects[subject]) + 1))
            case ["GET", "subjects", subject, "versions", "latest"] if subject in self.subjects:
                versions = self.subjects[subject]
                return 200, {
                    "subject": subject,
                    "version": len(versions),
                    "id": FIRST_ID + versions[-1],
                    "schema": self.schemas[versions[-1]],
                }
            case ["GET", "schemas", "ids", id_] if 0 <= int(id_) - FIRST_ID < len(self.schemas):
                return 200, {"schema": self.schemas[int(id_) - FIRST_ID]}
            case ["GET", "schemas", "ids", _]:
                return error(40403, "Schema not found")
        return error(404, "HTTP 404 Not Found")


def make_server(state: Path, log: TextIO, port: int = 0, login: str | None = None) -> HTTPServer:
    """It listens, and answers once serve_forever() is called. A login is USER:PASSWORD."""
    registry = Registry(state)
    login = login and "Basic " + base64.b64encode(login.encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def reply(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path = [unquote(part) for part in urlsplit(self.path).path.split("/")[1:]]
            if login and self.headers.get("Authorization") != login:
                status, content = error(401, "Unauthorized")
            elif body and not self.headers.get("Content-Type", "").endswith("json"):
                status, content = error(415, "HTTP 415 Unsupported Media Type")
            else:
                status, content = registry.answer([self.command, *path], json.loads(body or "{}"))
            text = json.dumps(content).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

        def log_message(self, format: str, *arguments: Any) -> None:
            print("registry:", format % arguments, file=log, flush=True)

        do_GET = do_POST = do_PUT = reply  # noqa: N815

    return HTTPServer((HOST, port), Handler)


def serve(arguments: argparse.Namespace) -> None:
    server = make_server(arguments.state, sys.stderr, arguments.port, arguments.login)
    if arguments.certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(arguments.certificate, arguments.key)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--state", type=Path, required=True)
    parser.add_argument("--login", help="USER:PASSWORD")
    parser.add_argument("--certificate")
    parser.add_argument("--key")
    serve(parser.parse_args())
