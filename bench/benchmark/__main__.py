"""Runs the chosen workloads. Progress goes to stderr, and the results to stdout as Markdown."""

import os
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg

from benchmark.arguments import Arguments, parse_arguments
from benchmark.broker import Broker
from benchmark.errors import BenchmarkError
from benchmark.report import Figures, format_round, format_table
from benchmark.rig import Rig
from benchmark.sides.debezium import Debezium
from benchmark.sides.outbox_cdc import OutboxCdc
from benchmark.sides.side import Side
from benchmark.workloads import WORKLOADS
from benchmark.workloads.workload import Workload, WorkloadWithVariants
from servers.database import Database
from servers.errors import ServerError


def start_side(name: str, arguments: Arguments, run_dir: Path, broker: Broker) -> Side:
    if name == OutboxCdc.name:
        return OutboxCdc(broker.address, arguments.options)
    return Debezium(run_dir / "connect", broker.address)


def run_round(workload: Workload, rig: Rig, side: Side, label: str) -> Figures:
    figures = workload.run(rig, side)
    print(f"   {side.name}, {label}: {format_round(figures)}", file=sys.stderr)
    return figures


def run_variants(
    workload: WorkloadWithVariants, rig: Rig, side: OutboxCdc, rounds: int
) -> dict[str, list[Figures]]:
    results: dict[str, list[Figures]] = {}
    for number in range(rounds + 1):
        label = f"round {number}" if number else "warm-up"
        for variant, figures in workload.run_variants(rig, side).items():
            print(f"   {variant}, {label}: {format_round(figures)}", file=sys.stderr)
            if number:
                results.setdefault(variant, []).append(figures)
    return results


def run_workload(
    workload: Workload | WorkloadWithVariants, rig: Rig, sides: list[Side], rounds: int
) -> dict[str, list[Figures]]:
    if isinstance(workload, WorkloadWithVariants):
        assert isinstance(sides[0], OutboxCdc)
        return run_variants(workload, rig, sides[0], rounds)
    if not workload.is_comparison:
        return {OutboxCdc.name: [run_round(workload, rig, sides[0], "only round")]}

    for side in sides:
        run_round(workload, rig, side, "warm-up")
    results: dict[str, list[Figures]] = {side.name: [] for side in sides}
    # Alternating spreads any drift in the machine's speed over both sides.
    for number in range(1, rounds + 1):
        for side in sides:
            results[side.name].append(run_round(workload, rig, side, f"round {number}"))
    return results


def describe_machine(database: Database) -> str:
    cpu_info = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in cpu_info if line.startswith("model name"))
    return (
        f"{len(os.sched_getaffinity(0))} cores of {next(models, os.uname().machine)}, "
        f"load average {os.getloadavg()[0]:.1f} at the start; "
        f"PostgreSQL {database.value('SHOW server_version')}"
    )


def main() -> None:
    arguments = parse_arguments()
    run_dir = Path(os.environ["BENCH_RUN_DIR"])
    rig = Rig(Database(), Broker(run_dir / "kafka"), arguments.rows, arguments.seconds)
    print(describe_machine(rig.database))
    if arguments.options:
        print(f"outbox_cdc options: {arguments.options}")

    # bench/run ends the broker, with anything else that a failure leaves running.
    rig.broker.start()
    with ExitStack() as stack:
        sides = [
            stack.enter_context(closing(start_side(name, arguments, run_dir, rig.broker)))
            for name in arguments.sides
        ]
        for name in arguments.workloads:
            workload = WORKLOADS[name]
            print(f"== {name}", file=sys.stderr)
            results = run_workload(workload, rig, sides, arguments.rounds)
            print(f"\n{name}: {workload.describe(rig)}\n\n{format_table(results)}\n")


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, ServerError, psycopg.Error) as error:
        sys.exit(f"bench/run: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
