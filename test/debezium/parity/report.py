"""A verdict in a few lines."""

from collections import Counter

from parity.case import Case
from parity.difference import Difference
from parity.verdict import Verdict

MAX_FIELDS = 5
MAX_WIDTH = 160
LEADING_CONTEXT = 40


def format_verdict(case: Case, verdict: Verdict, verbose: bool) -> str:
    if verdict.has_passed:
        return f"ok    {case.name}: {verdict.records} records"
    lines = [f"FAIL  {case.name}", *(f"    {problem}" for problem in verdict.problems)]
    if verbose:
        lines += [format_difference(each, 1, whole=True) for each in verdict.mismatches]
        return "\n".join(lines)

    counts = Counter(each.field for each in verdict.mismatches)
    for field, count in list(counts.items())[:MAX_FIELDS]:
        first = next(each for each in verdict.mismatches if each.field == field)
        lines.append(format_difference(first, count, whole=False))
    if len(counts) > MAX_FIELDS:
        lines.append(f"    and {len(counts) - MAX_FIELDS} more fields; see --verbose")
    return "\n".join(lines)


def format_difference(found: Difference, count: int, whole: bool) -> str:
    key, debezium, ours = found.key, found.debezium, found.ours
    if not whole:
        start = 0
        if max(len(debezium), len(ours)) > MAX_WIDTH:
            start = max(0, first_difference(debezium, ours) - LEADING_CONTEXT)
        key, debezium, ours = excerpt(key, 0), excerpt(debezium, start), excerpt(ours, start)
    repeats = f" (and {count - 1} more)" if count > 1 else ""
    return (
        f"    {found.field} in {found.topic}, key {key}{repeats}\n"
        f"        Debezium:   {debezium}\n"
        f"        outbox_cdc: {ours}"
    )


def first_difference(one: str, other: str) -> int:
    shorter = min(len(one), len(other))
    return next((index for index in range(shorter) if one[index] != other[index]), shorter)


def excerpt(text: str, start: int) -> str:
    end = start + MAX_WIDTH
    return "..." * (start > 0) + text[start:end] + "..." * (end < len(text))
