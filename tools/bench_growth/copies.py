"""Many libraries that differ only in a number, copied from one compiled template."""

import subprocess
from pathlib import Path

PLACEHOLDER = "99999"


def compile_c(output: Path, source: str, *flags: object) -> None:
    output.parent.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-w", "-x", "c", "-", "-x", "none", "-o", output, *flags]
    subprocess.run(list(map(str, command)), input=source, text=True, check=True)


def write_copies(template: Path, count: int) -> None:
    """Replace `template` by `count` copies. Its name and its imports may contain PLACEHOLDER."""
    data = template.read_bytes()
    template.unlink()
    for index in range(count):
        number = f"{index:05}"
        path = template.with_name(template.name.replace(PLACEHOLDER, number))
        path.write_bytes(data.replace(PLACEHOLDER.encode(), number.encode()))


def define_services(count: int) -> str:
    return "".join(f"int service{index:05};" for index in range(count))
