"""Writes one record in a Kafka transaction, prints "open", and aborts after a line of input.

Usage: python -m support.open_transaction BROKERS TOPIC
"""

import sys

from confluent_kafka import Producer


def main(brokers: str, topic: str) -> None:
    producer = Producer({"bootstrap.servers": brokers, "transactional.id": topic})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(topic, b"{}", b'{"id":-1}', partition=7)
    producer.flush()
    print("open", flush=True)
    sys.stdin.readline()
    producer.abort_transaction()


if __name__ == "__main__":
    main(*sys.argv[1:])
