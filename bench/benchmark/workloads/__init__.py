"""The workloads, by name, in the order in which they run."""

from benchmark.workloads.backlog import Backlog, HugeTransaction
from benchmark.workloads.idle import Idle
from benchmark.workloads.latency import Latency
from benchmark.workloads.outage import Outage
from benchmark.workloads.outbox import Outbox
from benchmark.workloads.retention import Retention
from benchmark.workloads.snapshot import LatencyDuringSnapshot, Snapshot
from benchmark.workloads.workload import Workload, WorkloadWithVariants

WORKLOADS: dict[str, Workload | WorkloadWithVariants] = {
    "backlog": Backlog(rows_per_transaction=100),
    "latency": Latency(transactions_per_second=1000),
    "snapshot": Snapshot(scale=1, is_comparison=True),
    "large-snapshot": Snapshot(scale=10, is_comparison=False),
    "snapshot-latency": LatencyDuringSnapshot(Latency(transactions_per_second=1000)),
    "outbox": Outbox(),
    "huge-transaction": HugeTransaction(),
    "retention": Retention(),
    "idle": Idle(),
    # Last, because the restarted broker is cold.
    "outage": Outage(),
}
