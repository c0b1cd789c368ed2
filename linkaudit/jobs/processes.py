"""From a command to the programs that it starts, through prefixes, launchers and scripts."""

import os
import re
from itertools import pairwise
from typing import TYPE_CHECKING

from linkaudit.elf.errors import ElfError
from linkaudit.elf.file import read_elf
from linkaudit.elf.image import Source
from linkaudit.jobs import command_names as names
from linkaudit.jobs.conda import define_conda_function
from linkaudit.jobs.launcher_options import FAMILY_OPTIONS
from linkaudit.jobs.launchers import is_launcher, list_tasks
from linkaudit.jobs.steps import Launch, LauncherUse, Program
from linkaudit.loader.environment import Environment
from linkaudit.loader.root import Root, is_within, join_path
from linkaudit.shell.files import reject_crlf
from linkaudit.shell.limits import ScriptError, StepLimitError
from linkaudit.shell.prefixes import Field, get_prefix_name, remove_prefix
from linkaudit.shell.programs import (
    find_program,
    get_exported_path,
    is_standard_command,
    run_utility,
)
from linkaudit.shell.script import SHELL_NAMES, create_shell_state, is_bash_path
from linkaudit.shell.state import UNKNOWN, State, Variable
from linkaudit.shell.utilities import UNKNOWN_RESULT, Result

if TYPE_CHECKING:
    from linkaudit.jobs.interpreter import JobInterpreter

_MAX_COMMAND_DEPTH = 16  # prefixes, launchers and `#!` lines in one command
_HEADER_BYTES = 256  # what the kernel reads of a `#!` line
_ELF_MAGIC = "\x7fELF"
_UNKNOWN_DIRECTORY = "/nonexistent"
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD")
_PYTHON_VARIABLES = ("PYTHONPATH", "PYTHONHOME")


def read_header(root: Root, path: str) -> str:
    try:
        with Source(root.get_host_path(root.resolve_path(path))) as file:
            return os.fsdecode(file.read(0, min(file.size, _HEADER_BYTES), "the header"))
    except (ElfError, OSError) as error:
        raise ScriptError(f"{path}: {getattr(error, 'strerror', error)}") from None


def parse_interpreter_line(path: str, header: str) -> list[str]:
    """The kernel passes everything after the interpreter as one argument."""
    reject_crlf(path, header)
    words = re.split(r"[ \t]+", header[2:].partition("\n")[0].strip(" \t"), maxsplit=1)
    if not words[0]:
        raise ScriptError(f"{path}: its #! line names no interpreter")
    if words[0].endswith("/env") and words[-1].startswith("-S"):
        return [words[0], *words[1][2:].split()]
    return words


class ProcessStarter:
    def __init__(self, interpreter: JobInterpreter) -> None:
        self._interpreter, self._job, self._files = interpreter, interpreter.job, interpreter.files
        self._depth = 0
        self.is_activating = False  # the helpers that conda packages run are not the job's

    def start_command(
        self, fields: list[Field], state: State, search_path: str, launch: Launch, script: str = ""
    ) -> Result:
        """`script` is set if `fields` come from its `#!` line."""
        self._files.budget.consume_steps(len(fields) + len(state.variables) // 32)
        self._depth += 1
        try:
            if self._depth > _MAX_COMMAND_DEPTH:
                raise ScriptError(f"exceeds the limit of {_MAX_COMMAND_DEPTH} nested commands")
            return self._dispatch_command(fields, state, search_path, launch, script)
        except ScriptError as error:
            if not self._interpreter.process_depth or isinstance(error, StepLimitError):
                raise
            self._interpreter.record_unresolved(str(error))
            return UNKNOWN_RESULT
        finally:
            self._depth -= 1

    def _dispatch_command(
        self, fields: list[Field], state: State, search_path: str, launch: Launch, script: str
    ) -> Result:
        texts = [text for text, _ in fields]
        name = texts[0].rpartition("/")[2]
        if self.is_activating:
            return run_utility(self._interpreter, texts, state)
        path = find_program(self._files, texts[0], state.cwd, search_path)
        if prefix := get_prefix_name(texts[0]):
            command, child = remove_prefix(prefix, fields, state)
            if command:
                if prefix not in ("time", "ld.so"):
                    self._record_starter(fields, path, state)
                return self.start_command(command, child, get_exported_path(child), launch, script)
        if is_launcher(name):
            tasks = list_tasks(self._files, fields, path, state)
            if path or name != "srun":  # the site's Slurm may be assumed
                self._record_starter(fields, path, state)
            is_contained = self._interpreter.container is not None
            options = [
                item for task in tasks for item in task.option_names if item in FAMILY_OPTIONS
            ]
            if options and not is_contained and not self._describe_absence(fields[0], path, state):
                self._job.steps.append(LauncherUse(self._job.line, path, tuple(options)))
            for task in tasks:
                task_launch = task.launch._replace(is_contained=is_contained)
                self.start_command(task.fields, task.state, task.search_path, task_launch)
            return UNKNOWN_RESULT
        if self._apply_build_tool(name, texts[1:], state) or (
            is_standard_command(texts[0]) and name in names.UTILITIES and not script
        ):
            self._record_utility(path, state)
            if name == "find" and not {"-exec", "-execdir"}.isdisjoint(texts):
                self._start_find_command(fields, state, launch)
            return run_utility(self._interpreter, texts, state)
        if name in SHELL_NAMES:
            self._record_starter(fields, path, state)
            return self._start_shell(
                texts[1:], state, launch, is_bash_path(self._files.root, texts[0])
            )
        if name in names.CONTAINER_RUNTIMES:
            self._start_container(fields, state, launch)
            return UNKNOWN_RESULT
        if name in names.OPAQUE_COMMANDS:
            self._record_utility(path, state)
            self._job.has_run_program = True
            self._interpreter.record_unresolved(f"the commands that {name} runs are not followed")
            return UNKNOWN_RESULT
        return self._start_file(fields, path, state, launch, script)

    def _start_container(self, fields: list[Field], state: State, launch: Launch) -> None:
        from linkaudit.jobs.containers import parse_container_command

        if self._interpreter.container or self._files.root.sysroot:
            raise ScriptError("a container inside another root is not followed")
        if not (command := parse_container_command(fields, state, self._job.containers)):
            return
        child = self._interpreter.create_child(self._interpreter.script, launch, command.container)
        search_path = get_exported_path(command.state)
        child.processes.start_command(command.fields, command.state, search_path, launch)

    def _start_find_command(self, fields: list[Field], state: State, launch: Launch) -> None:
        index = next(i for i, (text, _) in enumerate(fields) if text in ("-exec", "-execdir"))
        command = [(text.replace("{}", UNKNOWN), word) for text, word in fields[index + 1 :]]
        if command:
            self.start_command(command, state, get_exported_path(state), launch)

    def _apply_build_tool(self, name: str, arguments: list[str], state: State) -> bool:
        """Record what the command creates, and return whether it is a build tool."""
        job, following = self._job, dict(pairwise(arguments))
        if names.PYTHON.fullmatch(name) and following.get("-m") in ("pip", "venv"):
            name = following["-m"]
        if name in names.BUILD_TOOLS:
            if arguments == ["--version"]:
                return True
            directory = following.get("-C") or following.get("--build") or "."
            job.build_directories.add(os.path.normpath(join_path(state.cwd, directory)))
        elif names.COMPILER.fullmatch(name):
            is_query = all(argument.startswith("-") for argument in arguments)
            self._files.mark_written(state.cwd, "" if is_query else following.get("-o", "a.out"))
        elif name in names.ELF_EDITORS and any(map(names.ELF_EDIT_OPTION.fullmatch, arguments)):
            for text in arguments:
                if self._files.test_file("-f", state.cwd, text) is not False:
                    self._files.mark_written(state.cwd, text)
        elif name in ("venv", "virtualenv") and arguments:
            self._files.mark_written(state.cwd, arguments[-1])
        elif names.PYTHON_INSTALLER.fullmatch(name) and "run" not in arguments[:1]:
            job.has_installed_packages |= not {"install", "sync"}.isdisjoint(arguments)
        else:
            job.has_extracted_files |= names.is_extracting(name, arguments)
            return False
        job.has_extracted_files |= name in names.BUILD_TOOLS
        return True

    def _record_starter(self, fields: list[Field], path: str, state: State) -> None:
        """A prefix, launcher or shell. Its command is followed even if it is absent."""
        if problem := self._describe_absence(fields[0], path, state):
            if path != UNKNOWN:
                self._interpreter.record_unresolved(problem)
        else:
            self._record_utility(path, state)

    def _record_utility(self, path: str, state: State) -> None:
        if not (path and self._files.test_file("-f", "/", path)) or self._describe_unknown_input(
            path, state
        ):
            return
        try:
            if read_header(self._files.root, path).startswith(_ELF_MAGIC):
                self._record_program(path, [], state, Launch(), is_utility=True)
        except ScriptError:  # such as a setuid program that is not readable
            return

    def _record_program(
        self, path: str, arguments: list[str], state: State, launch: Launch, *, is_utility: bool
    ) -> None:
        environment = state.build_environment()[0]
        environment = Environment(environment.variables, environment.cwd or _UNKNOWN_DIRECTORY)
        known_arguments = tuple(None if UNKNOWN in text else text for text in arguments)
        process = path, known_arguments, environment, launch, is_utility
        container = self._interpreter.container
        if container and launch.is_contained:
            container = container._replace(root=container.launcher_root)
        self._job.steps.append(Program(self._job.line, *process, container))

    def _describe_absence(self, field: Field, path: str, state: State) -> str:
        """Why the command `field`, which resolves to `path`, has no file to audit."""
        command, word = field
        if UNKNOWN in command:
            return f"the command `{word.text[:80]}` is computed at run time"
        if path == UNKNOWN:
            absolute_path = join_path(state.cwd, command)
            if "/" in command and UNKNOWN not in absolute_path:
                return f"{command} is created at run time"
            variable = "the working directory" if "/" in command else "PATH"
            return f"{command} depends on {variable}, which is decided at run time"
        if not path:
            return f"{command} is not found on PATH"
        return "" if self._files.test_file("-e", "/", path) else f"{path} does not exist"

    def _describe_unknown_input(self, path: str, state: State) -> str:
        """Why the files that the program at `path` will load are not known."""
        job, is_python = self._job, names.PYTHON.fullmatch(path.rpartition("/")[2])
        unknown_names = state.build_environment()[1]
        for name in (*_LOADER_VARIABLES, *(_PYTHON_VARIABLES if is_python else ())):
            if name in unknown_names:
                return f"its {name} is decided at run time"
            text = state.get_text(name) if state.get_variable(name).is_exported else ""
            for entry in filter(None, text.split(":")):
                if name == "LD_PRELOAD" and "/" not in entry:
                    continue
                if UNKNOWN in (entry_path := join_path(state.cwd, entry)):
                    return f"{entry} in {name} depends on a directory that is decided at run time"
                if self._files.has_created_library(entry_path) or (
                    job.has_extracted_files and not self._files.test_file("-e", "/", entry_path)
                ):
                    return f"{entry} in {name} is written at run time"
        if is_python and job.has_installed_packages:
            return "the script installs Python packages at run time"
        is_rebuilt = any(is_within(path, directory) for directory in job.build_directories)
        return "it is built at run time" if is_rebuilt else ""

    def _find_original(self, command: str, state: State) -> str:
        """The program that the script has copied or linked to `command`, or UNKNOWN."""
        copy = self._files.copies.find_copy(state.cwd, command)
        if not copy or any(is_within(copy.destination, d) for d in self._job.build_directories):
            return UNKNOWN
        if copy.source == copy.destination:
            return copy.source
        root = self._files.root
        # A script or a Python interpreter finds its other files from its own path.
        is_python = names.PYTHON.fullmatch(copy.source.rpartition("/")[2])
        if is_python or not read_header(root, copy.source).startswith(_ELF_MAGIC):
            return UNKNOWN
        try:
            file = read_elf(root.get_host_path(root.resolve_path(copy.source)))
        except ElfError, OSError:  # the audit reports it
            return copy.source
        entries = [
            entry for text in (file.rpath, file.runpath) if text for entry in text.split(":")
        ]
        library_path = state.get_text("LD_LIBRARY_PATH")
        is_movable = all(
            entry.startswith("/") or (copy.is_symlink and entry.startswith("$"))
            for entry in entries
        )
        is_cwd_searched = bool(library_path) and "" in library_path.split(":")
        if not is_movable or (is_cwd_searched and self._files.copies.has_libraries):
            raise ScriptError(
                f"{command} is a copy of {copy.source}, whose libraries depend on its location"
            )
        return copy.source

    def _find_python_source(self, argument: str, state: State) -> str:
        """The original of a copied script; any other `argument` is unchanged."""
        if argument.endswith(".py") and self._files.resolve_path(state.cwd, argument) == UNKNOWN:
            copy = self._files.copies.find_copy(state.cwd, argument)
            return copy.source if copy else argument
        return argument

    def _start_file(
        self, fields: list[Field], path: str, state: State, launch: Launch, script: str
    ) -> Result:
        interpreter, arguments = self._interpreter, [text for text, _ in fields[1:]]
        self._job.has_run_program = True
        is_created = path == UNKNOWN and "/" in fields[0][0]
        if is_created and (original := self._find_original(fields[0][0], state)) != UNKNOWN:
            path = original
        elif problem := self._describe_absence(fields[0], path, state):
            raise ScriptError(f"{script}: bad interpreter: {problem}" if script else problem)
        header = read_header(self._files.root, path)
        if self._files.test_file("-x", "/", path) is False:
            raise ScriptError(f"{path} is not executable")
        if header.startswith("#!"):
            return self.start_script(path, header, fields, state, launch)
        if not header.startswith(_ELF_MAGIC):
            # A shell runs such a file itself, but `srun` and the kernel's `#!` lookup do not.
            if self._depth == 1 and "\0" not in header:
                return self._start_shell([path, *arguments], state, launch, interpreter.is_bash)
            raise ScriptError(f"{path} is neither an ELF file nor a script with a #! line")
        if problem := self._describe_unknown_input(path, state):
            raise ScriptError(f"{fields[0][0]} is not checked: {problem}")
        is_python = names.PYTHON.fullmatch(path.rpartition("/")[2])
        if is_python and interpreter.standard_input != UNKNOWN:
            operands = [text for text in arguments if text == "-" or not text.startswith("-")]
            if operands[:1] in ([], ["-"]):
                arguments = ["-c", interpreter.standard_input.replace(UNKNOWN, "_")]
        if is_python:
            arguments = [self._find_python_source(text, state) for text in arguments]
        self._record_program(path, arguments, state, launch, is_utility=False)
        if script and not is_python:
            interpreter.record_unresolved(f"{script}: only its interpreter, {path}, is checked")
        return UNKNOWN_RESULT

    def start_script(
        self, path: str, header: str, fields: list[Field], state: State, launch: Launch
    ) -> Result:
        word = fields[0][1]
        command = [(text, word) for text in (*parse_interpreter_line(path, header), path)]
        if "/" not in command[0][0]:  # the kernel does not search PATH
            command[0] = f"./{command[0][0]}", word
        return self.start_command([*command, *fields[1:]], state, "", launch, path)

    def _start_shell(
        self, arguments: list[str], state: State, launch: Launch, is_bash: bool
    ) -> Result:
        interpreter, job = self._interpreter, self._job
        pending, letters = arguments[::-1], ""
        while pending and pending[-1].startswith(("-", "+")):
            option = pending.pop()
            if option in ("--version", "--help"):
                return UNKNOWN_RESULT
            letters += "l" * (option == "--login") if option.startswith("--") else option[1:]
            if option in ("--rcfile", "--init-file") or re.fullmatch(r"[-+]\w*[oO]", option):
                del pending[-1:]
        script, first_line = interpreter.script, interpreter.line
        if "c" in letters and pending:
            text, name = pending.pop(), pending.pop() if pending else "sh"
        elif pending and "s" not in letters:
            name = pending.pop()
            if (script := self._files.resolve_path(state.cwd, name)) == UNKNOWN:
                raise ScriptError(f"the script {name} is decided at run time")
            script, first_line = self._files.normalize_path(script), 1
            reject_crlf(script, text := self._files.read_script(script))
        else:
            text, name = interpreter.standard_input, "sh"
        if text.lstrip().startswith(UNKNOWN):
            raise ScriptError("the shell's commands are computed at run time")
        is_main = not interpreter.process_depth
        # A scheduler runs a copy of the script, from its spool directory.
        child_state = create_shell_state(
            state, UNKNOWN if is_main and job.is_batch else name, is_bash
        )
        child_state = child_state.set_variable("@", Variable(tuple(pending[::-1])))
        # Start-up files are not read, and may define it.
        if "l" in letters or "i" in letters or (is_main and job.may_be_login_shell):
            child_state = define_conda_function(child_state)
        functions = state.functions if "c" in letters else {}  # for `export -f`
        child = interpreter.create_child(script, launch)
        child.is_bash, outer_line = is_bash, job.line
        if text is interpreter.standard_input:
            child.standard_input = UNKNOWN
        output, is_aborted = child.run_process(
            text, child_state._replace(output="", functions=functions), first_line
        )
        if is_aborted and child.exit_line and "c" not in letters and not child.condition_depth:
            job.line, child.line = child.exit_line if is_main else outer_line, child.exit_line
            child.record_unresolved("the script exits with a failure in this environment")
        job.line = outer_line
        return output, None
