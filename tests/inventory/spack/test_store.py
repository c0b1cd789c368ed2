import json
import shutil

import pytest

from linkaudit.errors import UsageError
from linkaudit.inventory.spack.package import read_package
from linkaudit.inventory.spack.store import Store
from linkaudit.inventory.spack.units import create_units
from linkaudit.loader.environment import Environment
from linkaudit.loader.root import Root
from tests.support.build import list_problems, run_cli
from tests.support.modules import get_unit_statuses
from tests.support.spack import SpackStore


@pytest.fixture
def store(build):
    store = SpackStore(build)
    store.slurm = store.add("slurm", "22-05-8-1", external="/usr")
    store.zlib = store.add("zlib", "1.3.1")
    store.app = store.add("app", needs=[store.zlib])
    store.compile_program(store.app, store.compile_library(store.zlib, "libmyz.so.1"))
    return store


def test_findings_are_named_by_spec_and_hash(store):
    passing = run_cli("spack", "--store", store.dir)
    assert (passing.returncode, passing.stdout) == (
        0,
        "RECAP  ok=2  warning=0  failed=0  skipped=0\n",
    )
    (store.zlib.prefix / "lib/libmyz.so.1").unlink()
    result = run_cli("spack", f"/{store.app.hash}", "--store", store.dir, "-f", "json")
    (finding,) = json.loads(result.stdout)["findings"]
    assert (result.returncode, finding["packages"]) == (1, [store.app.label])


def test_externals_and_what_is_not_installed_are_not_walked(store):
    for name, change in {
        "gone": {"installed": False},
        "nowhere": {"path": "None"},
        "null": {"path": None},
        "old": {"deprecated_for": store.zlib.hash},
    }.items():
        store.records[store.add(name).hash] |= change
    store.save()
    assert set(get_unit_statuses(store.audit())) == {store.app.label, store.zlib.label}
    with pytest.raises(UsageError, match="slurm is an external"):
        store.audit("slurm")


def test_a_tree_without_a_database_and_a_single_prefix(store):
    expected = store.audit()
    shutil.rmtree(store.database.parent)
    assert store.audit() == expected
    assert set(get_unit_statuses(store.audit(stores=store.app.prefix))) == {store.app.label}
    with pytest.raises(UsageError, match="not a Spack store"):
        store.audit(stores=store.app.prefix / "bin")


@pytest.mark.parametrize("text", ["", '{"database": ', "[]", '{"database": {"installs": 3}}'])
def test_a_damaged_database_is_named_and_the_prefixes_are_still_audited(store, text):
    store.database.write_text(text)
    report = store.audit()
    assert [failure.path for failure in report.failures] == [str(store.database)]
    assert len(get_unit_statuses(report)) == 2


def test_a_damaged_record_or_spec_loses_no_other(store):
    store.records["x" * 32] = {"spec": {"name": "x", "version": None}}
    store.save()
    (store.zlib.prefix / ".spack/spec.json").write_text("{")
    report = store.audit()
    assert [failure.cause[:20] for failure in report.failures] == [
        "record xxxxxxxxxxxxx",
        "cannot read the spec",
    ]
    assert len(get_unit_statuses(report)) == 2


def test_a_checkout_leads_to_its_padded_tree_and_upstreams(build, store):
    local = SpackStore(build, "checkout/tree/__spack_path_placeholder__/__spack_pa")
    local_package = local.add("mine", needs=[store.zlib])
    local.compile_program(local_package, store.zlib.prefix / "lib/libmyz.so.1")
    build.write_file(
        "checkout/etc/spack/config.yaml", "config:\n install_tree:\n  root: $spack/tree\n"
    )
    upstreams = f"upstreams:\n  site:\n    install_tree: {store.dir}\n"
    build.write_file("checkout/etc/spack/upstreams.yaml", upstreams)

    def list_audited_packages(*arguments):
        env = {"SPACK_ROOT": build.dir / "checkout", "SPACK_DISABLE_LOCAL_CONFIG": "1"}
        document = json.loads(run_cli("spack", *arguments, "-f", "json", env=env).stdout)
        assert document["findings"] == []
        return {target["package"] for target in document["targets"]}

    assert list_audited_packages() == {local_package.label}
    assert list_audited_packages("mine", "--dependencies") == {
        local_package.label,
        store.zlib.label,
    }
    assert list_audited_packages("app") == {store.app.label}


def test_shards_divide_the_packages(store):
    parts = [get_unit_statuses(store.audit(shard=(index, 3))) for index in (1, 2, 3)]
    assert sorted(name for part in parts for name in part) == sorted(
        get_unit_statuses(store.audit())
    )


def test_a_package_without_programs_is_ok(store):
    headers = store.add("eigen")
    report = store.audit("eigen")
    assert (get_unit_statuses(report), list_problems(report)) == ({headers.label: "ok"}, [])


def test_units_carry_the_processor(store):
    for target in ("zen3", {"name": "icelake"}):
        store.add("tuned", arch={"target": target})
    units = create_units(
        Store(Root(), [str(store.dir)], []), ["tuned"], False, (1, 1), Environment({})
    )
    assert {unit.facts["target"] for unit in units} == {"zen3", "icelake"}


def test_older_formats():
    edges = {
        "zlib": {"hash": "z", "type": ["build", "link"]},
        "m4": {"hash": "m", "type": ["build"]},
    }
    first = read_package({"app": {"version": "1", "hash": "a", "dependencies": edges}})
    listed = [{"name": name, **edge} for name, edge in edges.items()]
    third = read_package({"name": "app", "version": "1", "hash": "a", "dependencies": listed})
    assert first == third
    assert (first.name, first.runtime_dependencies, first.build_dependencies) == (
        "app",
        ("z",),
        ("m",),
    )


def generate_mutations(value):
    """The value with one part, at any depth, replaced by something of another type."""
    yield from (None, 7, "/\0", [[]], {"name": {}})
    if isinstance(value, dict):
        for key, child in value.items():
            yield from (value | {key: other} for other in generate_mutations(child))
    elif isinstance(value, list) and value:
        yield from ([other, *value[1:]] for other in generate_mutations(value[0]))


def test_malformed_records_do_not_crash(store):
    for record in generate_mutations(store.records[store.app.hash]):
        store.records[store.app.hash] = record
        store.save()
        report = store.audit(tags="spack")
        assert get_unit_statuses(report)[store.zlib.label] == "ok"
        assert not [failure for failure in report.failures if "a fault in" in failure.cause]
