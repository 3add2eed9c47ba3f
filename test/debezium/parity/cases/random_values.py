"""Makers of random values, in the text form that PostgreSQL reads.

Whatever may become a float stays under 1e7, and a double under 1e15. Above, the digits that Java
prints depend on its version.
"""

import json
from collections.abc import Callable
from random import Random
from uuid import UUID

Maker = Callable[[Random], str]

CHARACTERS = "abcXYZ019 _-,{}()'\"\\/%\t\n\x01\x7féß€中\u2028😀"


def integer(width: int) -> Maker:
    return lambda random: str(
        random.choice((1, -1)) * random.getrandbits(random.randint(1, width - 1))
    )


def decimal(whole_digits: int, fraction_digits: int) -> Maker:
    def make(random: Random) -> str:
        whole = random.randrange(10 ** random.randint(0, whole_digits))
        fraction = "".join(random.choices("0123456789", k=random.randint(0, fraction_digits)))
        return f"{random.choice(('', '-'))}{whole}.{fraction}"

    return make


def real(random: Random) -> str:
    return repr(random.uniform(-1, 1) * 10.0 ** random.randint(-8, 7))


def double(random: Random) -> str:
    return repr(random.uniform(-1, 1) * 10.0 ** random.randint(-30, 15))


def text(max_length: int) -> Maker:
    return lambda random: "".join(random.choices(CHARACTERS, k=random.randint(0, max_length)))


def bits(min_length: int, max_length: int) -> Maker:
    return lambda random: "".join(random.choices("01", k=random.randint(min_length, max_length)))


def bytea(random: Random) -> str:
    return "\\x" + random.randbytes(random.randint(0, 70)).hex()


def uuid(random: Random) -> str:
    return str(UUID(int=random.getrandbits(128)))


def json_text(random: Random) -> str:
    def value(depth: int) -> object:
        kind = random.randrange(6 if depth else 4)
        if kind == 4:
            return [value(depth - 1) for _ in range(random.randint(0, 3))]
        if kind == 5:
            return {text(5)(random): value(depth - 1) for _ in range(random.randint(0, 3))}
        return (None, True, random.randint(-999, 999) / 8, text(10)(random))[kind]

    return json.dumps(value(2), ensure_ascii=random.random() < 0.5)


def quoted(item: str) -> str:
    """As arrays and hstore quote their items."""
    return '"' + item.replace("\\", "\\\\").replace('"', '\\"') + '"'


def hstore(random: Random) -> str:
    def item() -> str:
        return quoted(text(6)(random))

    return ", ".join(
        f"{item()}=>{random.choice((item(), item(), 'NULL'))}" for _ in range(random.randint(0, 4))
    )


def date(random: Random) -> str:
    """Within what 64 bits of nanoseconds can hold."""
    return f"{random.randint(1700, 2261)}-{random.randint(1, 12):02}-{random.randint(1, 28):02}"


def time(random: Random) -> str:
    """Never in the last second, which could round up to 24:00."""
    fraction = "".join(random.choices("0123456789", k=random.randint(1, 6)))
    return (
        f"{random.randrange(24):02}:{random.randrange(60):02}:{random.randrange(59):02}.{fraction}"
    )


def zone(random: Random) -> str:
    return f"{random.randint(-12, 12):+03}:{random.choice(('00', '30', '45'))}"


def timetz(random: Random) -> str:
    return time(random) + zone(random)


def timestamp(random: Random) -> str:
    return f"{date(random)} {time(random)}"


def timestamptz(random: Random) -> str:
    return timestamp(random) + zone(random)


def interval(random: Random) -> str:
    sign = random.choice("+-")
    return f"{random.randint(-300, 300)} mons {random.randint(-99, 99)} days {sign}{time(random)}"
