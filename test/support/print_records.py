"""Reads topics as their consumers would, and prints a JSON object of each topic's records.

avro         through confluent-kafka's registry client and Avro deserializer
raw_avro     the same, with the values of logical types as they are stored
cloudevents  through the CloudEvents SDK, which refuses an invalid event
rows         the exact values of rows, from Avro or from JSON with Connect's schema, to compare
"""

import argparse
import base64
import json
import struct
from contextlib import closing
from typing import Any

import fastavro.read
from cloudevents.core.bindings.kafka import KafkaMessage, from_kafka_event
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from support.consumer import Consumer, Record


def from_avro(deserializer: Any, message: Record) -> dict[str, Any]:
    topic = message.topic
    return {
        "key": deserializer(message.key, SerializationContext(topic, MessageField.KEY)),
        "value": deserializer(message.value, SerializationContext(topic, MessageField.VALUE)),
    }


def from_connect(schema: Any, value: Any) -> Any:
    """What an Avro reader without logical types should get for a value of JsonConverter's."""
    if value is None:
        return None
    match schema["type"]:
        case "struct":
            return {f["field"]: from_connect(f, value[f["field"]]) for f in schema["fields"]}
        case "array":
            return [from_connect(schema["items"], item) for item in value]
        case "map" if schema["keys"]["type"] != "string":
            return [{"key": k, "value": from_connect(schema["values"], v)} for k, v in value]
        case "map":
            return {key: from_connect(schema["values"], item) for key, item in value.items()}
        case "bytes":
            return base64.b64decode(value, validate=True)
        case "float":
            return struct.unpack("f", struct.pack("f", float(value)))[0]
        case "double":
            return float(value)
    return value


def unwrap(data: bytes | None) -> Any:
    if data is None:
        return None
    wrapped = json.loads(data, parse_int=lambda text: -0.0 if text == "-0" else int(text))
    return from_connect(wrapped["schema"], wrapped["payload"])


def exact_row(deserializer: Any, message: Record) -> dict[str, Any]:
    """Python's notation tells apart what Perl would not, such as 0.0 and -0.0."""
    if (message.key or message.value or b"").startswith(b"{"):
        record = {"key": unwrap(message.key), "value": unwrap(message.value)}
    else:
        record = from_avro(deserializer, message)
    value = record["value"] or {}
    rows = {"key": record["key"], "before": value.get("before"), "after": value.get("after")}
    return {"op": value.get("op")} | {
        part: row and {name: ascii(item) for name, item in row.items()}
        for part, row in rows.items()
    }


def from_cloudevents(message: Record) -> dict[str, Any]:
    headers = {name: value for name, value in message.headers if value is not None}
    record = {
        "key": message.key and message.key.decode(),
        "headers": {name: value.decode() for name, value in headers.items()},
    }
    if message.value is None and "ce_id" not in headers:
        return record
    event = from_kafka_event(KafkaMessage(headers, None, message.value or b""))
    return record | {"attributes": event.get_attributes(), "data": event.get_data()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["avro", "raw_avro", "cloudevents", "rows"])
    parser.add_argument("brokers")
    parser.add_argument("registry", help="the registry client's configuration, in JSON")
    parser.add_argument("topics", nargs="+")
    arguments = parser.parse_args()

    records: dict[str, list[Any]] = {topic: [] for topic in arguments.topics}
    if arguments.mode != "cloudevents":
        client = SchemaRegistryClient(json.loads(arguments.registry))
        deserializer = AvroDeserializer(client, conf={"subject.name.strategy.type": "TOPIC"})
    if arguments.mode in ("raw_avro", "rows"):
        # Python's dates cannot hold all of PostgreSQL's.
        fastavro.read.LOGICAL_READERS.clear()
    with closing(Consumer(arguments.brokers)) as consumer:
        messages = consumer.read_new(arguments.topics)
    for message in messages:
        if arguments.mode == "cloudevents":
            record = from_cloudevents(message)
        else:
            record = (exact_row if arguments.mode == "rows" else from_avro)(deserializer, message)
        records[message.topic].append(record)
    text = json.dumps(records, default=lambda value: f"{type(value).__name__} {value}")

    # Python writes NaN and the infinities as bare words, which JSON lacks.
    print(json.dumps(json.loads(text, parse_constant=str)))


if __name__ == "__main__":
    main()
