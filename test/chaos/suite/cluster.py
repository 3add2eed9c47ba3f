"""The server on a small disk, and the standby on another that replaces it in a failover."""

import os
import shutil
import subprocess
from pathlib import Path
from signal import SIGCONT, SIGINT, SIGKILL, SIGSTOP

from suite.disks import Disk
from suite.pipeline import SLOT, ask, flushed_position
from suite.server import Server
from support.errors import ServerError
from support.ports import free_ports
from support.processes import Process
from support.waiting import wait_until

KEEPER = "keeper"


def copy_data(source: Path, destination: Path) -> None:
    """Leaves out what a base backup does, except for the pipeline's slot."""
    shutil.copytree(source, destination)
    (destination / "postmaster.pid").unlink(missing_ok=True)
    shutil.rmtree(destination / "pg_replslot" / KEEPER, ignore_errors=True)
    shutil.rmtree(destination / "pg_stat_tmp")
    (destination / "pg_stat_tmp").mkdir()


def stop_all(processes: list[Process]) -> None:
    for process in processes:
        process.send(SIGSTOP)
    wait_until("the server to freeze", lambda: all(map(Process.is_at_rest, processes)), 0.005)


class Cluster(Server):
    def __init__(self, run_dir: Path, disks: list[Disk]) -> None:
        """Moves the server to the first disk, with segments so small that WAL is soon removed."""
        super().__init__(run_dir)
        self.disk, self._other_disk = disks
        self._standby_port = 0
        family = self.family()
        self.send(family[0], SIGINT)
        wait_until("the server to stop", family[0].has_ended)
        self._data = Path(shutil.move(self._data, self.disk.path))
        subprocess.run(
            ["pg_resetwal", "--wal-segsize=1", self._data], capture_output=True, check=True
        )
        self._configure("min_wal_size = 2MB", "max_wal_size = 16MB", file="postgresql.conf")
        self.start_after(family)

    def is_down(self) -> bool:
        return self._postmaster.has_ended()

    def answers(self) -> bool:
        return subprocess.call(["pg_isready", "--quiet"]) == 0

    def kill(self) -> list[Process]:
        """Returns the processes. They may take a moment to end."""
        family = self.family()
        for process in family:
            self.send(process, SIGKILL)
        return family

    def start_if_down(self) -> None:
        """A postmaster gives up if it cannot recover from a crash, as on a full disk."""
        wait_until("the server to answer or to end", lambda: self.is_down() or self.answers())
        if self.is_down():
            self.start_after([])

    def start_standby(self) -> None:
        """Returns once it is synchronous.

        It starts from a copy of the frozen primary, which works on every release and includes the
        slot. Nothing advances that copy, so it trails as one that Patroni keeps does, only further.
        """
        # This keeps the WAL that the standby needs, and the catalog rows that its slot needs.
        ask("SELECT pg_copy_logical_replication_slot(%s, %s, false, 'pgoutput')", SLOT, KEEPER)
        data = self._other_disk.path / self._data.name
        stop_all([self._postmaster])
        stop_all(family := self.family())
        copy_data(self._data, data)
        for process in family:
            process.send(SIGCONT)

        (self._standby_port,) = free_ports(1)
        (data / "standby.signal").touch()
        (data / "postgresql.auto.conf").write_text(
            f"port = {self._standby_port}\n"
            f"primary_conninfo = 'host={self._socket_directory} port={os.environ['PGPORT']}'\n"
            "hot_standby = off\nwal_retrieve_retry_interval = 100ms\n"
        )
        if not self._pg_ctl("start", data):
            raise ServerError(f"the standby did not start; see {self._log}")
        self._configure("synchronous_standby_names = '*'", file="postgresql.auto.conf")
        ask("SELECT pg_reload_conf()")
        self._wait_for_standby("sync_state = 'sync'")
        self._wait_for_standby(f"flush_lsn >= '{flushed_position()}'")

    def promote_standby_after(self, old_family: list[Process]) -> None:
        wait_until("the primary to end", lambda: all(map(Process.has_ended, old_family)))
        old_data, self._data = self._data, self._other_disk.path / self._data.name
        self.disk, self._other_disk = self._other_disk, self.disk
        self._postmaster = self._find_postmaster()
        if not self._pg_ctl("promote", self._data):
            raise ServerError(f"the standby was not promoted; see {self._log}")
        os.environ["PGPORT"] = str(self._standby_port)
        shutil.rmtree(old_data)

    def _configure(self, *settings: str, file: str) -> None:
        with (self._data / file).open("a") as lines:
            print(*settings, sep="\n", file=lines)

    def _wait_for_standby(self, condition: str) -> None:
        wait_until(
            f"a standby with {condition}",
            lambda: ask(f"SELECT {condition} FROM pg_stat_replication"),
        )
