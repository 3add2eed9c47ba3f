"""Runs rounds of faults under load, lets the pipeline catch up, and gives the verdict."""

import os
import sys
import traceback
from collections import Counter
from pathlib import Path
from subprocess import CalledProcessError

import psycopg

from suite.arguments import parse_arguments
from suite.brokers import start_brokers
from suite.checker import CHECKS, changes
from suite.cluster import Cluster
from suite.disks import mount_disks
from suite.ledger import Ledger
from suite.pipeline import PipelineUnderFaults
from suite.planting import try_plants
from suite.records import Record, read_records
from suite.rounds import Rounds, say
from suite.schedule import Stall, plan_run
from suite.stalls import Stalls
from suite.writers import Writers
from support.errors import ServerError

VIOLATIONS_SHOWN = 10


def judge(
    delivery: str, ledger: Ledger, records: list[Record], seen_in_run: dict[str, list[str]]
) -> bool:
    published = Counter(record.event for record in changes(records))
    print(
        f"events: {len(ledger.committed)} committed, {len(ledger.rolled_back)} rolled back, "
        f"{published.total() - len(published)} repeated; "
        f"{len(records) - published.total()} rows in {ledger.snapshots} snapshots"
    )
    checks = CHECKS[delivery]
    found = {name: list(check(ledger, records)) for name, check in checks.items()} | seen_in_run
    for name, violations in found.items():
        print(f"{name:12} {f'{len(violations)} VIOLATIONS' if violations else 'ok'}")
        for violation in violations[:VIOLATIONS_SHOWN]:
            print(f"    {violation}")
    if any(found.values()):
        return False

    caught = try_plants(checks, ledger, records)
    for plant, was_caught in caught.items():
        print(f"{'caught' if was_caught else 'MISSED'} in a spoiled copy: {plant}")
    return all(caught.values())


def main() -> bool:
    arguments = parse_arguments()
    run_dir = Path(os.environ["HARNESS_RUN_DIR"])
    disks = mount_disks(run_dir)
    say(f"seed {arguments.seed}, {arguments.delivery}; starting three brokers")
    if not disks[0].is_small:
        say("cannot mount a tmpfs in a user namespace, so no disk will be filled")
    # test/chaos/run ends the servers, and whatever else a failure leaves running.
    server = Cluster(run_dir, disks)
    brokers = start_brokers(run_dir)
    proxies = ",".join(broker.proxy_address for broker in brokers)
    pipeline = PipelineUnderFaults(proxies, arguments.delivery, arguments.options)
    writers = Writers(arguments.seed, lambda: any(disk.was_full_lately() for disk in disks))
    pipeline.wait_until_delivering()
    if arguments.plant_loss:
        pipeline.skip_some_commits()

    rounds = Rounds(arguments, pipeline, server, brokers)
    stalls = Stalls(rounds, pipeline, writers, brokers)
    for plan in plan_run(arguments.seed, arguments.kinds):
        if rounds.are_over():
            break
        if isinstance(plan, Stall):
            stalls.run(plan)
        else:
            rounds.run(plan)
            # So that the next round strikes a pipeline at work, and not one that is still waiting.
            pipeline.wait_until_delivering()
        say("recovered")
    writers.stop()
    pipeline.drain()

    ledger = writers.ledger(pipeline.snapshots)
    records = read_records(",".join(broker.direct_address for broker in brokers))
    print(f"\n{rounds.report()}\n{stalls.report(server.log())}")
    print("transactions:", ", ".join(f"{n} {o.value}" for o, n in writers.outcomes().items()))
    seen_in_run = {"crash": server.unprovoked_crashes(), **stalls.violations()}
    seen_in_run["gap"] = ["cdc_history has a gap"] * pipeline.count_in_history("gap")
    return judge(arguments.delivery, ledger, records, seen_in_run)


if __name__ == "__main__":
    status = 1
    try:
        status = 0 if main() else 1
    except (ServerError, psycopg.Error, CalledProcessError) as error:
        print(f"test/chaos/run: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        status = 130
    except Exception:
        traceback.print_exc()
    # After a failure, a writer may be waiting on a frozen server, and exit() would wait for it.
    os._exit(status)
