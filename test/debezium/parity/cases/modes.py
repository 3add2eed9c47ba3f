"""The options that decide the form of values."""

from itertools import product

MODES = {
    "decimal.handling.mode": ("precise", "double", "string"),
    "time.precision.mode": (
        "adaptive",
        "adaptive_time_microseconds",
        "microseconds",
        "nanoseconds",
        "connect",
        "isostring",
    ),
    "interval.handling.mode": ("numeric", "string"),
    "binary.handling.mode": ("bytes", "base64", "base64-url-safe", "hex"),
    "hstore.handling.mode": ("json", "map"),
}

NO_SCHEMAS = {"key.schemas.enable": "false", "value.schemas.enable": "false"}


def profiles() -> dict[str, dict[str, str]]:
    """The fewest sets of options in which each mode takes each value, named by the time mode."""
    return {
        time_mode: {option: values[number % len(values)] for option, values in MODES.items()}
        for number, time_mode in enumerate(MODES["time.precision.mode"])
    }


def combinations() -> list[dict[str, str]]:
    return [dict(zip(MODES, values, strict=True)) for values in product(*MODES.values())]
