"""The scratch PostgreSQL as a family of processes. test/chaos/run has started it."""

import re
import signal
import subprocess
from pathlib import Path

from support.errors import ServerError
from support.processes import Process
from support.waiting import wait_until

# What each role has in its command line.
TITLES = {
    "worker": "outbox_cdc worker",
    "manager": "outbox_cdc manager",
    "reader": "outbox_cdc reader",
    "publisher": "outbox_cdc_publisher",
}
CRASH = re.compile(r"\(PID (\d+)\) (?:was terminated by signal|exited with exit code (?!1\b)).*")
# PostgreSQL's own answer to a disk that has no room for its WAL or for a slot's state.
PANIC_ON_FULL_DISK = re.compile(r"\[(\d+)\] PANIC: .*No space left on device")


class Server:
    def __init__(self, run_dir: Path) -> None:
        self._data = run_dir / "postgres"
        self._log = run_dir / "postgres.log"
        self._socket_directory = run_dir
        self._killed: set[int] = set()
        self._postmaster = self._find_postmaster()

    def family(self) -> list[Process]:
        """The postmaster comes first."""
        return [self._postmaster, *self._postmaster.descendants()]

    def find(self, role: str) -> Process | None:
        found = (process for process in self.family() if TITLES[role] in process.command_line)
        return next(found, None)

    def send(self, process: Process, number: signal.Signals) -> None:
        if number == signal.SIGKILL:
            self._killed.add(process.pid)
        process.send(number)

    def start_after(self, old_family: list[Process]) -> None:
        """None of the old processes may linger, the publisher included."""
        wait_until("the server's processes to end", lambda: all(map(Process.has_ended, old_family)))
        # Where nothing reaps orphans, as in some containers, a dead postmaster keeps its id.
        for lock in (self._data / "postmaster.pid", *self._socket_directory.glob(".s.PGSQL*.lock")):
            lock.unlink(missing_ok=True)
        # A child that was forked at the last moment may still be attached to shared memory.
        wait_until(f"the server to start; see {self._log}", self._try_to_start)
        self._postmaster = self._find_postmaster()

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def unprovoked_crashes(self) -> list[str]:
        log = self.log()
        provoked = self._killed | set(map(int, PANIC_ON_FULL_DISK.findall(log)))
        return [crash[0] for crash in CRASH.finditer(log) if int(crash[1]) not in provoked]

    def _pg_ctl(self, action: str, data: Path) -> bool:
        command = ["pg_ctl", action, "--wait", "-D", str(data), "-l", str(self._log)]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    def _try_to_start(self) -> bool:
        return self._pg_ctl("start", self._data)

    def _find_postmaster(self) -> Process:
        postmaster = Process.from_pid_file(self._data / "postmaster.pid", self._data)
        if not postmaster:
            raise ServerError(f"the server is not running; see {self._log}")
        return postmaster
