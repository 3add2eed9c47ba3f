"""Waits for a run of inserts to reach its topic, and checks it record by record."""

import time
from dataclasses import dataclass

from benchmark import orders
from benchmark.broker import Topic
from benchmark.errors import BenchmarkError
from benchmark.sides.side import Side
from servers.waiting import PATIENCE_SECONDS, POLL_SECONDS

READ_BATCH = 10_000
READ_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Arrivals:
    events: int
    value_bytes: int
    events_in_first_append: int
    milliseconds_from_first_append_to_last: int

    def events_per_second(self) -> float:
        if self.milliseconds_from_first_append_to_last == 0:
            raise BenchmarkError("all events arrived at once; a rate needs more --rows")
        # The work for the first append was done before the clock started.
        timed_events = self.events - self.events_in_first_append
        return timed_events * 1000 / self.milliseconds_from_first_append_to_last


def wait_for_records(side: Side, topic: Topic, count: int) -> None:
    """Waits for as long as the topic keeps growing."""
    size = 0
    last_progress = last_check = time.monotonic()
    while (new_size := topic.size() or size) < count:
        now = time.monotonic()
        if new_size > size:
            size, last_progress, last_check = new_size, now, now
        elif now - last_progress > PATIENCE_SECONDS:
            raise BenchmarkError(f"{side.name} stalled after {size:,} of {count:,} events")
        elif now - last_check > 2:
            # Only in a stall, because asking costs the side CPU time.
            side.raise_if_failed()
            last_check = now
        time.sleep(POLL_SECONDS)


def check_arrivals(topic: Topic, rows: int) -> Arrivals:
    """Fails unless ids 1 to rows are all there, in order. Delivery may repeat an event."""
    last_id = value_bytes = events_in_first_append = first_append = last_append = 0
    topic.start_reading()
    while last_id < rows:
        records = topic.read(min(READ_BATCH, rows - last_id), READ_TIMEOUT_SECONDS)
        if not records:
            raise BenchmarkError(f"only {last_id:,} of {rows:,} events arrived")
        for record in records:
            row_id = orders.event_id(record.key(), record.value())
            if row_id <= last_id:
                continue
            if row_id != last_id + 1:
                raise BenchmarkError(f"the event after row {last_id} is for row {row_id}")
            last_id = row_id
            value_bytes += len(record)
            last_append = record.timestamp()[1]
            first_append = first_append or last_append
            events_in_first_append += last_append == first_append
    return Arrivals(rows, value_bytes, events_in_first_append, last_append - first_append)
