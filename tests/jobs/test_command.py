"""`job`, `explain --script` and named scripts, from the command line."""

import json
import os
import re
import shutil
import sys

import jsonschema
import pytest

from tests.jobs.cluster import SOLVER, list_errors, list_skip_reasons
from tests.support.build import run_cli, run_command
from tests.support.components import REPOSITORY, require_tool
from tests.support.containers import build_sif, create_image_tree, get_apptainer_path
from tests.support.modules import ModuleTree
from tests.support.mpi import build_hello

WRAPPER = """#!/usr/bin/env bash
top=$(dirname "$(readlink -f "$0")")/..
export LD_LIBRARY_PATH=$top/apps/{version}/lib
exec "$top/solver" "$@"
"""


def get_statuses(result):
    """By file name and line number."""
    return {
        (row["path"].rpartition("/")[2], row.get("line", "").rpartition(":")[2]): row["status"]
        for row in json.loads(result.stdout)["targets"]
    }


def test_the_sample_ticket(tmp_path):
    ticket = shutil.copytree(REPOSITORY / "samples/ticket", tmp_path.resolve() / "ticket")
    assert run_command(require_tool("make"), cwd=ticket).returncode == 0
    options = {"cwd": ticket, "env": ModuleTree(tmp_path).env}
    command = ("explain", "slurm-1234.out", "--script", "job.sh")
    result = run_cli(*command, **options)
    assert result.returncode == 1
    assert re.search(r"present +missing-symbol", result.stdout)
    assert f"{ticket}/job.sh:10" in result.stdout
    assert "in job.sh, change line 8 to `module load solve/2`" in result.stdout
    assert re.search(r"ruled out +missing-version, needs-host", result.stdout)
    script = ticket / "job.sh"
    script.write_text(script.read_text().replace("solve/1", "solve/2"))
    assert re.search(r"ruled out +missing-symbol", run_cli(*command, **options).stdout)
    assert run_cli("job", "job.sh", **options).stdout.startswith("RECAP  ok=1  warning=0  failed=0")


def test_explain_rules_nothing_out_beside_an_unresolved_line(cluster):
    cluster.write_script("job.sh", "module load solve/2\n./solver\nsrun $(cat name)")
    log = "app: error while loading shared libraries: libsolve.so: cannot open shared object file"
    result = run_cli("explain", "-", "--script", "job.sh", stdin=log, env=cluster.env)
    assert re.search(r"not checked +missing-library.*\n +since +line 4: ", result.stdout)
    assert re.search(r"possible +needs-library-path", result.stdout)
    assert "-t missing-library" not in result.stdout
    assert "ruled out" not in result.stdout


def test_explain_does_not_rule_out_the_launcher_of_a_failed_launch(cluster):
    build_hello(cluster, "debian-mpich", name="hello")
    cluster.write_script("job.sh", "mpirun.openmpi -n 2 ./hello")
    command = ("explain", "-", "--script", "job.sh", "-f", "json")
    (message,) = json.loads(run_cli(*command, stdin="rank 0 of 1").stdout)["messages"]
    statuses = {cause["rule"]: cause["status"] for cause in message["causes"]}
    assert (statuses["mpi-launch"], statuses["mpi-launcher-foreign"]) == ("present", "not-checked")


def test_a_merged_fix_has_whole_linker_options(cluster):
    flag = "-Wl,--disable-new-dtags,-rpath,/nonexistent"
    cluster.compile_program("other", SOLVER, cluster.library, flag, rpath=False)
    cluster.library.unlink()
    fix = run_cli("solver", "other").stdout
    assert "relink solver with -Wl,-rpath,DIR" in fix
    assert "relink other with -Wl,--disable-new-dtags,-rpath,DIR" in fix


def test_explain_confirms_a_failed_load(cluster):
    cluster.write_script("job.sh", "module load solve/3")
    log = cluster.modules.run("solve/3", "true").stderr
    result = run_cli("explain", "-", "--script", "job.sh", stdin=log, env=cluster.env)
    assert re.search(r"present +module-load-failed", result.stdout)


def test_the_document_cites_lines_and_opens_again(cluster):
    script = cluster.write_script("job.sh", "./solver\n$(cat name)")
    result = run_cli("job", script, "-o", "job.json", "-o", "job.html", "-o", "job.sarif")
    document = json.loads((cluster.dir / "job.json").read_text())
    jsonschema.validate(document, json.loads(run_cli("schema").stdout))
    assert document["findings"][0]["lines"] == [f"{script}:2"]
    assert (result.returncode, run_cli("report", "job.json").stdout) == (1, result.stdout)


@pytest.mark.parametrize(("version", "expected_status"), [(1, "failed"), (2, "ok")])
def test_a_wrapper_on_path_has_its_programs_status(cluster, version, expected_status):
    wrapper = cluster.write_script("bin/solve", WRAPPER.format(version=version))
    assert (run_command(wrapper).returncode == 0) == (expected_status == "ok")
    result = run_cli("solve", "-f", "json", env={"PATH": f"{wrapper.parent}:/usr/bin"})
    assert get_statuses(result) == dict.fromkeys([("solve", ""), ("solver", "4")], expected_status)


def test_an_existing_file_wins_over_a_command(cluster):
    cluster.solver.rename("ls")
    assert (run_cli("ls").returncode, run_cli("cat").returncode) == (1, 0)


@pytest.mark.parametrize(
    "text",
    ['#!/bin/sh\nexec "$@"\n', "#!/bin/bash\nmodule load solve/2\n./solver\n", "#!/usr/bin/perl\n"],
)
def test_a_wrapper_that_is_not_followed_is_not_ok(cluster, text):
    result = run_cli(cluster.write_script("wrapper", text), "-f", "json", env=cluster.env)
    assert get_statuses(result)["wrapper", ""] == "skipped"


def test_a_python_script_is_a_target(cluster):
    cluster.add_virtual_environment("venv")
    cluster.write_script("entry", f"#!{cluster.dir}/venv/bin/python\nimport fastsolve\n")
    result = run_cli("run.py", "entry", "-f", "json", env={"PATH": cluster.dir / "venv/bin"})
    statuses = get_statuses(result)
    assert (statuses["run.py", ""], statuses["entry", ""]) == ("failed", "failed")


def test_an_extensions_load_chain_omits_earlier_imports(cluster):
    cluster.add_virtual_environment("venv")
    (packages,) = cluster.dir.glob("venv/lib/python*/site-packages")
    cluster.compile_library(packages / "first.so", "void *PyInit_first(void) { return 0; }")
    script = cluster.write_script("job.sh", "venv/bin/python -c 'import first, fastsolve'")
    finding = cluster.audit_job(script).findings[0]
    assert [os.path.basename(path) for path in finding.chain[1:]] == ["fastsolve.so"]


def test_a_walk_ignores_scripts(cluster):
    cluster.write_script("apps/2/bin/solve", WRAPPER.format(version=1))
    assert get_statuses(run_cli("apps/2", "-f", "json")) == {("libsolve.so", ""): "ok"}


@pytest.mark.parametrize("command", ["job", "check"])
@pytest.mark.parametrize(
    ("contents", "expected_cause"),
    [
        (b"#!/bin/bash\r\n#SBATCH -n 1\r\n./solver\r\n", "has CRLF line endings"),
        (b"#!/bin/bash\n#SBATCH -n 1\n./solver\r\n", "has CRLF line endings"),
        (b"#!/bin/bash\n. ./job.sh\n", "sources itself"),
        (b"#!/bin/bash\n" + b"echo 1234\n" * (1 << 20), "exceeds the limit of 1 MiB"),
        (b"#!/bin/bash\n#SBATCH -n 1\nif true; then\n", "line 3: syntax error: missing `fi`"),
        (b'#!/bin/bash\n#SBATCH -n 1\n#SBATCH -J "a\n', "line 3: invalid directive"),
        (b"#!/absent/python\n", "bad interpreter: /absent/python does not exist"),
    ],
    ids=["crlf", "one-crlf", "self", "large", "syntax", "directive", "interpreter"],
)
def test_an_invalid_script_gets_one_clear_line(build, command, contents, expected_cause):
    (build.dir / "job.sh").write_bytes(contents)
    result = run_cli(command, "job.sh", cwd=build.dir)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert line.startswith(f"linkaudit: {build.dir}/job.sh: ")
    assert expected_cause in line
    assert line.count("job.sh") == 1


def test_a_container_line_is_audited_in_its_image(cluster):
    create_image_tree(cluster.dir / "image")
    cluster.compile_program("image/usr/bin/inner", SOLVER, cluster.library, rpath=False)
    lines = [
        "module load solve/2",
        "srun apptainer exec image inner",
        "singularity -s exec -B apps/2/lib:/opt --env LD_LIBRARY_PATH=/opt image sh -c inner",
        "apptainer exec absent.sif inner",
    ]
    report = cluster.audit_job(cluster.write_script("job.sh", "\n".join(lines)))
    assert (list_errors(report), report.recap["ok"]) == ([("missing-library", [3])], 1)
    (reason,) = list_skip_reasons(report)
    assert re.match(r"line 5: .*absent\.sif", reason)


def test_container_lines_agree_with_apptainer(cluster):
    image = create_image_tree(cluster.dir / "image")
    cluster.compile_program("image/usr/bin/inner", SOLVER, cluster.library, rpath=False)
    build_sif(image, "export LD_LIBRARY_PATH=/opt")
    variables = {"PATH": get_apptainer_path()}
    for version, expected_errors in ((1, [("missing-symbol", [3])]), (2, [])):
        bind = f"export APPTAINER_BIND=$PWD/apps/{version}/lib:/opt"
        script = cluster.write_script(
            "job.sh", f"{bind}\napptainer exec --no-privs image.sif inner"
        )
        done = run_command(
            require_tool("unshare"), "-n", script, env=variables | {"HOME": cluster.dir}
        )
        assert ("undefined symbol" in done.stderr, done.returncode != 0) == (version == 1,) * 2
        report = cluster.audit_job(script, env=variables)
        assert (list_errors(report), report.skipped) == (expected_errors, [])


@pytest.mark.parametrize("command", ["job", "check"])
def test_nothing_audited_is_executed(cluster, command):
    """The script's PATH, libraries and variables must not reach the module tool either."""
    marker, trace = cluster.dir / "marker", cluster.dir / "trace"
    source = f'__attribute__((constructor)) void mark(void) {{ creat("{marker}", 0600); }}'
    for name in ("libm.so.6", "libtinfo.so.6", "libpreload.so"):
        cluster.compile_library(f"own/{name}", source)
    for name in ("uname", "tclsh", "lua", "lmod", "sh", "basename", "tool"):
        cluster.write_script(f"own/{name}", f": > {marker}")
    text = f"""export PATH=$PWD/own:$PATH LD_LIBRARY_PATH=$PWD/own LD_PRELOAD=$PWD/own/libpreload.so
        export BASH_ENV=$PWD/own/tool LMOD_CMD=$PWD/own/lmod LUA_INIT='io.open("{marker}", "w")'
        value=$(tool); tool; . tool; touch {marker}
        module load solve/2; module save mine
        srun ./solver"""
    script = cluster.write_script("job.sh", text)
    tracer = (require_tool("strace"), "-f", "-qq", "-e", "trace=execve,execveat", "-o", trace)
    result = run_command(
        *tracer, sys.executable, "-m", "linkaudit", command, script, env=cluster.env
    )
    assert ("line 5: only `linkaudit job`" in result.stdout) == (command == "check")
    assert "line 5: `module" not in result.stdout
    programs = re.findall(r'execve\("([^"]*)"', trace.read_text())
    assert not marker.exists()
    assert not (cluster.dir / ".config").exists()
    assert not [path for path in programs if str(cluster.dir) in path or "srun" in path]
    assert programs[1:2] == (["/bin/bash"] if command == "job" else [])


@pytest.mark.parametrize("value", ["'abc'", "None"])
def test_a_subscript_of_a_constant_under_try_is_traced(build, value):
    script = build.write_file(
        "run.py", f"try:\n    first = {value}[0]\nexcept Exception:\n    pass\n"
    )
    result = run_cli(script, env={"PATH": os.path.dirname(sys.executable)})
    assert (result.returncode, result.stderr) == (0, "")
