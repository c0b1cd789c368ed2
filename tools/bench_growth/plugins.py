"""Plugins in one directory, each using its own symbol of one host."""

from pathlib import Path

from copies import PLACEHOLDER, compile_c, define_services, write_copies

BASE_SIZE = 300


def create_case(directory: Path, size: int) -> list[str]:
    main = "int main(int count, char **arguments) { return !dlopen(arguments[1], 2); }"
    host_source = "#include <dlfcn.h>\n" + define_services(size) + main
    compile_c(directory / "bin/host", host_source, "-rdynamic")
    template = directory / f"lib/plugins/plugin{PLACEHOLDER}.so"
    source = f"extern int service{PLACEHOLDER}; int work(void) {{ return service{PLACEHOLDER}; }}"
    compile_c(template, source, "-shared", "-fPIC", "-s")
    write_copies(template, size)
    return [str(directory)]
