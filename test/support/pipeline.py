"""A pipeline, through the extension's SQL functions."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from support.errors import ServerError, StoppedError
from support.waiting import PATIENCE_SECONDS, wait_until

Options = Mapping[str, object]


class Pipeline:
    def __init__(self, name: str, ask: Callable[..., Any]) -> None:
        """The pipeline need not exist yet. Every query goes to ask, which is as Database.value."""
        self.name = name
        self._ask = ask

    def create(
        self,
        brokers: str,
        tables: Sequence[str],
        options: Options,
        outboxes: Sequence[str] = (),
        outbox_options: Options | None = None,
    ) -> None:
        """Does not wait. It is one statement, so that the pipeline starts with its outboxes."""
        self._ask(
            "SELECT cdc_create(%s, %s::regclass[], %s),"
            " (SELECT count(cdc_add_outbox(%s, outbox, %s)) FROM unnest(%s::regclass[]) AS outbox)",
            self.name,
            list(tables),
            json.dumps({"kafka.bootstrap.servers": brokers, **options}),
            self.name,
            json.dumps(outbox_options or {}),
            list(outboxes),
        )

    def call(self, function: str, *arguments: object) -> Any:
        """Calls a function that takes the pipeline's name first. A dict is passed as JSON."""
        values = [json.dumps(each) if isinstance(each, dict) else each for each in arguments]
        return self._ask(f"SELECT {function}(%s{', %s' * len(values)})", self.name, *values)

    def status(self) -> dict[str, Any]:
        """Its row of cdc_status(), which is empty if it does not exist."""
        return self._ask("SELECT to_json(s) FROM cdc_status() s WHERE name = %s", self.name) or {}

    def raise_if_failed(self) -> None:
        if self.status()["state"] == "failed":
            raise self._stopped("has failed")

    def catch_up(self) -> None:
        """Returns once Kafka has the snapshots, and everything that is committed now."""
        if not self.call("cdc_wait", f"{PATIENCE_SECONDS} s"):
            raise self._stopped("did not catch up")

    def wait_for(self, what: str, query: str, *parameters: object) -> None:
        """Returns once the query is true. It gives up at once if the pipeline fails."""

        def is_true() -> bool:
            self.raise_if_failed()
            return bool(self._ask(query, *parameters))

        try:
            wait_until(what, is_true, poll_seconds=0.25)
        except StoppedError:
            raise
        except ServerError as error:
            raise self._stopped(f"is stuck ({error})") from None

    def pause(self) -> None:
        """Returns once nothing reads the slot."""
        self.call("cdc_pause")
        self._wait_for_slot("released", self.status()["slot_name"], "active")

    def drop(self) -> None:
        """Returns once the slot has gone too. It does nothing if the pipeline does not exist."""
        if status := self.status():
            self.call("cdc_drop")
            self._wait_for_slot("dropped", status["slot_name"], "true")

    def _wait_for_slot(self, what: str, slot: str, while_true: str) -> None:
        query = f"SELECT {while_true} FROM pg_replication_slots WHERE slot_name = %s"
        wait_until(f"slot {slot} to be {what}", lambda: not self._ask(query, slot))

    def _stopped(self, what: str) -> StoppedError:
        status = self.status().items()
        lines = [f"{name}: {value}" for name, value in status if value and name != "options"]
        return StoppedError("\n    ".join([f"pipeline {self.name} {what}", *lines]))
