"""Everything that a user can choose about an audit."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from linkaudit.errors import UsageError, format_unknown_name
from linkaudit.records import NamedTuple


class Settings(NamedTuple):
    """The keyword arguments of `linkaudit.check`, and the options of `linkaudit check`."""

    # Which rules run. Each list takes rule ids and tags.
    profile: str = "standard"
    tags: Sequence[str] = ()
    skip_list: Sequence[str] = ()
    warn_list: Sequence[str] = ()
    enable_list: Sequence[str] = ()
    rules_dirs: Sequence[str] = ()
    strict: bool = False

    # Waivers. Those shared by a site or user are never written, and may be unused here.
    ignore_files: Sequence[str] = ()
    shared_ignore_files: Sequence[str] = ()
    generate_ignore: bool = False  # fill `Report.baseline`, for the last of `ignore_files`

    # The machine and environment to audit against.
    env: Mapping[str, str] | None = None  # None: the caller's
    sysroot: str = ""
    binds: Sequence[str] = ()  # each SRC[:DST]
    interpreter: str = ""
    build_dirs: Sequence[str] = ()
    assume: Sequence[str] = ()  # facts such as "slurm=25.05"
    launch: str = ""

    # How plugins are loaded.
    host: str = ""
    dlopen: Sequence[str] = ()

    # Which files, and on how many cores.
    exclude: Sequence[str] = ()
    shard: tuple[int, int] = (1, 1)
    jobs: int = 0  # 0: every allowed core

    # A removal to plan: paths, globs and `module:NAME`, and files that list paths.
    without: Sequence[str] = ()
    without_lists: Sequence[str] = ()

    record_graph: bool = True  # fill `Report.graph`; the command line sets it from the formats

    container: str = ""  # a SIF, a SquashFS file or a directory
    container_args: Sequence[str] = ()  # options of `apptainer exec`, one word each
    destdir: str = ""

    @property
    def has_removal(self) -> bool:
        return bool(self.without or self.without_lists)

    @classmethod
    def parse_options(cls, options: Mapping[str, Any]) -> Settings:
        """Settings from keyword arguments. A path may be a `Path`, and a list a single item."""
        values: dict[str, Any] = {}
        for name, value in options.items():
            if name not in cls._fields:
                raise UsageError(format_unknown_name("option", name, cls._fields))
            if cls._field_defaults[name] == ():
                items = [value] if isinstance(value, str | os.PathLike) else value
                values[name] = tuple(os.fspath(item) for item in items)
            else:
                values[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
        return cls(**values)
