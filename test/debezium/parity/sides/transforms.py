"""The transforms that do in Kafka Connect what options do in outbox_cdc."""

import re

from parity.case import Case

DECODE = "io.debezium.connector.postgresql.transforms.DecodeLogicalDecodingMessageContent"
TOPIC_MATCHES = "org.apache.kafka.connect.transforms.predicates.TopicNameMatches"

# In the order in which they apply: the name, the class, and our options for it.
TRANSFORMS = (
    (
        "outbox",
        "io.debezium.transforms.outbox.EventRouter",
        r"((route\.|table\.(field|expand|json|op)).*)",
    ),
    (
        "reroute",
        "io.debezium.transforms.ByLogicalTableRouter",
        r"(topic\.re(gex|placement)|key\.(enforce|field).*)",
    ),
    ("flatten", "io.debezium.transforms.ExtractNewRecordState", r"(add\..*|delete\.tombstone.*)"),
    ("rename", "org.apache.kafka.connect.transforms.RegexRouter", r"topic\.rename\.(.*)"),
)


def transforms_config(settings: dict[str, str], case: Case, has_outbox: bool) -> dict[str, str]:
    """Takes the transforms' options out of settings."""
    transforms: dict[str, dict[str, str]] = {}
    config = {}
    outbox_topics = [r".*\.public\.outbox.*"] * has_outbox
    if prefixes := settings.pop("outbox.message.prefixes", None):
        config["message.prefix.include.list"] = prefixes
        transforms["decode"] = {"type": DECODE}
        outbox_topics.append(r".*\.message")

    implied = {}
    if outbox_topics:
        implied["outbox"] = {"predicate": "is_outbox"}
        config |= {
            "predicates": "is_outbox",
            "predicates.is_outbox.type": TOPIC_MATCHES,
            "predicates.is_outbox.pattern": "|".join(outbox_topics),
        }
    if settings.pop("flatten", None):
        option = "replace.null.with.default"
        implied["flatten"] = {option: case.options.get(option, "true")}

    for name, class_name, pattern in TRANSFORMS:
        matches = filter(None, [re.fullmatch(pattern, option) for option in settings])
        if options := implied.get(name, {}) | {each[1]: settings.pop(each[0]) for each in matches}:
            transforms[name] = {"type": class_name, **options}

    if transforms:
        config["transforms"] = ",".join(transforms)
    for name, options in transforms.items():
        config |= {f"transforms.{name}.{option}": value for option, value in options.items()}
    return config
