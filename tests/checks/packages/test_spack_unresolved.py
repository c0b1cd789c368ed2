import pytest

from tests.support.build import list_findings
from tests.support.spack import SpackStore

EXPECTED_MISSING, MISSING = ["info spack-unresolved-library"], ["error missing-library"]
OLD, NEW = "builtin/packages/my-tool", "spack_repo/builtin/packages/my_tool"


@pytest.mark.parametrize(
    ("recipe_directory", "line", "expected"),
    [
        (OLD, 'unresolved_libraries = ["libdriver.so*"]', EXPECTED_MISSING),
        (NEW, 'unresolved_libraries: list = ["*"]', EXPECTED_MISSING),
        (NEW, 'unresolved_libraries = ["libother.so"]', MISSING),
        (NEW, 'unresolved_libraries = [compute("*")]', MISSING),
        (NEW, 'unresolved_libraries = ["*"', MISSING),
        ("builtin/packages/other", 'unresolved_libraries = ["*"]', MISSING),
    ],
)
def test_unresolved_libraries_of_the_recipe_are_info(build, recipe_directory, line, expected):
    store = SpackStore(build)
    spec = store.add("my-tool")
    store.compile_program(
        spec, build.compile_library("vendor/libdriver.so.1", "int f(){}"), rpath=False
    )
    recipe = f"raise SystemExit\nclass MyTool(Package):\n    {line}\n"
    build.write_file(spec.prefix / ".spack/repos" / recipe_directory / "package.py", recipe)
    assert list_findings(store.audit()) == expected
    assert list_findings(store.audit(skip_list="spack-unresolved-library")) == MISSING
