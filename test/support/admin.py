"""Manages a broker's ACLs and SCRAM users, in less time than Kafka's tools take to start.

Usage: admin.py BROKERS allow|revoke USER TYPE:NAME:OPERATION,... ...
       admin.py BROKERS password USER PASSWORD

A name that ends in * is a prefix. ACLs are in force when this returns.
"""

import sys
import time
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

POLL_SECONDS = 0.02
SCRAM_ITERATIONS = 4096


def parse_acls(user: str, rules: tuple[str, ...]) -> Iterator[tuple[Any, ...]]:
    """Yields the arguments of an AclBinding, which are also those of a filter for it."""
    for rule in rules:
        kind, name, operations = rule.split(":")
        pattern = ResourcePatternType["PREFIXED" if name.endswith("*") else "LITERAL"]
        for operation in operations.split(","):
            yield (
                ResourceType[kind.upper()],
                name.removesuffix("*"),
                pattern,
                f"User:{user}",
                "*",
                AclOperation[operation.upper()],
                AclPermissionType.ALLOW,
            )


def complete(futures: dict[Any, Future[Any]]) -> None:
    for future in futures.values():
        future.result()


def change_acls(client: AdminClient, acls: list[tuple[Any, ...]], allowed: bool) -> None:
    filters = [AclBindingFilter(*acl) for acl in acls]
    if allowed:
        complete(client.create_acls([AclBinding(*acl) for acl in acls]))
    else:
        complete(client.delete_acls(filters))
    # The controller has answered, but the broker follows it a moment later.
    while any(bool(client.describe_acls(each).result()) != allowed for each in filters):
        time.sleep(POLL_SECONDS)


def set_password(client: AdminClient, user: str, password: str) -> None:
    for mechanism in ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512:
        info = ScramCredentialInfo(mechanism, SCRAM_ITERATIONS)
        change = UserScramCredentialUpsertion(user, info, password.encode())
        complete(client.alter_user_scram_credentials([change]))


def main(brokers: str, command: str, user: str, *arguments: str) -> None:
    client = AdminClient({"bootstrap.servers": brokers})
    if command == "password":
        set_password(client, user, *arguments)
    else:
        allowed = {"allow": True, "revoke": False}[command]
        change_acls(client, list(parse_acls(user, arguments)), allowed)


if __name__ == "__main__":
    main(*sys.argv[1:])
