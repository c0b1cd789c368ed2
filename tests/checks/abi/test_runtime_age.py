import pytest

from tests.support.build import audit_paths, list_findings, list_problems, run_command
from tests.support.components import require_debian_12, require_stack, require_tool

# A semicolon is not a separator here. libgfortran 12 silently treats it as one.
READ = """
character(9) :: line = '1;2'
read(line, *, iostat=status) x
if (status == 0) stop 1
end
""".replace("status", "istat")
THROW = "int main() { try { throw 1; } catch (int) {} }"


def get_conda_compiler(name):
    return str(require_stack("r") / f"bin/x86_64-conda-linux-gnu-{name}")


@pytest.fixture
def old(build):
    """The system's run-times, which are older than conda-forge's compilers, first on the path."""
    require_debian_12("GCC")
    for name in ("libgfortran.so.5", "libstdc++.so.6"):
        path = run_command("gcc", f"-print-file-name={name}").stdout.strip()
        (build.dir / name).symlink_to(path)
    return {"LD_LIBRARY_PATH": build.dir}


def test_new_fortran_code_on_an_old_libgfortran(build, old):
    app = build.compile_program(
        "app", READ, "-Wl,--enable-new-dtags", lang="f95", cc=get_conda_compiler("gfortran")
    )
    assert run_command(app, env=old).returncode == 1
    report = audit_paths(app, env=old)
    assert list_problems(report) == ["warning fortran-runtime-old"]
    assert dict(report.findings[0].details)["new enough"].startswith(str(require_stack("r")))

    assert run_command(app).returncode == 0
    assert list_problems(audit_paths(app)) == []


def test_new_cxx_code_that_needs_no_new_version(build, old):
    app = build.compile_program(
        "app", THROW, "-Wl,--enable-new-dtags", lang="c++", cc=get_conda_compiler("g++")
    )
    assert list_problems(audit_paths(app, env=old)) == ["warning cxx-runtime-old"]
    assert list_problems(audit_paths(app)) == []


def test_a_missing_version_is_left_to_its_own_rule(build, old):
    source = "#include <iostream>\nint main() { std::cout << 1; }"
    app = build.compile_program(
        "app", source, "-Wl,--enable-new-dtags", lang="c++", cc=get_conda_compiler("g++")
    )
    assert "GLIBCXX" in run_command(app, env=old).stderr
    assert [line for line in list_findings(audit_paths(app, env=old)) if "runtime" in line] == []


@pytest.mark.parametrize(
    ("ident", "expected"),
    [
        ("GCC: (GNU) 99.1.0", ["warning cxx-runtime-old"]),
        ("GCC: (GNU) 99.2.1 20990101 (Red Hat 99.2.1-7)", []),
        ("GCC: (GNU) 4.8.5", []),
        ("clang version 99.0.0", []),
    ],
)
def test_the_newest_gcc_in_the_comment_decides(build, ident, expected):
    app = build.compile_program("app", f'#ident "{ident}"\n{THROW}', lang="c++")
    assert list_findings(audit_paths(app)) == expected


@pytest.mark.parametrize(
    ("gcc", "newest"), [(9, 9), (10, 10), (12, 12), (13, 13), (14, 13), (15, 15)]
)
def test_a_compiler_s_own_libgfortran_is_new_enough(build, gcc, newest):
    """`newest` is the last symbol version in conda-forge's build of that release."""
    script = f"GFORTRAN_{newest} {{ *; }};"
    runtime = build.compile_library("libgfortran.so.5", "int f;", versions=script)
    for release, expected in ((gcc, []), (gcc + 2, ["warning fortran-runtime-old"])):
        source = rf'asm(".ident \"GCC: (GNU) {release}.1.0\""); int main() {{}}'
        app = build.compile_program("app", source, runtime, "-fno-ident", "-nostartfiles")
        assert list_findings(audit_paths(app)) == expected


def test_an_old_run_time_on_an_rpath_is_not_fixed_by_ld_library_path(build, old):
    build_arguments = {"lang": "f95", "cc": get_conda_compiler("gfortran")}
    app = build.compile_program("app", READ, **build_arguments)
    new_directory = require_stack("r") / "lib"
    rpath = f"{build.dir}:{new_directory}"
    run_command(require_tool("patchelf"), "--force-rpath", "--set-rpath", rpath, app)
    assert run_command(app, env={"LD_LIBRARY_PATH": new_directory}).returncode == 1
    (fix,) = [f.fix for f in audit_paths(app).findings if f.rule == "fortran-runtime-old"]
    assert "LD_LIBRARY_PATH" not in fix
    env = {"LD_PRELOAD": fix.partition("LD_PRELOAD=")[2].partition(",")[0]}
    assert (run_command(app, env=env).returncode, list_problems(audit_paths(app, env=env))) == (
        0,
        [],
    )
