"""Manages a broker's ACLs, users and topics, in less time than Kafka's tools take to start.

Usage: python -m support.admin BROKERS allow|revoke USER TYPE:NAME:OPERATION,... ...
       python -m support.admin BROKERS password USER PASSWORD
       python -m support.admin BROKERS topic TOPIC SETTING=VALUE...
       python -m support.admin BROKERS delete TOPIC...
       python -m support.admin BROKERS cut TOPIC

A name that ends in * is a prefix. A topic is created if it does not exist. ACLs and settings are in
force when this returns. To cut a topic is to delete the records of its partition 0, as retention
would.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from confluent_kafka import OFFSET_END, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from confluent_kafka.cimpl import NewTopic

from support.waiting import wait_until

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
    wait_until(
        "the ACLs to be in force",
        lambda: all(bool(client.describe_acls(each).result()) == allowed for each in filters),
    )


def set_password(client: AdminClient, user: str, password: str) -> None:
    for mechanism in ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512:
        info = ScramCredentialInfo(mechanism, SCRAM_ITERATIONS)
        change = UserScramCredentialUpsertion(user, info, password.encode())
        complete(client.alter_user_scram_credentials([change]))


def has_settings(client: AdminClient, topic: str, settings: dict[str, str]) -> bool:
    resource = ConfigResource(ResourceType.TOPIC, topic)
    try:
        entries = client.describe_configs([resource])[resource].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise
        return False
    return all(entries[name].value == value for name, value in settings.items())


def configure_topic(client: AdminClient, topic: str, settings: dict[str, str]) -> None:
    if topic in client.list_topics().topics:
        entries = [
            ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
            for name, value in settings.items()
        ]
        resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=entries)
        complete(client.incremental_alter_configs([resource]))
    else:
        complete(client.create_topics([NewTopic(topic, 1, 1, config=settings)]))
    wait_until("the settings to be in force", lambda: has_settings(client, topic, settings))


def topic_id(client: AdminClient, topic: str) -> str | None:
    try:
        return str(client.describe_topics(TopicCollection([topic]))[topic].result().topic_id)
    except KafkaException as error:
        if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise
        return None


def delete_topics(client: AdminClient, topics: list[str]) -> None:
    """Those that exist. A pipeline may have made new ones by the time that this returns."""
    old = {topic: found for topic in topics if (found := topic_id(client, topic))}
    if old:
        complete(client.delete_topics(list(old)))
    wait_until("the topics to go", lambda: all(topic_id(client, each) != old[each] for each in old))


def main(brokers: str, command: str, name: str, *arguments: str) -> None:
    client = AdminClient({"bootstrap.servers": brokers})
    if command == "topic":
        configure_topic(client, name, dict(pair.split("=", 1) for pair in arguments))
    elif command == "delete":
        delete_topics(client, [name, *arguments])
    elif command == "cut":
        complete(client.delete_records([TopicPartition(name, 0, OFFSET_END)]))
    elif command == "password":
        set_password(client, name, *arguments)
    else:
        allowed = {"allow": True, "revoke": False}[command]
        change_acls(client, list(parse_acls(name, arguments)), allowed)


if __name__ == "__main__":
    main(*sys.argv[1:])
