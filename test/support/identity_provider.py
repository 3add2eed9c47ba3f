"""An OAuth token endpoint on loopback, for the client credentials grant.

Usage: python -m support.identity_provider DIR PORT TLS_PORT KEY_AND_CERTIFICATE

It writes its public key to DIR/jwks.json, prints "listening", and runs until it is killed.
POST /SECONDS grants a token of that life, for a client whose secret is in DIR/CLIENT.secret. Every
token is added to DIR/issued. DIR/CLIENT.revoked has the next one signed with an unknown key.
"""

import base64
import json
import signal
import ssl
import sys
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from joserfc import jwt
from joserfc.jwk import RSAKey

from support.ports import HOST
from support.proxy import in_background

HEADER = {"alg": "RS256", "kid": "first"}


class Provider:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.key = RSAKey.generate_key(2048)
        self.other_key = RSAKey.generate_key(2048)
        public = {**self.key.as_dict(private=False), **HEADER}
        (directory / "jwks.json").write_text(json.dumps({"keys": [public]}))

    def grant(self, login: str, form: dict[str, str], life: int) -> tuple[int, dict[str, Any]]:
        client, _, secret = login.partition(":")
        secret_file = self.directory / f"{client}.secret"
        if not secret_file.exists() or secret_file.read_text() != secret:
            # Servers do quote what they were sent.
            return 401, {"error": "invalid_client", "error_description": f"{login} is wrong"}
        if form.get("grant_type") != "client_credentials":
            return 400, {"error": "unsupported_grant_type"}
        if form.get("scope") != "kafka a&b=c+d":
            return 400, {"error": "invalid_scope"}

        now = int(time.time())
        claims = {"iss": "tests", "aud": "kafka", "sub": client, "jti": str(uuid.uuid4())}
        revoked = self.directory / f"{client}.revoked"
        key = self.other_key if revoked.exists() else self.key
        revoked.unlink(missing_ok=True)
        token = jwt.encode(HEADER, {**claims, "iat": now - 60, "exp": now + life}, key)
        with (self.directory / "issued").open("a") as issued:
            print(client, token, file=issued)
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": life}


def main(directory: str, port: str, tls_port: str, key_and_certificate: str) -> None:
    provider = Provider(Path(directory))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            form = parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())
            login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
            status, content = provider.grant(login.decode(), dict(form), int(self.path[1:]))
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

    plain, secure = (ThreadingHTTPServer((HOST, int(p)), Handler) for p in (port, tls_port))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(key_and_certificate)
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    for server in (plain, secure):
        in_background(server.serve_forever)
    print("listening", flush=True)
    signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
