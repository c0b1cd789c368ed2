"""One program that loads `size` libraries, which all define and call the same function."""

import subprocess
from pathlib import Path

BASE_SIZE = 200

_SONAME = "libXXXXXXXX.so"
_SOURCE = "int helper(void) { return 0; } int work(void) { return helper(); }"


def _compile_source(source: str, output: Path, *flags: str) -> None:
    command: list[str | Path]
    command = ["gcc", "-x", "c", "-", "-x", "none", "-o", output, "-Wl,--no-as-needed", *flags]
    subprocess.run(command, input=source, text=True, cwd=output.parent, check=True)


def create_case(directory: Path, size: int) -> list[str]:
    """Return the arguments for linkaudit."""
    directory = directory.resolve()
    directory.mkdir(parents=True, exist_ok=True)
    template = directory / "template"
    _compile_source(_SOURCE, template, "-shared", "-fPIC", f"-Wl,-soname,{_SONAME}")
    contents = template.read_bytes()
    template.unlink()
    libraries = [f"lib{index:08}.so" for index in range(size)]
    for name in libraries:  # copies with their own sonames: compiling each would take minutes
        (directory / name).write_bytes(contents.replace(_SONAME.encode(), name.encode()))
    _compile_source("int main(void) {}", directory / "app", *libraries, "-Wl,-rpath,$ORIGIN")
    return [str(directory / "app")]
