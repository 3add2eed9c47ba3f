"""Changes at which both sides must stop, without publishing them."""

from parity.case import PHASE_SEPARATOR, Case
from parity.cases.deliberate.building import odd_table
from parity.cases.deliberate.outbox import event, outbox


def refusal_cases() -> list[Case]:
    outbox_setup = outbox() + event(1, "'old'") + PHASE_SEPARATOR
    return [
        Case(
            "stops-required-nan",
            odd_table("numeric(5,2) NOT NULL", "1") + PHASE_SEPARATOR + "UPDATE odd SET v = 'NaN';",
            debezium_stops_with="null used for required field",
            pipeline_stops_with="event_blocked",
        ),
        Case(
            "stops-outbox-update",
            outbox_setup + "UPDATE outbox SET payload = 'new';",
            {"table.op.invalid.behavior": "fatal"},
            debezium_stops_with="Unexpected update message",
            pipeline_stops_with="event_blocked",
        ),
        Case(
            "stops-outbox-null-route",
            outbox_setup + "INSERT INTO outbox VALUES (2, NULL);",
            debezium_stops_with="NullPointerException",
            pipeline_stops_with="event_blocked",
        ),
    ]
