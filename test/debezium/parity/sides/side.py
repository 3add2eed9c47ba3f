"""What a case needs of either side."""

from typing import Protocol


class Side(Protocol):
    expected_error: str | None

    def start(self) -> None:
        """Returns at once."""

    def wait_until_streaming(self) -> None: ...

    def wait_for(self, position: int) -> None:
        """Returns once Kafka has everything up to the first change past a WAL position."""

    def remove(self) -> None: ...
