"""The rounds. Every case has schemas on, unless its name ends in -bare or it says otherwise."""

from dataclasses import replace

from parity.case import Case
from parity.cases.deliberate import deliberate_cases
from parity.cases.events import event_cases
from parity.cases.modes import NO_SCHEMAS
from parity.cases.outbox import outbox_cases
from parity.cases.random_workload import random_case
from parity.cases.values import combination_cases, option_cases, profile_cases, read_back_cases

SHORT_SEEDS = 5
LONG_SEEDS = 200


def without_schemas(case: Case) -> Case:
    return replace(case, name=f"{case.name}-bare", options={**case.options, **NO_SCHEMAS})


def fixed_cases() -> list[Case]:
    compared = [*profile_cases(), *option_cases(), *event_cases(), *outbox_cases()]
    return [*compared, *map(without_schemas, compared), *read_back_cases(), *deliberate_cases()]


def short_round() -> list[Case]:
    return [*fixed_cases(), *map(random_case, range(SHORT_SEEDS))]


def long_round() -> list[Case]:
    return [*fixed_cases(), *combination_cases(), *map(random_case, range(LONG_SEEDS))]
