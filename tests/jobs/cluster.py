"""A project directory, modules and environments for job scripts to use."""

import json
import sys

from linkaudit.audit_scripts import check_job
from tests.support.build import CLEAN_ENVIRONMENT, Build, run_command
from tests.support.modules import LMOD, ModuleTree

SOLVER = 'int solve(void); int main(void) { puts("solved"); return solve(); }'


class Cluster(Build):
    """`./solver` needs libsolve.so from the module solve/2; that of solve/1 lacks a symbol."""

    def __init__(self, directory, tool=LMOD):
        super().__init__(directory.resolve())
        self.modules = ModuleTree(self.dir, tool)
        self.env = self.modules.env | {"HOME": str(self.dir)}
        self.compile_library("apps/1/lib/libsolve.so", "int old_solve(void) { return 0; }")
        self.library = self.compile_library(
            "apps/2/lib/libsolve.so", "int solve(void) { return 0; }"
        )
        self.solver = self.compile_program("solver", SOLVER, self.library, rpath=False)
        for version in "12":
            self.modules.add(f"solve/{version}", prefix=self.dir / "apps" / version)

    def write_script(self, name, text):
        path = self.write_file(name, text if text.startswith("#!") else f"#!/bin/bash\n{text}\n")
        path.chmod(0o755)
        return path

    def add_conda_environment(self, name, library_directory):
        prefix = self.dir / name
        self.write_file(f"{name}/conda-meta/history", "")
        (prefix / "bin").mkdir()
        self.write_file(
            f"{name}/etc/conda/activate.d/solve.sh",
            f"export LD_LIBRARY_PATH={library_directory}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}",
        )
        self.write_file(
            f"{name}/conda-meta/state", json.dumps({"env_vars": {"SOLVER": "./solver"}})
        )
        return prefix

    def add_virtual_environment(self, name):
        """It has `fastsolve`, an extension that needs libsolve.so."""
        result = run_command(sys.executable, "-m", "venv", "--without-pip", self.dir / name)
        assert result.returncode == 0, result.stderr
        (packages,) = (self.dir / name).glob("lib/python*/site-packages")
        source = """int solve(void); void *PyModuleDef_Init(void *);
            static struct { long base[5]; char *name; long rest[7]; } module = {{1}, "fastsolve"};
            void *PyInit_fastsolve(void) { solve(); return PyModuleDef_Init(&module); }"""
        self.compile_library(packages / "fastsolve.so", source, self.library, rpath=False)
        self.write_file("run.py", "import fastsolve\nprint('solved')\n")

    def audit_job(self, script, *arguments, env=None, **options):
        variables = CLEAN_ENVIRONMENT | self.env | (env or {})
        return check_job(script, arguments or None, env=variables, **options)


def list_errors(report):
    """Each error's rule, with the numbers of the lines that it cites."""
    return [
        (finding.rule, [int(unit.rpartition(":")[2]) for unit in finding.units])
        for finding in report.findings
        if finding.severity == "error"
    ]


def list_skip_reasons(report):
    return [skip.reason for skip in report.skipped]
