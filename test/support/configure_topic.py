"""Creates a topic with these settings, or changes them. Kafka's own tool takes seconds to start."""

import sys
import time

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourceType,
)
from confluent_kafka.cimpl import NewTopic

POLL_SECONDS = 0.02


def in_force(admin: AdminClient, topic: str, settings: dict[str, str]) -> bool:
    resource = ConfigResource(ResourceType.TOPIC, topic)
    try:
        entries = admin.describe_configs([resource])[resource].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise
        return False
    return all(entries[name].value == value for name, value in settings.items())


def main(brokers: str, topic: str, *pairs: str) -> None:
    settings = dict(pair.split("=", 1) for pair in pairs)
    admin = AdminClient({"bootstrap.servers": brokers})
    if topic in admin.list_topics().topics:
        entries = [
            ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
            for name, value in settings.items()
        ]
        resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=entries)
        admin.incremental_alter_configs([resource])[resource].result()
    else:
        admin.create_topics([NewTopic(topic, 1, 1, config=settings)])[topic].result()
    while not in_force(admin, topic, settings):
        time.sleep(POLL_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
