"""Errors for files that are not usable programs or libraries. Each message is a one-line cause."""

from linkaudit.errors import LinkauditError


class ElfError(LinkauditError):
    """The file cannot be read as a program or shared library."""

    path = ""  # set where the caller cannot know which file was being read

    def attach_path(self, path: str) -> ElfError:
        self.path = self.path or path
        return self


class UnreadableError(ElfError):
    """The system refused to open or read the file."""


class NotElfError(ElfError):
    """A script, an archive, a directory, ..."""


class ExecutableScriptError(NotElfError):
    """A file with a `#!` line and an execute permission."""

    def __init__(self, message: str, first_line: bytes) -> None:
        super().__init__(message, first_line)
        self.message, self.first_line = message, first_line

    def __str__(self) -> str:
        return self.message


class NotLoadableError(ElfError):
    """Valid ELF that no loader maps: an object file, debug file, core dump or GPU code."""


class UnsupportedError(ElfError):
    """A program or library for a processor that linkaudit has no model of."""


class DamagedError(ElfError):
    """Truncated, corrupt, or past a limit."""


class LimitError(DamagedError):
    """A table or section is larger than its limit."""
