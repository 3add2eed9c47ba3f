"""Stand-ins on loopback for the login of Amazon MSK, and for STS.

Usage: python -m support.msk DIR PORT BROKER_PORT STS_PORT

The first is a proxy before a broker that knows PLAIN. It lets a client in if AWS's own signer makes
the same token, from the keys that DIR/keys.json has for its id. It adds each login to DIR/logins,
as a line of JSON. STS gives the keys of the id that a role's ARN ends with, in exchange for the
token in DIR/identity. This prints "listening", and runs until it is killed.
"""

import base64
import json
import struct
import sys
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from botocore.credentials import EnvProvider

from support.ports import HOST
from support.proxy import Proxy

REGION = "eu-west-1"
SASL_HANDSHAKE = 17
SASL_AUTHENTICATE = 36
# From this version on, the request has another layout.
FIRST_COMPACT_AUTHENTICATE_VERSION = 2


def read_token(token: str) -> tuple[str, dict[str, str]]:
    """Returns the URL's start, and its parameters as they are written."""
    url = base64.urlsafe_b64decode(token + "==").decode()
    start, _, query = url.partition("?")
    return start, dict(pair.split("=") for pair in query.split("&"))


class Account:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def keys(self, key_id: str) -> dict[str, str]:
        known: dict[str, dict[str, str]] = json.loads((self.directory / "keys.json").read_text())
        return {"AWS_ACCESS_KEY_ID": key_id, **known.get(key_id, {"AWS_SECRET_ACCESS_KEY": "?"})}

    def judge(self, token: str) -> dict[str, Any]:
        try:
            start, parameters = read_token(token)
            key_id = parameters["X-Amz-Credential"].partition("%2F")[0]
            moment = datetime.strptime(parameters["X-Amz-Date"], "%Y%m%dT%H%M%S%z")
        except (ValueError, KeyError):
            return {"id": "", "accepted": False}
        # Given its keys, the signer asks no server.
        with patch("botocore.auth.get_current_datetime", return_value=moment):
            theirs, _ = MSKAuthTokenProvider.generate_auth_token_from_credentials_provider(
                REGION, EnvProvider(environ=self.keys(key_id))
            )
        their_start, their_parameters = read_token(theirs)
        is_same = (start, parameters) == (
            their_start,
            {**their_parameters, "User-Agent": "outbox_cdc"},
        )
        is_fresh = timedelta(0) <= datetime.now(UTC) - moment < timedelta(minutes=15)
        return {"id": key_id, "accepted": is_same and is_fresh and not set(token) & set("=+/")}

    def filter(self, request: bytes) -> list[bytes]:
        """Turns an OAUTHBEARER login into a PLAIN one, with the right password or a wrong one."""
        api, version, _, client_length = struct.unpack_from(">hhih", request)
        header, body = request[: 10 + client_length], request[10 + client_length :]
        if api == SASL_HANDSHAKE and body[2:] == b"OAUTHBEARER":
            return [header + b"\0\x05PLAIN"]
        if api != SASL_AUTHENTICATE:
            return [request]
        assert version < FIRST_COMPACT_AUTHENTICATE_VERSION
        pairs = dict(pair.split("=", 1) for pair in body[4:].decode().split("\x01")[1:] if pair)
        token = pairs.pop("auth").removeprefix("Bearer ")
        login = {**self.judge(token), "token": token, "extensions": pairs}
        with (self.directory / "logins").open("a") as logins:
            print(json.dumps(login), file=logins)
        plain = b"\0iam\0" + (b"right" if login["accepted"] else b"wrong")
        return [header + len(plain).to_bytes(4) + plain]

    def assume_role(self, form: dict[str, str]) -> tuple[int, str]:
        role = form.pop("RoleArn")
        if form != {
            "Action": "AssumeRoleWithWebIdentity",
            "Version": "2011-06-15",
            "RoleSessionName": "outbox_cdc",
            "WebIdentityToken": (self.directory / "identity").read_text().strip(),
        }:
            return 400, (
                "<ErrorResponse><Error><Code>InvalidIdentityToken</Code>"
                f"<Message>{escape(str(form))}</Message></Error></ErrorResponse>"
            )
        keys = self.keys(role.rpartition("/")[2])
        return 200, (
            "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>\n"
            f"  <SessionToken>{keys['AWS_SESSION_TOKEN']}</SessionToken>\n"
            f"  <SecretAccessKey>{keys['AWS_SECRET_ACCESS_KEY']}</SecretAccessKey>\n"
            f"  <AccessKeyId>{keys['AWS_ACCESS_KEY_ID']}</AccessKeyId>\n"
            "</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
        )


def main(directory: str, port: str, broker_port: str, sts_port: str) -> None:
    account = Account(Path(directory))

    class Sts(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            form = parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())
            status, text = account.assume_role(dict(form))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

    Proxy(int(broker_port), int(port), account.filter)
    server = ThreadingHTTPServer((HOST, int(sts_port)), Sts)
    print("listening", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
