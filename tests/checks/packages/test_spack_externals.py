import pytest

from tests.support.build import list_findings
from tests.support.components import require_package_file
from tests.support.spack import SpackStore

CHANGED = ["warning spack-external-changed"]


@pytest.fixture
def store(build):
    require_package_file("/usr/lib/x86_64-linux-gnu/libslurm.so.38", "libslurm-dev")
    return SpackStore(build)


@pytest.mark.parametrize(
    ("recorded", "assume", "expected"),
    [
        ("22.05.8", (), []),
        ("22-05-2-1", (), []),
        ("21-08-8-2", (), CHANGED),
        ("22.05.8", "slurm=25.05", CHANGED),
        ("25.05.1", "slurm=25.05", []),
    ],
)
def test_the_recorded_release_is_compared_with_the_real_one(store, recorded, assume, expected):
    mpi = store.add("mpi", needs=[store.add("slurm", recorded, external="/usr")])
    app = store.add("app", needs=[mpi])
    store.compile_program(mpi, "-lslurm", source="int main(){}")
    report = store.audit(tags="spack", assume=assume)
    assert list_findings(report) == expected
    assert all(finding.units == [app.label, mpi.label] for finding in report.findings)


def test_an_external_in_its_own_prefix_is_compared_with_that_prefix(build, store):
    build.compile_library("slurm/lib64/libslurm.so.39", "int f;")
    store.add("mpi", needs=[store.add("slurm", "22.05.8", external=build.dir / "slurm")])
    (finding,) = store.audit().findings
    assert finding.message.endswith(f"as 22.05.8, but {build.dir}/slurm contains Slurm 23.02")


def test_a_libslurm_of_another_release_is_loaded(build, store):
    slurm = store.add("slurm", "22.05.8", external="/usr")
    old = build.compile_library("old/libslurm.so.36", "int f(void){return 0;}")
    store.compile_program(store.add("mpi", needs=[slurm]), old)
    (finding,) = store.audit(tags="spack").findings
    assert finding.message.endswith(f"from {old.parent}, but its spec declares {slurm.label}")


def test_an_external_that_is_gone(build, store):
    store.add("app", needs=[store.add("cuda", "12", external=build.dir / "cuda")])
    assert list_findings(store.audit()) == CHANGED
    (build.dir / "cuda").mkdir()
    assert list_findings(store.audit()) == []
