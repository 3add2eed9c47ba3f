"""What every workload is given: the servers, the sizes, and a fresh pipeline for each round."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

from benchmark import orders
from benchmark.broker import Broker, Topic
from benchmark.sides.side import Side, Tuning
from servers.database import Database


class Rig:
    def __init__(self, database: Database, broker: Broker, rows: int, seconds: int) -> None:
        self.database = database
        self.broker = broker
        self.rows = rows
        self.seconds = seconds
        self._pipeline_numbers = itertools.count(1)

    def new_pipeline_name(self) -> str:
        # The name is in every change event, so it has one length.
        return f"bench{next(self._pipeline_numbers):03}"

    @contextmanager
    def pipeline(self, side: Side, tuning: Tuning) -> Iterator[Topic]:
        """An empty orders table that the side streams to an empty topic."""
        name = self.new_pipeline_name()
        orders.create_table(self.database)
        with self.broker.topic(f"{name}.{orders.TABLE}") as topic:
            side.create(name, orders.TABLE, tuning)
            yield topic
            side.drop()
        orders.drop_table(self.database)
