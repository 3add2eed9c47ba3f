"""Runs the chosen cases, a few at a time, and prints a verdict for each."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
from confluent_kafka import KafkaException

from parity import recording
from parity.arguments import parse_arguments
from parity.capture import capture
from parity.case import Case
from parity.errors import CaseError
from parity.read_back import read_back_problems
from parity.report import format_verdict
from parity.rig import Rig, start_rig
from parity.sides.outbox_cdc import OFFSET_TOPIC
from parity.verdict import Verdict, debezium_shortfalls, judge, our_shortfalls
from support.errors import ServerError
from support.program import run_program

# A case spends much of its time waiting.
CONCURRENT_CASES = 4
CASE_ERRORS = (CaseError, ServerError, KafkaException, psycopg.Error)


def run_case(case: Case, rig: Rig, records_dir: Path) -> Verdict:
    captured = capture(case, rig)
    recording.save(records_dir, case, captured)
    implied, debezium, ours = captured.implied, captured.debezium, captured.ours
    if ours is None:
        assert debezium is not None
        return Verdict(len(debezium), list(debezium_shortfalls(case, implied, debezium)))
    if case.is_read_back:
        problems = [*our_shortfalls(case, implied, ours), *read_back_problems(ours)]
        return Verdict(len(ours), problems)
    if debezium is None:
        kept = recording.load_debezium(records_dir, case, captured)
        return judge(case, implied, kept, ours, same_run=False)
    return judge(case, implied, debezium, ours, same_run=True)


def try_case(case: Case, rig: Rig, records_dir: Path) -> Verdict:
    try:
        return run_case(case, rig, records_dir)
    except CASE_ERRORS as error:
        return Verdict(problems=[str(first_cause(error))])


def first_cause(error: BaseException) -> BaseException:
    """Cleaning up after a failure may fail in turn."""
    earlier = error.__context__
    return first_cause(earlier) if isinstance(earlier, CASE_ERRORS) else error


def stray_topics(rig: Rig, cases: list[Case]) -> list[str]:
    """No case has read these, so their records went uncompared."""
    brokers = [rig.our_broker, rig.debezium.broker if rig.debezium else None]
    return [
        topic
        for broker in filter(None, brokers)
        for topic in broker.topics()
        if topic not in (OFFSET_TOPIC, "__consumer_offsets")
        and not any(case.marker in topic for case in cases)
    ]


def main(run_dir: Path) -> bool:
    arguments = parse_arguments()
    cases = arguments.cases
    started = time.monotonic()
    records_dir = run_dir.parent / "records"
    rig = start_rig(run_dir, arguments.with_debezium, arguments.with_ours)

    failed, records = [], 0
    with ThreadPoolExecutor(CONCURRENT_CASES) as pool:
        verdicts = pool.map(lambda case: try_case(case, rig, records_dir), cases)
        for case, verdict in zip(cases, verdicts, strict=True):
            print(format_verdict(case, verdict, arguments.verbose))
            records += verdict.records
            if not verdict.has_passed:
                failed.append(case.name)

    if strays := stray_topics(rig, cases):
        print(f"FAIL  topics that belong to no case: {', '.join(strays)}")
    passed, seconds = len(cases) - len(failed), time.monotonic() - started
    print(f"{passed} of {len(cases)} cases passed: {records} records, {seconds:.0f} s")
    if failed:
        print(f"failed: {' '.join(failed)}")
    return not failed and not strays


if __name__ == "__main__":
    run_program("test/debezium/run", main)
