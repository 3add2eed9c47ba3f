"""Runs a case's workload while the sides capture it."""

from contextlib import ExitStack, closing
from dataclasses import dataclass

from parity.broker import Reader
from parity.case import Case
from parity.census import Census, Implied
from parity.errors import CaseError
from parity.record import Record
from parity.rig import Rig
from parity.sides.connector_config import connector_config
from parity.sides.debezium import DebeziumSide
from parity.sides.outbox_cdc import OurSide
from parity.sides.side import Side
from parity.source import Source
from support.errors import StoppedError
from support.waiting import wait_until


@dataclass(frozen=True)
class Capture:
    implied: Implied
    connector_config: dict[str, str]
    debezium: list[Record] | None
    ours: list[Record] | None


def capture(case: Case, rig: Rig) -> Capture:
    with ExitStack() as stack:
        source = Source(case)
        stack.callback(source.drop)
        sides: dict[Side, Reader] = {}
        debezium = ours = None
        if rig.debezium and not case.is_read_back:
            debezium = stack.enter_context(closing(Reader(rig.debezium.broker, case.marker)))
            sides[DebeziumSide(case, source, rig.debezium.connect)] = debezium
        if rig.our_broker:
            ours = stack.enter_context(closing(Reader(rig.our_broker, case.marker)))
            sides[OurSide(case, source, rig.our_broker.address)] = ours
        for side in sides:
            stack.callback(side.remove)
        return Capture(
            run_workload(case, source, sides),
            connector_config(case, source.tables),
            debezium.records if debezium else None,
            ours.records if ours else None,
        )


def run_workload(case: Case, source: Source, sides: dict[Side, Reader]) -> Implied:
    for side in sides:
        side.start()
    for side in sides:
        side.wait_until_streaming()
    census = Census(case, source)

    position = source.write_sync_point()
    for side, reader in sides.items():
        side.wait_for(position)
        reader.read_to_end(in_snapshot=True)

    for number, phase in enumerate(case.phases, 1):
        source.run_script(phase)
        position = source.write_sync_point()
        for side in sides:
            if side.expected_error and number == len(case.phases):
                expect_stop(side, position, side.expected_error)
            else:
                side.wait_for(position)

    for reader in sides.values():
        read_stream(reader, case.heartbeat_topic)
    return census.count()


def expect_stop(side: Side, position: int, error_text: str) -> None:
    try:
        side.wait_for(position)
    except StoppedError as error:
        if error_text not in str(error):
            raise
    else:
        raise CaseError(f"a side was expected to stop with: {error_text}")


def read_stream(reader: Reader, heartbeat_topic: str | None) -> None:
    def is_complete() -> bool:
        reader.read_to_end(in_snapshot=False)
        return not heartbeat_topic or any(
            record.topic == heartbeat_topic for record in reader.records
        )

    wait_until(f"a heartbeat in {heartbeat_topic}", is_complete)
