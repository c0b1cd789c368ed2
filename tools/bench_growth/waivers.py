"""`size` programs that each lack their own symbol, and `size` waivers of each wildcard form."""

import subprocess
from pathlib import Path

BASE_SIZE = 300

_PLACEHOLDER = "absent_0000000"
_WAIVER_FORMS = (
    "* missing-symbol {symbol}",
    "* missing-symbol *{symbol}*",
    "* missing-symbol in={program}",
    "*/{program} missing-symbol",
    "{program}* missing-symbol",
)


def create_case(directory: Path, size: int) -> list[str]:
    """Create the files under `directory`, and return the arguments of `linkaudit`."""
    template = directory / "template"
    subprocess.run(
        ["gcc", "-x", "c", "-", "-s", "-fPIC", "-shared", "-o", directory / "libstub.so"],
        input=f"void {_PLACEHOLDER}(void) {{}}".encode(),
        check=True,
    )
    subprocess.run(
        [
            "gcc",
            "-x",
            "c",
            "-",
            "-s",
            "-o",
            template,
            f"-L{directory}",
            "-lstub",
            f"-Wl,-rpath,{directory}",
        ],
        input=f"void {_PLACEHOLDER}(void); int main(void) {{ {_PLACEHOLDER}(); }}".encode(),
        check=True,
    )
    content = template.read_bytes()
    (directory / "bin").mkdir()
    lines = []
    for index in range(1, size + 1):
        program, symbol = f"app_{index:07}", f"absent_{index:07}"
        path = directory / "bin" / program
        path.write_bytes(content.replace(_PLACEHOLDER.encode(), symbol.encode()))
        path.chmod(0o755)
        lines += [form.format(program=program, symbol=symbol) for form in _WAIVER_FORMS]
    ignore_file = directory / "waivers"
    ignore_file.write_text("\n".join(lines) + "\n")
    return [str(directory / "bin"), "--no-config", "-j1", "--ignore-file", str(ignore_file)]
