"""The interface to Lmod and Environment Modules."""

import json
import os
import re
import shutil
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import Any

from linkaudit.errors import LinkauditError, UsageError
from linkaudit.inventory.modules.load_errors import ErrorParser, LoadError
from linkaudit.inventory.modules.shell import ScriptResult, Shell
from linkaudit.records import NamedTuple

# `modulecmd` exits with 0 in every case: only the code that it prints indicates a failure.
# Builtins alone print the result, so that no program starts with the module's libraries.
_EVALUATE_SCRIPT = r"""code=$("$0" bash "$@") && eval "$code" >&2 || exit
IFS=$'\n'; for _name in $(compgen -e); do builtin printf '%s=%s\0' "$_name" "${!_name}"; done
for _name in $(compgen -A function); do builtin printf '=%s\0' "$_name"; done"""
_PRINT_SCRIPT = '"$0" bash "$@"'
# Override user preferences: plain English on standard error, and automatic prerequisites.
_TOOL_OVERRIDES = {
    "LMOD_LANG": "en",
    "LMOD_COLORIZE": "no",
    "LMOD_PAGER": "none",
    "LMOD_REDIRECT": "no",
    "LMOD_SHORT_TIME": "86400",  # or a slow search leaves a cache in the user's home
    "LMOD_TERM_WIDTH": "10000",
    "MODULES_AUTO_HANDLING": "1",
    "MODULES_AVAIL_INDEPTH": "1",
    "MODULES_COLOR": "never",
    "MODULES_PAGER": "",
    "MODULES_REDIRECT_OUTPUT": "0",
    "MODULES_TERM_WIDTH": "1000",
}
# For Environment Modules 4.6 and later, and for 4.5.
_AVAIL_OPTIONS = (("--all", "--indepth", "--json"), ("--indepth", "--json"))


class ListingError(LinkauditError):
    """The tool could not list a directory. The text is the cause."""


class ModuleKey(NamedTuple):
    """Both fields are needed: virtual modules share a file, and directories repeat names."""

    name: str
    file: str


class LoadResult(NamedTuple):
    """The environment after `module load`, or why it failed."""

    variables: Mapping[str, str]
    error: str = ""
    timed_out: bool = False
    statement: str = ""  # see `LoadError`
    is_refusal: bool = False
    function_names: frozenset[str] = frozenset()  # of the shell functions that are then defined

    def get_entries(self, name: str) -> list[str]:
        return [entry for entry in self.variables.get(name, "").split(":") if entry]

    @property
    def module_keys(self) -> list[ModuleKey]:
        """The loaded modules, in load order."""
        files = map(os.path.normpath, self.get_entries("_LMFILES_"))
        return list(map(ModuleKey, self.get_entries("LOADEDMODULES"), files, strict=False))

    @property
    def modulepath(self) -> list[str]:
        return list(dict.fromkeys(map(os.path.abspath, self.get_entries("MODULEPATH"))))


class ModuleTool:
    reads_lua = False
    lists_hidden_modules = True

    def __init__(self, command: str, shell: Shell, error_parser: ErrorParser) -> None:
        self.command, self.shell, self._error_parser = command, shell, error_parser

    def list_modulefiles(self, directory: str, variables: Mapping[str, str]) -> dict[str, str]:
        """The file of each module in a directory, hidden ones too. No modulefile runs."""
        raise NotImplementedError

    def load(self, names: Sequence[str], variables: Mapping[str, str]) -> LoadResult:
        return self._evaluate_command(["load", *names], variables)

    def purge(self, variables: Mapping[str, str]) -> LoadResult:
        return self._evaluate_command(["--force", "purge"], variables)

    def hide_modules(
        self, keys: Iterable[ModuleKey], directory: str, variables: Mapping[str, str]
    ) -> dict[str, str]:
        """Write an rc file in `directory`, and return the variables that add it to the site's."""
        raise NotImplementedError

    def mark_fallback_defaults(
        self,
        keys: Collection[ModuleKey],
        modulepath: Sequence[str],
        variables: Mapping[str, str],
        directory: str,
    ) -> dict[str, str]:
        """Like `hide_modules`, marking the versions that are the defaults without `keys`."""
        return {}

    def run_command(self, arguments: Sequence[str], variables: Mapping[str, str]) -> LoadResult:
        """`module ARGUMENTS`, exactly as given."""
        return self._evaluate_command(arguments, variables)

    def get_interpreter(self) -> str:
        """The program that the `module` command starts: a path, or a name to look up on PATH."""
        try:
            with open(self._get_script_path(), "rb") as file:
                line = os.fsdecode(file.readline(256))
        except OSError:
            return self.command
        words = line[2:].split() if line.startswith("#!") else []
        return next((word for word in words if not word.endswith("/env")), self.command)

    def get_extension_path(self) -> str:
        """A library that the interpreter opens at every start, if it is installed."""
        return ""

    def _get_script_path(self) -> str:
        return self.command

    def _evaluate_command(
        self, arguments: Sequence[str], variables: Mapping[str, str], timeout_factor: float = 1
    ) -> LoadResult:
        result = self.shell.run(
            _EVALUATE_SCRIPT,
            [self.command, *arguments],
            {**variables, **_TOOL_OVERRIDES},
            timeout_factor,
        )
        if (
            result.exit_status != 0 or not result.stdout
        ):  # a modulefile can also make the shell exit
            message, statement, is_refusal = self._describe_failure(result)
            return LoadResult({}, message, result.exit_status is None, statement, is_refusal)
        pairs = [entry.partition("=") for entry in result.stdout.split("\0")[:-1]]
        return LoadResult(
            {name: value for name, _, value in pairs if name and name not in _TOOL_OVERRIDES},
            function_names=frozenset(value for name, _, value in pairs if not name),
        )

    def _run_listing(
        self, arguments: Sequence[str], directory: str, variables: Mapping[str, str]
    ) -> ScriptResult:
        environment = {**variables, **_TOOL_OVERRIDES, "MODULEPATH": directory}
        return self.shell.run(_PRINT_SCRIPT, [self.command, *arguments], environment)

    def _describe_failure(self, result: ScriptResult) -> LoadError:
        if result.exit_status is None:
            return LoadError(f"timed out after {self.shell.timeout:g} s")
        fallback = LoadError(f"the shell exited with status {result.exit_status}")
        return self._error_parser.parse_error(result.stderr) or fallback


class Lmod(ModuleTool):
    reads_lua = True

    def list_modulefiles(self, directory: str, variables: Mapping[str, str]) -> dict[str, str]:
        # Not `spider`: it runs every modulefile in one process, so one that hangs loses them all.
        arguments = ["--terse", "--show_hidden", "--ignore_cache", "avail"]
        files: dict[str, str] = {}
        result = self._run_listing(arguments, directory, variables)
        if result.exit_status != 0:
            raise ListingError(self._describe_failure(result).message)
        for line in result.stderr.splitlines():
            name = line.partition(" <")[0].strip()  # some releases append tags, such as <H>
            for path in (f"{directory}/{name}.lua", f"{directory}/{name}"):
                if os.path.isfile(path):  # the other lines are headings and aliases
                    files.setdefault(name, path)
        return files

    def load(self, names: Sequence[str], variables: Mapping[str, str]) -> LoadResult:
        """Load each `prereq` first, as a user would and as Environment Modules does."""
        result = super().load(names, variables)
        load_order = list(names)
        while unmet := re.match(
            r'Cannot load module "(.*?)"(\. At least one)?.*? loaded: (.*)', result.error
        ):
            prerequisites = unmet[3].replace(",", " ").split()[: 1 if unmet[2] else None]
            if set(prerequisites) <= set(load_order):
                break
            index = load_order.index(unmet[1]) if unmet[1] in load_order else len(load_order) - 1
            load_order[index:index] = [name for name in prerequisites if name not in load_order]
            result = super().load(load_order, variables)
        if result.timed_out:
            # To report an unknown module, Lmod runs every modulefile, and another one may hang.
            # LMOD_EXPERT prevents that but ignores families, so only its error is used.
            expert_result = self._evaluate_command(
                ["load", *load_order], {**variables, "LMOD_EXPERT": "1"}, 0.25
            )
            return expert_result if expert_result.error and not expert_result.timed_out else result
        return result

    def hide_modules(
        self, keys: Iterable[ModuleKey], directory: str, variables: Mapping[str, str]
    ) -> dict[str, str]:
        with open(path := f"{directory}/modulerc.lua", "w") as file:
            file.writelines(f"hide_modulefile({_quote_lua(key.file)})\n" for key in keys)
        # Setting the variable disables the default locations.
        etc_directory = os.path.normpath(os.path.realpath(self.command) + "/../../../etc")
        defaults = [f"{etc_directory}/rc.lua", f"{etc_directory}/rc"]
        site_files = variables.get("LMOD_MODULERCFILE") or variables.get("MODULERCFILE")
        paths = [site_files] if site_files else filter(os.path.isfile, defaults)
        return {"LMOD_MODULERCFILE": ":".join([*paths, path]), "LMOD_IGNORE_CACHE": "1"}

    def mark_fallback_defaults(
        self,
        keys: Collection[ModuleKey],
        modulepath: Sequence[str],
        variables: Mapping[str, str],
        directory: str,
    ) -> dict[str, str]:
        # Lmod selects a hidden version that is marked as the default, and ignores the mark of a
        # deleted one. Its choice is read from a mirror of the tree that lacks the files.
        removed_files = {os.path.realpath(key.file) for key in keys}
        top_names = {key.name.partition("/")[0] for key in keys}
        mirrors = [f"{directory}/{index}" for index in range(len(modulepath))]
        for source, mirror in zip(modulepath, mirrors, strict=True):
            for name in top_names:
                _mirror_directory(f"{source}/{name}", f"{mirror}/{name}", removed_files)
        arguments = ["--terse", "--default", "--ignore_cache", "avail"]
        lines = self._run_listing(arguments, ":".join(mirrors), variables).stderr.splitlines()
        names = [
            name
            for name in (line.partition(" <")[0].strip() for line in lines)
            if name.partition("/")[0] in top_names and not name.endswith("/")
        ]
        if not names:
            return {}
        with open(path := f"{directory}/defaults.lua", "w") as file:
            file.writelines(f'module_version({_quote_lua(name)}, "default")\n' for name in names)
        return {"LMOD_MODULERCFILE": f"{variables['LMOD_MODULERCFILE']}:{path}"}

    def get_extension_path(self) -> str:
        return os.path.normpath(os.path.realpath(self.command) + "/../../lib/tcl2lua.so")


class EnvironmentModules(ModuleTool):
    def list_modulefiles(self, directory: str, variables: Mapping[str, str]) -> dict[str, str]:
        for options in _AVAIL_OPTIONS:
            result = self._run_listing(["avail", *options], directory, variables)
            if "Invalid option '--all'" not in result.stderr:
                break
            self.lists_hidden_modules = False
        try:
            # Errors about a faulty .modulerc come before or after the document.
            start = re.search(r"^\{", result.stderr, re.MULTILINE)
            listing, _ = json.JSONDecoder().raw_decode(result.stderr, start.start() if start else 0)
        except ValueError:
            raise ListingError(self._describe_failure(result).message) from None
        return {
            name: entry["pathname"]
            for modules in listing.values()
            for name, entry in modules.items()
            if entry.get("type") == "modulefile"
        }

    def hide_modules(
        self, keys: Iterable[ModuleKey], directory: str, variables: Mapping[str, str]
    ) -> dict[str, str]:
        if not self.lists_hidden_modules:  # `module-hide` came with `avail --all`
            return {}
        site_path = variables.get("MODULERCFILE", "")
        lines = ["#%Module"]
        for entry in site_path.split(":"):  # before 5.2, the variable names only one file
            rc_path = f"{entry}/rc" if os.path.isdir(entry) else entry
            lines += [f"source {_quote_tcl(rc_path)}"] if os.path.isfile(rc_path) else []
        lines += [f"module-hide --hard {_quote_tcl(key.name)}" for key in keys]
        with open(path := f"{directory}/modulerc", "wb") as file:
            file.write(os.fsencode("\n".join([*lines, ""])))
        return {"MODULERCFILE": path}

    def _get_script_path(self) -> str:
        script_path = os.path.join(os.path.dirname(self.command), "../libexec/modulecmd.tcl")
        return script_path if os.path.exists(script_path) else self.command


def _mirror_directory(source: str, mirror: str, omitted_files: Container[str]) -> None:
    """Recreate `source` with symlinks, without those whose real path is in `omitted_files`."""
    for parent, directories, files in os.walk(source):
        os.makedirs(mirror_parent := mirror + parent.removeprefix(source))
        for name in (*directories, *files):
            path = f"{parent}/{name}"
            if os.path.realpath(path) in omitted_files:
                continue
            if name == "default" and os.path.islink(path):  # the tool reads this link's text
                os.symlink(os.path.basename(os.readlink(path)), f"{mirror_parent}/{name}")
            elif name in files or os.path.islink(path):
                os.symlink(path, f"{mirror_parent}/{name}")


def _quote_lua(text: str) -> str:
    return '"' + "".join(f"\\{byte:03d}" for byte in os.fsencode(text)) + '"'


def _quote_tcl(word: str) -> str:
    return re.sub(r"[^\w/.-]", r"\\\g<0>", word)


def find_tool(
    requested_command: str, variables: Mapping[str, str], table: Mapping[str, Any], shell: Shell
) -> ModuleTool:
    """The tool that `requested_command` or `variables` name, else one of `table["commands"]`."""
    home = variables.get("MODULESHOME")
    candidates = [
        variables.get("LMOD_CMD"),
        variables.get("MODULES_CMD"),
        *(f"{home}/libexec/{name}" for name in ("lmod", "modulecmd.tcl") if home),
        *table["commands"],
    ]
    for candidate in filter(None, [requested_command] if requested_command else candidates):
        if command := shutil.which(candidate, path=variables.get("PATH")):
            is_lmod = "lmod" in os.path.basename(os.path.realpath(command))
            tool_class = Lmod if is_lmod else EnvironmentModules
            return tool_class(os.path.abspath(command), shell, ErrorParser(table))
    if requested_command:
        raise UsageError(f"--module-command {requested_command}: no such program")
    raise UsageError(
        "neither Lmod nor Environment Modules was found; set LMOD_CMD or MODULES_CMD, "
        "or give --module-command"
    )
