"""Public libraries that each use a symbol of a library which they do not link."""

from pathlib import Path

from copies import PLACEHOLDER, compile_c, define_services, write_copies

BASE_SIZE = 300


def create_case(directory: Path, size: int) -> list[str]:
    compile_c(directory / "lib/libservices.so", define_services(size), "-shared", "-fPIC")
    template = directory / f"lib/libuser{PLACEHOLDER}.so"
    source = f"extern int service{PLACEHOLDER}; int work(void) {{ return service{PLACEHOLDER}; }}"
    compile_c(template, source, "-shared", "-fPIC", "-s", f"-Wl,-soname,{template.name}")
    write_copies(template, size)
    return [str(directory)]
