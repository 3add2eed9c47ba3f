"""Memory while inserts go on and Kafka is down, and while catching up afterwards."""

import time

from benchmark import orders, report
from benchmark.arrivals import check_arrivals, wait_for_records
from benchmark.rig import Rig
from benchmark.sides.side import Setup, Side
from benchmark.usage import measure_usage


class Outage:
    is_comparison = False

    def describe(self, rig: Rig) -> str:
        return f"{rig.rows:,} inserts while Kafka is down, where it stays for {rig.seconds} s more"

    def run(self, rig: Rig, side: Side) -> report.Figures:
        with rig.pipeline(side, Setup()) as topic:
            with measure_usage(side.processes, side.roles) as usage:
                # A pipeline that has never published might not read on without Kafka, and would
                # then fill no buffer.
                orders.insert_rows(rig.database, range(1, 2), rows_per_transaction=1)
                wait_for_records(side, topic, 1)
                rig.broker.stop()
                orders.insert_rows(rig.database, range(2, rig.rows + 2), rows_per_transaction=100)
                time.sleep(rig.seconds)
                rig.broker.start()
                wait_for_records(side, topic, rig.rows + 1)
            check_arrivals(topic, rig.rows + 1)
        return {report.PEAK_MEMORY: usage.peak_private_bytes / 1e6}
