"""Processes that this run started, held so that a signal can reach no other."""

import os
import select
import signal
from contextlib import suppress
from pathlib import Path


def read_proc(pid: int, name: str) -> str:
    """Empty if the process has ended."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def state_fields(pid: int) -> list[str]:
    # The command name, in parentheses, may hold spaces.
    return read_proc(pid, "stat").rpartition(")")[2].split()


def parent_of(pid: int) -> int | None:
    fields = state_fields(pid)
    return int(fields[1]) if fields else None


class Process:
    """Has a descriptor for the process, which unlike its id is never given to another."""

    _descriptor = -1

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._descriptor = os.pidfd_open(pid)
        self.command_line = read_proc(pid, "cmdline")

    def __del__(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)

    @classmethod
    def from_pid_file(cls, path: Path, argument: Path) -> "Process | None":
        """The file may be stale, so the process must have this argument too."""
        try:
            process = cls(int(path.read_text().partition("\n")[0]))
        except (FileNotFoundError, ProcessLookupError, ValueError):
            return None
        return process if str(argument) in process.command_line.split("\0") else None

    def send(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._descriptor, number)

    def has_ended(self) -> bool:
        poll = select.poll()
        poll.register(self._descriptor, select.POLLIN)
        return bool(poll.poll(0))

    def is_at_rest(self) -> bool:
        """Whether it has stopped or ended. A signal takes a moment to bring that about."""
        return state_fields(self.pid)[:1] == ["T"] or self.has_ended()

    def descendants(self) -> list["Process"]:
        children: dict[int | None, list[int]] = {}
        for entry in Path("/proc").glob("[0-9]*"):
            children.setdefault(parent_of(int(entry.name)), []).append(int(entry.name))
        family = [self]
        for parent in family:
            for pid in children.get(parent.pid, []):
                with suppress(ProcessLookupError):
                    child = Process(pid)
                    if parent_of(pid) == parent.pid and not parent.has_ended():
                        family.append(child)
        return family[1:]
