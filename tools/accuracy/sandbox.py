"""A disposable copy of a prefix, mounted read-only over the original in private namespaces.

The mount keeps absolute RPATHs and pyvenv.cfg valid. It is read-only because the copy shares its
inodes with the original, and probes run third-party code.
"""

import contextlib
import fcntl
import os
import shutil
import socket
import struct
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from tools.accuracy.options import MeasurementError
from tools.accuracy.prefix import Prefix

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def get_unshare_command() -> list[str]:
    """The PID namespace terminates any process that a probe leaves running."""
    command = ["unshare", "--net", "--mount", "--ipc", "--pid", "--kill-child", "--mount-proc"]
    return command if os.geteuid() == 0 else [*command, "--map-root-user"]


def run_tool(*command: str | Path, stdin: str = "") -> str:
    result = subprocess.run(
        command,
        input=stdin,
        env=os.environ | {"LC_ALL": "C"},
        capture_output=True,
        text=True,
        errors="surrogateescape",
    )
    if result.returncode:
        raise MeasurementError(
            f"{command[0]} exited with {result.returncode}: {result.stderr.strip()}"
        )
    return result.stdout


def link_or_copy_file(source: str, destination: str) -> None:
    try:
        os.link(source, destination)
    except OSError:  # another file system, or fs.protected_hardlinks
        if os.path.isfile(source):
            shutil.copy2(source, destination)


def enable_loopback() -> None:
    """Importing an MPI binding calls MPI_Init, which opens a socket on the loopback interface."""
    with socket.socket() as descriptor:
        fcntl.ioctl(descriptor, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


class Sandbox:
    """Construct only in a process started by `get_unshare_command`."""

    def __init__(self, prefix: Prefix, work_directory: Path) -> None:
        self.prefix = prefix
        self.work_directory = work_directory
        self.copy_directory = work_directory / "copy"
        self.scratch_directory = work_directory / "scratch"
        self.scratch_directory.mkdir()
        # `scratch_directory`, as a probe sees it.
        self.scratch_path = "/tmp" if prefix.is_root else str(self.scratch_directory)
        shutil.copytree(
            prefix.directory, self.copy_directory, symlinks=True, copy_function=link_or_copy_file
        )
        run_tool("mount", "--bind", "-o", "ro", self.copy_directory, prefix.directory)
        if prefix.is_root:
            for name in ("proc", "tmp"):
                (self.copy_directory / name).mkdir(exist_ok=True)
        self._mount_special_directories()
        enable_loopback()

    def _mount_special_directories(self) -> None:
        prefix = self.prefix
        if prefix.is_root:
            # The loader expands a program's $ORIGIN from /proc/self/exe.
            run_tool("mount", "--rbind", "/proc", prefix.get_host_path("/proc"))
            run_tool("mount", "--bind", self.scratch_directory, prefix.get_host_path("/tmp"))

    @contextlib.contextmanager
    def mount_writable_overlay(self) -> Iterator[None]:
        """Until exit the prefix is writable. Writes go to a temporary layer, never to an inode."""
        with tempfile.TemporaryDirectory(dir=self.work_directory) as layers:
            for name in ("upper", "work"):
                os.mkdir(f"{layers}/{name}")
            options = (
                f"lowerdir={self.copy_directory},upperdir={layers}/upper,workdir={layers}/work"
            )
            run_tool("mount", "-t", "overlay", "-o", options, "overlay", self.prefix.directory)
            try:
                self._mount_special_directories()
                yield
            finally:
                run_tool("umount", "--lazy", self.prefix.directory)

    def get_writable_path(self, path: str) -> Path:
        relative_path = Path(self.prefix.get_host_path(path)).relative_to(self.prefix.directory)
        return self.copy_directory / relative_path

    @contextlib.contextmanager
    def replace_files(self, contents: Mapping[str, bytes | None]) -> Iterator[None]:
        """Replace each path in `contents` with a new inode (None deletes it) until exit."""
        with contextlib.ExitStack() as undo:
            for index, (path, content) in enumerate(contents.items()):
                destination, mode = self.get_writable_path(path), 0o755
                if destination.exists():
                    mode = destination.stat().st_mode
                    backup = destination.rename(self.work_directory / f"backup-{index}")
                    undo.callback(backup.rename, destination)
                if content is not None:
                    with destination.open("xb") as stream:
                        undo.callback(destination.unlink)
                        stream.write(content)
                    destination.chmod(mode)
            yield
