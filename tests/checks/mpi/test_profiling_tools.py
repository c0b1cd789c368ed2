import pytest

from tests.checks.mpi.test_mixed import SKIP_OPTIONS, run_single_task
from tests.support.build import audit_paths, list_findings, list_problems

COMPILER = "mpicc.mpich"
MAIN_SOURCE = """#include <mpi.h>
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}"""
HEADER = "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <mpi.h>\n#include <stdio.h>\n"
COUNTER_SOURCE = """static int storage, *barrier_count;
int MPI_Init(int *argc, char ***argv) { barrier_count = &storage; return PMPI_Init(argc, argv); }
int MPI_Barrier(MPI_Comm comm) { ++*barrier_count; return PMPI_Barrier(comm); }
int MPI_Finalize(void) { printf("barrier_count=%d", *barrier_count); return PMPI_Finalize(); }"""
DIRECT_INIT = "int MPI_Init(int *argc, char ***argv) { return PMPI_Init(argc, argv); }"
CHAINED_INIT = """int MPI_Init(int *argc, char ***argv) {
    return ((int (*)(int *, char ***))dlsym(RTLD_NEXT, "MPI_Init"))(argc, argv);
}"""
DIRECT_FINALIZE = "int MPI_Finalize(void) { return PMPI_Finalize(); }"


def build_tools(build, first_source, second_source=COUNTER_SOURCE):
    return [
        build.compile_library(name, HEADER + source, cc=COMPILER)
        for name, source in (("libtimer.so", first_source), ("libcounter.so", second_source))
    ]


@pytest.mark.parametrize("first_source", [DIRECT_INIT, DIRECT_FINALIZE])
@pytest.mark.parametrize("is_preloaded", [False, True])
def test_first_tool_bypasses_the_second(build, first_source, is_preloaded):
    def run_and_audit(tools):
        env = {"LD_PRELOAD": ":".join(map(str, tools))} if is_preloaded else {}
        linked = () if is_preloaded else tools
        program = build.compile_program("app", MAIN_SOURCE, *linked, cc=COMPILER)
        report = audit_paths(program, env=env, **SKIP_OPTIONS)
        return run_single_task(f"env LD_PRELOAD={env.get('LD_PRELOAD', '')} {program}"), report

    tools = build_tools(build, first_source)
    result, report = run_and_audit(tools)
    assert "barrier_count" not in result.stdout
    assert (result.returncode != 0) == (first_source == DIRECT_INIT)
    assert list_problems(report) == ["warning pmpi-tools-conflict"]
    assert not any(
        "libtimer.so wraps or replaces symbols of libcounter" in f.message for f in report.findings
    )

    result, report = run_and_audit(tools[1:])
    assert result.stdout == "barrier_count=1"
    assert list_problems(report) == []


def test_first_tool_is_linked_statically(build):
    counter = build_tools(build, "")[1]
    program = build.compile_program(
        "app", HEADER + DIRECT_INIT + "\n" + MAIN_SOURCE, counter, cc=COMPILER
    )
    assert run_single_task(program).returncode != 0
    assert "warning pmpi-tools-conflict" in list_findings(audit_paths(program, **SKIP_OPTIONS))


def test_chained_tools_are_not_reported(build):
    tools = build_tools(build, CHAINED_INIT)
    program = build.compile_program("app", MAIN_SOURCE, *tools, cc=COMPILER)
    assert run_single_task(program).stdout == "barrier_count=1"
    assert list_problems(audit_paths(program, **SKIP_OPTIONS)) == []


def test_second_tool_with_no_bound_wrapper_is_not_reported(build):
    tools = build_tools(build, COUNTER_SOURCE, DIRECT_INIT)
    program = build.compile_program("app", MAIN_SOURCE, *tools, cc=COMPILER)
    assert run_single_task(program).stdout == "barrier_count=1"
    assert "warning pmpi-tools-conflict" not in list_findings(audit_paths(program, **SKIP_OPTIONS))
