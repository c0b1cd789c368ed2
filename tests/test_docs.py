"""The manual's commands and examples run, and its links and generated page are right."""

import re
import shutil
import sys
from pathlib import Path

import pytest

import linkaudit
from tests.support.build import Build, run_cli, run_command
from tests.support.components import REPOSITORY, require_package_file, require_tool
from tests.support.containers import build_squashfs, create_image_tree, wrap_in_sif
from tests.support.modules import ModuleTree, create_package

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
CHANGELOG = REPOSITORY / "CHANGELOG.md"
BLOCK = r"^```(\w*)\n(.*?)^```$"
# These audit the packages in /apps without their modules, or merge such an audit, and exit with 1.
FAILING_COMMANDS = {
    "linkaudit --profile post-build /apps",
    "linkaudit .",
    "linkaudit /apps -o audit.json -o audit.html -o audit.sarif -o junit=results/linkaudit",
    "linkaudit /apps --exclude '*/share/doc' -j 8",
    "linkaudit -r site-rules /apps",
    "linkaudit report shard-*.json -o audit.html",
    'linkaudit report ~/audits/"$job"/shard-*.json',
}


def list_code_blocks(page, language):
    matches = re.findall(BLOCK, page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for kind, text in matches if kind == language]


def list_commands():
    for page in PAGES:
        lines = re.findall(r"^    (linkaudit .*)", page.read_text(), re.MULTILINE)
        lines += "".join(
            text for kind in ("", "sh", "console") for text in list_code_blocks(page, kind)
        ).split("\n")
        if page.name == "README.md":
            lines += re.findall(r"\| `(linkaudit .*)` \|", page.read_text())
        for line in lines:
            if re.match(r"(\$ )?(echo .* \| )?linkaudit ", line) and page.name != "rules.md":
                yield line.removeprefix("$ ").partition("  ")[0]


@pytest.fixture(scope="module")
def example_tree(tmp_path_factory):
    """A directory that holds what the examples name, and an environment with its modules."""
    build = Build(tmp_path_factory.mktemp("world").resolve())
    root, modules = build.dir, ModuleTree(build.dir)
    modules.add("gcc/12", opens="gcc")
    modules.add("openmpi/4.1", prefix=create_package(build, "openmpi"))
    modules.add("hdf5/1.14", prefix=create_package(build, "hdf5"), level="gcc")
    for name in ("app", "dakota", "python"):
        build.compile_program(name, "int main(void) {}")
    for name in ("plugins/base.so", "plugins/solver.so"):
        build.compile_library(name, "")
    build.write_file(
        "slurm-1234.out", "./app: symbol lookup error: ./app: undefined symbol: solve_\n"
    )
    build.write_file("job.sh", "#!/bin/bash\n#SBATCH -n 1\nmodule load openmpi\nsrun ./app\n")
    build.write_file("wrapper", '#!/bin/sh\nexec "$(dirname "$0")/app" "$@"\n')
    build.write_file("run.py", "import math\n")
    build.write_file("build/Makefile", "")
    image_tree = create_image_tree(root / "image")
    for name in ("image/usr/bin/solver", "stage/opt/app/bin/solver"):
        build.compile_program(name, "int main(void) {}")
    (root / "app.sif").write_bytes(wrap_in_sif(build_squashfs(image_tree).read_bytes()))
    for text in list_code_blocks(REPOSITORY / "docs/writing-rules.md", "yaml"):
        build.write_file(re.match(r"# (site-rules/\S+)", text)[1], text)
    for name in ("today", "last-week", "a", "b"):
        run_cli(root / "app", "-o", root / f"{name}.json")
    for n in (1, 2):
        run_cli(root / "apps", "--shard", f"{n}/2", "-o", root / f"shard-{n}.json")
    (root / "results").mkdir()
    return root, modules.env | {
        "PATH": f"{root}:{Path(sys.executable).parent}:/usr/bin:/bin",
        "HOME": root,
    }


def substitute_paths(text, root):
    relative_paths = {
        "/apps/modules/all": "modules/Core",
        "/apps": "apps",
        "PREFIX": "apps",
        "STAGE": "build",
    }
    for name, relative_path in relative_paths.items():
        text = text.replace(name, f"{root}/{relative_path}")
    return re.sub(r"/images/\w+", "/", text.replace('~/audits/"$job"/', ""))


@pytest.mark.parametrize("command", dict.fromkeys(list_commands()))
def test_a_documented_command(example_tree, command):
    root, env = example_tree
    if "| dot" in command:
        require_tool("dot")
    result = run_command(
        "bash", "-o", "pipefail", "-c", substitute_paths(command, root), cwd=root, env=env
    )
    (root / ".linkaudit-ignore").unlink(missing_ok=True)
    assert result.returncode == int(command in FAILING_COMMANDS), result.stdout + result.stderr
    assert result.stdout or ">" in command


def test_the_python_example(example_tree):
    root, env = example_tree
    (code,) = list_code_blocks(REPOSITORY / "docs/api.md", "python")
    result = run_command(sys.executable, "-c", substitute_paths(code, root), cwd=root, env=env)
    assert result.returncode == 0, result.stderr
    assert "{'ok': 1, 'warning': 0, 'failed': 0, 'skipped': 0} 0" in result.stdout
    assert "libc.so.6" in result.stdout


def test_the_example_rule_finds_its_library(example_tree, build):
    rules, source = example_tree[0] / "site-rules", "int main(void) {}"
    app = build.compile_program("app", source, build.compile_library("libssl.so.1.1", ""))
    assert "error[retired-openssl]: libssl.so.1.1 is retired" in run_cli(app, "-r", rules).stdout
    build.compile_program("app", source, build.compile_library("libssl.so.3", ""))
    assert run_cli(app, "-r", rules).returncode == 0


def test_the_readme_shows_a_real_finding(tmp_path):
    require_package_file("/usr/lib/x86_64-linux-gnu/libslurm.so", "libslurm-dev")
    sample = shutil.copytree(REPOSITORY / "samples/dakota", tmp_path.resolve() / "samples/dakota")
    run_command(require_tool("make"), "-C", sample, "OUT=.")
    printed = run_cli("./dakota", cwd=sample).stdout.replace(f"{tmp_path.resolve()}/", "")
    (shown,) = list_code_blocks(REPOSITORY / "README.md", "console")
    version = r"libslurm\.so\.\d+"
    assert set(re.sub(version, "", shown).splitlines()[1:]) <= set(
        re.sub(version, "", printed).splitlines()
    )


def test_the_example_message_is_recognised(example_tree, build):
    log = build.write_file("job.out", "checkout of solver failed\n")
    result = run_cli("explain", log, "-r", example_tree[0] / "site-rules")
    assert "the licence server refused" in result.stdout


def test_the_manual_is_short():
    pages = [page for page in PAGES if page.name != "rules.md"]  # that page is generated
    assert len(pages) <= 21
    assert sum(len(page.read_text().split()) for page in pages) <= 22_000


def test_the_rule_reference_is_current():
    generated = run_command(sys.executable, REPOSITORY / "tools/rule_reference.py").stdout
    assert generated == (REPOSITORY / "docs/rules.md").read_text(), "run `make docs`"


def test_the_changelog_has_a_section_for_this_version():
    assert f"\n## {linkaudit.__version__} (" in CHANGELOG.read_text()


@pytest.mark.parametrize("page", [*PAGES, CHANGELOG], ids=lambda page: page.name)
def test_link_targets_exist(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        headings = re.findall(
            r"^#+ (.*)", (page.parent / name if name else page).read_text(), re.MULTILINE
        )
        anchors = [
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
        ]
        assert not anchor or anchor in anchors, (name, anchor)
    assert page.parent == REPOSITORY or f"(docs/{page.name})" in PAGES[0].read_text()
