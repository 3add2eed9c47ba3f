"""Where Debezium corrupts a value or stops, and outbox_cdc does not follow it."""

from parity.case import Case
from parity.cases.deliberate import events, outbox, toast, values


def deliberate_cases() -> list[Case]:
    return [*values.cases(), *toast.cases(), *events.cases(), *outbox.cases()]
