import pytest

from linkaudit.errors import UsageError
from tests.support.modules import get_unit_statuses
from tests.support.spack import SpackStore


@pytest.fixture
def store(build):
    store = SpackStore(build)
    store.mpi, gcc = store.add("openmpi", "4.1.6"), store.add("gcc", "13.2.0", external="/usr")
    store.add("hdf5", "1.14.3", [store.mpi], [gcc], parameters={"mpi": True, "api": "v18"})
    old = {"name": "gcc", "version": "9.4.0"}
    store.add("hdf5", "1.8.23", parameters={"mpi": False}, compiler=old)
    store.add(
        "hdf5", "1.140", tools=[store.add("llvm", "19", external="/usr")], arch={"target": "zen3"}
    )
    store.add("py-h5py", "develop")
    return store


@pytest.mark.parametrize(
    ("spec", "versions"),
    [
        ("hdf5", "1.14.3 1.140 1.8.23"),
        ("hdf5@1.14", "1.14.3"),
        ("hdf5 @=1.14.3", "1.14.3"),
        ("hdf5@1.8:1.14", "1.14.3 1.8.23"),
        ("hdf5@:1.8,1.100:", "1.140 1.8.23"),
        ("hdf5+mpi", "1.14.3"),
        ("hdf5 ~mpi", "1.8.23"),
        ("hdf5 api=v18", "1.14.3"),
        ("hdf5%gcc@9~mpi", "1.8.23"),
        ("%gcc@13", "1.14.3"),
        ("^openmpi@4", "1.14.3"),
        ("^mpi", "1.14.3"),
        ("mpi", "4.1.6"),
        ("hdf5 ^mpi=openmpi@4", "1.14.3"),
        ("^[virtuals=mpi] openmpi", "1.14.3"),
        ("%c=gcc", "1.14.3 1.8.23"),
        ("%c,cxx=gcc@13", "1.14.3"),
        ("%clang", "1.140"),
        ("%openmpi", "1.14.3"),
        ("target=x86_64_v3:", "1.140"),
        ("hdf5 target=:x86_64_v3", "1.14.3 1.8.23"),
        ("builtin.hdf5 arch=linux-debian12-x86_64:", "1.14.3 1.8.23"),
        ("hdf5 -mpi", "1.8.23"),
        ("hdf5 api='v18'", "1.14.3"),
        ("hdf5 ^/HASH", "1.14.3"),
        ("py-*@99:", "develop"),
        ("openmpi target=x86_64 hdf5@1.8", "1.8.23 4.1.6"),
        ("/HASH py-h5py", "4.1.6 develop"),
        ("openmpi@4/HASH", "4.1.6"),
    ],
)
def test_specs(store, spec, versions):
    report = store.audit(*spec.replace("HASH", store.mpi.hash[:5]).split())
    actual = sorted(
        label.partition("@")[2].partition("/")[0] for label in get_unit_statuses(report)
    )
    assert actual == versions.split()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("hfd5", "did you mean 'hdf5'"),
        ("hdf5@2", "no installed package matches hdf5@2; installed: hdf5@1.14.3/"),
        ("hdf5 %fortran=llvm", "no installed package matches"),
        ("hdf5 ^openmpi %gcc", "no installed package matches"),
        ("^mpi@3:", "does not record the version of a virtual package"),
        ("/0000", "no installed package matches /0000"),
        ("hdf5@", "invalid syntax at '@'"),
    ],
)
def test_a_spec_that_matches_nothing_is_refused(store, spec, message):
    with pytest.raises(UsageError, match=message):
        store.audit(spec)
