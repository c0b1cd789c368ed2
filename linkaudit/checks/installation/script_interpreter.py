"""An executable script whose `#!` line the kernel cannot use."""

import os
import re
import stat
from collections.abc import Iterator

from linkaudit.checks.base import StartCheck
from linkaudit.elf.errors import ExecutableScriptError
from linkaudit.errors import LinkauditError
from linkaudit.inventory.file_roles import PROGRAM_DIRECTORIES, find_image_root, may_exist
from linkaudit.inventory.targets import Target
from linkaudit.memo import Memo, lazy
from linkaudit.results.fact import Fact


class Check(StartCheck):
    DATA = ("system_directories", "packager_directories", "sourced_suffixes")

    def prepare(self) -> None:
        self._problems: Memo[str, str] = Memo(self._describe_problem)

    @lazy
    def _buffer_bytes(self) -> int:
        """BINPRM_BUF_SIZE of the running kernel."""
        release = [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]]
        return 256 if release >= [5, 1] else 128

    def run(self, target: Target, error: LinkauditError) -> Iterator[Fact]:
        if not isinstance(error, ExecutableScriptError):
            return
        path, directory = target.path, os.path.dirname(target.path)
        is_sourced = path.endswith(tuple(self.rule.data["sourced_suffixes"]))
        if not target.is_named and (is_sourced or not directory.endswith(PROGRAM_DIRECTORIES)):
            return
        match = re.match(rb"#![ \t]*([^ \t\n\0]+)[ \t]*([^ \t\n\0]*)", error.first_line)
        if not match:  # the calling shell runs it
            return
        interpreter, case, problem = os.fsdecode(match[1]), "", ""
        if match.end(1) >= self._buffer_bytes:
            case, problem = "too-long", f"exceeds the limit of {self._buffer_bytes - 1} bytes"
        elif interpreter.endswith("\r") or (
            interpreter.endswith("/env") and match[2].endswith(b"\r")
        ):
            case, problem = "crlf", "ends with a carriage return"
        elif problem := self._problems[interpreter]:
            if not target.is_named and self._is_out_of_scope(path, interpreter):
                return
            case = "" if target.is_named else self._select_walk_case(interpreter)
        if problem:
            yield self.rule.create_fact(
                case,
                cause=[interpreter],
                objects=[path],
                interpreter=interpreter.removesuffix("\r"),
                problem=problem,
                script=self.context.root.get_host_path(path),
            )

    def _select_walk_case(self, interpreter: str) -> str:
        if os.path.dirname(interpreter) in self.rule.data["system_directories"]:
            return "system"
        is_packaged = interpreter.startswith(tuple(self.rule.data["packager_directories"]))
        return "packaged" if is_packaged else ""

    def _is_out_of_scope(self, path: str, interpreter: str) -> bool:
        """Whether `dangling-symlink` reports the cause, or `path` is in an unpacked image."""
        root = self.context.root
        if not interpreter.startswith("/"):
            return False
        is_sibling = root.resolve_directory(os.path.dirname(interpreter)) == os.path.dirname(path)
        if is_sibling and root.read_link(interpreter):
            return True
        return bool(find_image_root(root, path, interpreter))

    def _describe_problem(self, interpreter: str) -> str:
        if not interpreter.startswith("/"):
            return "is a relative path, and the kernel does not search PATH"
        status = self.context.root.get_status(interpreter)
        if status is None:
            return "" if may_exist(self.context.root, interpreter) else "does not exist"
        is_executable = stat.S_ISREG(status.st_mode) and status.st_mode & 0o111
        return "" if is_executable else "is not an executable file"
