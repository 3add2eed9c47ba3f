"""What it costs to send the TOASTed values that updates leave alone."""

from benchmark import report
from benchmark.loads import UpdatesBesideToast
from benchmark.rig import Rig
from benchmark.sides.outbox_cdc import OutboxCdc
from benchmark.sides.side import Setup
from benchmark.workloads.backlog import Backlog

SCALE = 0.1


def measure(rig: Rig, side: OutboxCdc, fetches: bool, identity: str) -> report.Figures:
    rows = max(int(rig.rows * SCALE), 1)
    load = UpdatesBesideToast(rows, identity, is_whole=fetches or identity == "FULL")
    return Backlog(load, SCALE, Setup(fetches_unchanged=fetches)).run(rig, side)


class WholeRows:
    is_comparison = False

    def describe(self, rig: Rig) -> str:
        return f"a backlog of {int(rig.rows * SCALE):,} updates that leave 4 kB of TOAST alone"

    def run_variants(self, rig: Rig, side: OutboxCdc) -> dict[str, report.Figures]:
        baseline = measure(rig, side, fetches=False, identity="DEFAULT")
        variants = {
            "placeholder": baseline,
            "fetched": measure(rig, side, fetches=True, identity="DEFAULT"),
            "REPLICA IDENTITY FULL": measure(rig, side, fetches=False, identity="FULL"),
        }
        rate = report.EVENTS_PER_SECOND
        for figures in variants.values():
            figures[report.RATE_KEPT] = 100 * figures[rate] / baseline[rate]
        return variants
