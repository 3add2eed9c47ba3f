"""Runs rounds of faults under load, lets the pipeline catch up, and gives the verdict."""

import math
import os
import sys
import time
import traceback
from collections import Counter
from pathlib import Path
from subprocess import CalledProcessError

import psycopg

from suite.arguments import Arguments, parse_arguments
from suite.brokers import Broker, start_brokers
from suite.checker import CHECKS, changes
from suite.faults import FAULTS
from suite.ledger import Ledger
from suite.pipeline import PipelineUnderFaults
from suite.planting import try_plants
from suite.records import Record, read_records
from suite.schedule import Round, plan_rounds
from suite.server import Server
from suite.writers import Writers
from support.errors import ServerError

VIOLATIONS_SHOWN = 10


def say(text: str) -> None:
    """With the time, by which a fault can be found in the servers' logs."""
    print(f"{time.strftime('%H:%M:%S')} {text}")


def run_round(plan: Round, server: Server, brokers: list[Broker], done: Counter[str]) -> None:
    strikes = []
    for step in plan.steps:
        time.sleep(step.delay_seconds)
        chosen = [broker for broker in brokers if broker.node in step.nodes]
        if strike := FAULTS[step.kind].strike(server, chosen):
            strikes.append(strike)
            done[step.kind] += 1
            say(f"fault {done.total()}: {step.kind} {strike.target}")
    time.sleep(plan.hold_seconds)
    for strike in strikes:
        strike.release()
    for strike in strikes:
        strike.restart()


def run_faults(
    arguments: Arguments, pipeline: PipelineUnderFaults, server: Server, brokers: list[Broker]
) -> Counter[str]:
    done: Counter[str] = Counter()
    deadline = time.monotonic() + (arguments.seconds or math.inf)
    for plan in plan_rounds(arguments.seed, arguments.kinds):
        if time.monotonic() > deadline or done.total() >= (arguments.faults or math.inf):
            break
        if plan.asks_for_snapshot:
            pipeline.ask_for_snapshot()
        run_round(plan, server, brokers, done)
        # So that the next round strikes a pipeline at work, and not one that is still waiting.
        pipeline.wait_until_delivering()
        say("recovered")
    return done


def judge(delivery: str, ledger: Ledger, records: list[Record], crashes: list[str]) -> bool:
    published = Counter(record.event for record in changes(records))
    print(
        f"events: {len(ledger.committed)} committed, {len(ledger.rolled_back)} rolled back, "
        f"{published.total() - len(published)} repeated; "
        f"{len(records) - published.total()} rows in {ledger.snapshots} snapshots"
    )
    checks = CHECKS[delivery]
    found = {name: list(check(ledger, records)) for name, check in checks.items()}
    found["crash"] = crashes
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
    say(f"seed {arguments.seed}, {arguments.delivery}; starting three brokers")
    # test/chaos/run ends the servers, and whatever else a failure leaves running.
    server = Server(run_dir)
    brokers = start_brokers(run_dir)
    proxies = ",".join(broker.proxy_address for broker in brokers)
    pipeline = PipelineUnderFaults(proxies, arguments.delivery, arguments.options)
    writers = Writers(arguments.seed)
    pipeline.wait_until_delivering()
    if arguments.plant_loss:
        pipeline.skip_some_commits()
    done = run_faults(arguments, pipeline, server, brokers)
    writers.stop()
    pipeline.drain()

    ledger = writers.ledger(pipeline.snapshots)
    records = read_records(",".join(broker.direct_address for broker in brokers))
    print(f"\n{done.total()} faults:", ", ".join(f"{n} {kind}" for kind, n in sorted(done.items())))
    print("transactions:", ", ".join(f"{n} {o.value}" for o, n in writers.outcomes().items()))
    return judge(arguments.delivery, ledger, records, server.unprovoked_crashes())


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
