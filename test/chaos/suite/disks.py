"""Small file systems for the server's data, which a fault may fill."""

import math
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

SIZE_MB = 192
# One for the primary, and one for the standby that is to replace it.
NAMES = ("east", "west")
IN_NAMESPACE = "OUTBOX_CDC_TEST_DISKS"
# The WAL guard lets writes in again only after its next survey, and perhaps a checkpoint.
RECOVERY_SECONDS = 20


class Disk:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_small = path.is_mount()
        self._ballast = path / "ballast"
        self._full_until = -math.inf

    def leave_free(self, megabytes: int) -> None:
        """The server writes meanwhile, so the last of the space takes several tries."""
        self._full_until = math.inf
        with self._ballast.open("wb") as file:
            size = 0
            while (excess := shutil.disk_usage(self.path).free - (megabytes << 20)) > 0:
                try:
                    os.posix_fallocate(file.fileno(), size, math.ceil(excess / 2))
                except OSError:
                    return
                size += math.ceil(excess / 2)

    def make_room(self) -> None:
        self._ballast.unlink()
        self._full_until = time.monotonic() + RECOVERY_SECONDS

    def was_full_lately(self) -> bool:
        return time.monotonic() < self._full_until


def in_namespace(paths: list[Path], command: list[str]) -> list[str]:
    """PostgreSQL does not run as root, so a second namespace gives the user's own id back."""
    mount = f"mount -t tmpfs -o size={SIZE_MB}m,mode=700 none"
    steps = [f'{mount} "$1" && shift' for _ in paths]
    steps.append(f'exec unshare --map-user={os.getuid()} --map-group={os.getgid()} "$@"')
    shell = ["sh", "-c", " && ".join(steps), "sh", *map(str, paths)]
    return ["unshare", "--map-root-user", "--mount", *shell, *command]


def mount_disks(run_dir: Path) -> list[Disk]:
    """Starts this program again in a mount namespace, so they need no privilege and vanish with it.

    Where the system allows no such namespace, they are plain directories.
    """
    paths = [run_dir / name for name in NAMES]
    if IN_NAMESPACE not in os.environ:
        for path in paths:
            path.mkdir()
        trial = subprocess.run(in_namespace(paths, ["true"]), capture_output=True, check=False)
        if trial.returncode == 0:
            command = in_namespace(paths, sys.orig_argv)
            os.execvpe(command[0], command, os.environ | {IN_NAMESPACE: str(run_dir)})
    return [Disk(path) for path in paths]
