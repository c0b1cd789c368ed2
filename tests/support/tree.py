"""A small tree with known faults, for tests of the command line and the reports."""

import json
import shutil

import pytest

from tests.support.build import Build, run_cli

HOSTILE = "<script>alert(1)</script>\x1b[31m&\"'"


class Tree(Build):
    """bin/sound is valid; bin/lost lacks libgone.so; bin/short lacks the symbols alpha and beta;
    bin/risky has a warning for its RUNPATH."""

    def run_cli(self, *arguments, env=None, cwd=None):
        return run_cli(*arguments, cwd=cwd or self.dir, env={"HOME": self.dir.parent} | (env or {}))

    def run_json(self, *arguments, **options):
        result = self.run_cli(*arguments, "-f", "json", **options)
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    def list_problems(self, *arguments, **options):
        findings = self.run_json(*arguments, **options)["findings"]
        return sorted(f"{f['severity']} {f['rule']}" for f in findings if f["severity"] != "info")

    def run_expecting_error(self, *arguments, **options):
        result = self.run_cli(*arguments, **options)
        assert (result.returncode, result.stdout) == (2, ""), result.stderr
        assert "Traceback" not in result.stderr
        assert "a fault in" not in result.stderr
        return result.stderr

    def compile_with_missing_symbols(self, name, *symbols):
        """A program whose library has since lost these symbols, whatever characters they hold."""
        placeholders = [
            f"s{number}".ljust(len(s.encode()), "_") for number, s in enumerate(symbols)
        ]
        lib = self.compile_library(
            "lib/libshort.so", "".join(f"int {b}(){{}}" for b in placeholders)
        )
        source = "int main(){" + "".join(f"int {b}(); {b}();" for b in placeholders) + "}"
        app = self.compile_program(name, source, lib, "-Wl,-rpath,$ORIGIN/../lib", rpath=False)
        self.compile_library("lib/libshort.so", "")
        data = app.read_bytes()
        for placeholder, symbol in zip(placeholders, symbols, strict=True):
            data = data.replace(f"\0{placeholder}\0".encode(), f"\0{symbol}\0".encode())
        app.write_bytes(data)
        return app

    def compile_hostile_program(self):
        """A program whose file name and missing symbol are markup and terminal escapes."""
        app = self.compile_with_missing_symbols("odd/app", HOSTILE)
        return app.rename(app.with_name("<b>a b\n\x1b[2J*#=\"'\\\udcff"))


@pytest.fixture(scope="session")
def tree_template(tmp_path_factory):
    tree = Tree(tmp_path_factory.mktemp("tree").resolve())
    main = "int main(void) {}"
    tree.compile_program("bin/sound", main)
    tree.compile_program("bin/risky", main, "-Wl,-rpath,plugins")
    deleted = tree.compile_library("lib/libgone.so", "")
    tree.compile_program("bin/lost", main, deleted, rpath=False)
    deleted.unlink()
    tree.compile_with_missing_symbols("bin/short", "alpha", "beta")
    return tree.dir


@pytest.fixture
def tree(tree_template, tmp_path):
    return Tree(shutil.copytree(tree_template, tmp_path.resolve() / "tree"))
