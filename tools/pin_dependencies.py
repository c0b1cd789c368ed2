"""Rewrites the pinned dependencies in the easyconfig and the Spack recipe from pyproject.toml.

EasyBuild's and Spack's own recipes for these libraries are too old or absent, so both recipes
bundle them. Run this after a dependency changes. It downloads from the package index with pip.
"""

import hashlib
import json
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from linkaudit.elf import accelerator
from linkaudit.integrations import PATHS

PYTHON_VERSION = "3.14"  # the newest that both builders have a recipe for
ARCHITECTURES = ("x86_64", "aarch64", "ppc64le")
MODULE_NAMES = {
    "pysquashfsimage": "PySquashfsImage",
    "markdown-it-py": "markdown_it",
    "pyelftools": "elftools",
    "pyyaml": "yaml",
}
BEGIN, END = "# Begin: written by tools/pin_dependencies.py\n", "# End of the pinned dependencies\n"


class Archive(NamedTuple):
    filename: str
    sha256: str
    url: str


class Pin(NamedTuple):
    name: str
    version: str
    archives: dict[str, Archive]  # by architecture; the key is "" for a pure-Python wheel


def get_wheel_options(architecture: str) -> list[str]:
    tags = ("manylinux_2_28", "manylinux_2_17", "manylinux2014")  # up to RHEL 8's glibc
    platforms = [f"--platform={tag}_{architecture}" for tag in tags]
    return ["--only-binary=:all:", f"--python-version={PYTHON_VERSION}", *platforms]


def run_pip(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "pip", "--quiet", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def resolve_versions(requirements: list[str]) -> dict[str, str]:
    options = ["--dry-run", "--ignore-installed", "--report=-", "--target=unused"]
    result = run_pip("install", *options, *get_wheel_options(ARCHITECTURES[0]), *requirements)
    if result.returncode:
        sys.exit(result.stderr)
    projects = (item["metadata"] for item in json.loads(result.stdout)["install"])
    return {canonicalize_name(project["name"]): project["version"] for project in projects}


def download_archive(requirement: str, architecture: str) -> Archive:
    """The wheel for `architecture`, or the source archive if there is none."""
    with tempfile.TemporaryDirectory() as directory:
        for options in (
            get_wheel_options(architecture),
            [f"--no-binary={requirement.split('=')[0]}"],
        ):
            result = run_pip("download", "--no-deps", "-d", directory, *options, requirement)
            if result.returncode == 0:
                (path,) = Path(directory).iterdir()
                content = path.read_bytes()
                # PyPI stores each file under its BLAKE2 digest.
                digest = hashlib.blake2b(content, digest_size=32).hexdigest()
                url = f"{digest[:2]}/{digest[2:4]}/{digest[4:]}/{path.name}"
                return Archive(path.name, hashlib.sha256(content).hexdigest(), url)
    sys.exit(result.stderr)


def create_pin(name: str, version: str) -> Pin:
    requirement = f"{name}=={version}"
    first = download_archive(requirement, ARCHITECTURES[0])
    if first.filename.endswith("-none-any.whl"):
        return Pin(name, version, {"": first})
    supported = accelerator.ARCHITECTURES if name == "numpy" else ARCHITECTURES
    others = {key: download_archive(requirement, key) for key in supported[1:]}
    return Pin(name, version, {ARCHITECTURES[0]: first} | others)


def format_extension(pin: Pin) -> list[str]:
    lines = [f"'modulename': {MODULE_NAMES[pin.name]!r},"] if pin.name in MODULE_NAMES else []
    if pin.name == "numpy":  # its own easyblock builds from source, and demands a BLAS module
        lines += ["'easyblock': 'PythonPackage',"]
    if archive := pin.archives.get(""):
        lines += [f"'source_tmpl': {archive.filename!r},", f"'checksums': [{archive.sha256!r}],"]
    else:
        lines += ["'source_tmpl': {"]
        lines += [f"    {key!r}: {archive.filename!r}," for key, archive in pin.archives.items()]
        lines += ["}[ARCH],", "'checksums': [{"]
        for archive in pin.archives.values():
            lines += [f"    {archive.filename!r}:", f"    {archive.sha256!r},"]
        lines += ["}],"]
    opening, closing = f"({pin.name!r}, {pin.version!r}, {{", "})"
    if "" not in pin.archives and len(pin.archives) < len(ARCHITECTURES):
        opening, closing = f"*([{opening}", f"}})] if ARCH in {(*pin.archives,)!r} else [])"
    return [opening, *(f"    {line}" for line in lines), closing + ","]


def format_resources(pin: Pin) -> list[str]:
    lines = []
    for architecture, archive in pin.archives.items():
        fields = (pin.name, architecture, archive.url, archive.sha256)
        lines += ["(", *(f'    "{field}",' for field in fields), "),"]
    return lines


def replace_block(path: Path, lines: list[str]) -> None:
    block = "".join(f"    {line}\n" for line in lines)
    pattern = f"(?s)(?<={re.escape(BEGIN)}).*(?=    {re.escape(END)})"
    path.write_text(re.sub(pattern, lambda _: block, path.read_text()))


def main() -> None:
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    versions = resolve_versions(project["dependencies"])
    pins = [create_pin(name, version) for name, version in sorted(versions.items())]
    for path, format_pin in (
        (Path(PATHS["easybuild-recipe"]), format_extension),
        (Path(PATHS["spack-repo"], "packages/py_linkaudit/package.py"), format_resources),
    ):
        replace_block(path, [line for pin in pins for line in format_pin(pin)])


if __name__ == "__main__":
    main()
