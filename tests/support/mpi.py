"""Programs for the real MPIs, and stubs for the Slurm releases that cannot be installed."""

from tests.support.components import REPOSITORY, require_package_file, require_stack

LIB = "/usr/lib/x86_64-linux-gnu"
HELLO = (REPOSITORY / "samples/hello-mpi.c").read_text()
DEBIAN = {"debian-openmpi": "mpicc.openmpi", "debian-mpich": "mpicc.mpich"}
# Intel's run-time package has no headers, but shares MPICH's ABI.
MPICH_HEADERS = "/usr/include/x86_64-linux-gnu/mpich"
RUN_AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1}
MINIMAL_CONF = "ClusterName=Test\nSlurmctldHost=localhost\n"
CALLS_SLURM = "void slurm_init(char *); int main(void) { slurm_init(0); }"


def build_hello(build, mpi, *flags, name=None):
    """`mpi` is a key of DEBIAN or the name of a stack."""
    if mpi in DEBIAN:
        return build.compile_program(name or mpi, HELLO, *flags, cc=DEBIAN[mpi])
    prefix = require_stack(mpi)
    headers = (
        require_package_file(MPICH_HEADERS, "libmpich-dev") if mpi == "impi" else prefix / "include"
    )
    library = prefix / "lib/libmpi.so"
    return build.compile_program(
        name or mpi, HELLO, f"-I{headers}", library, "-Wl,--allow-shlib-undefined", *flags
    )


def get_libslurm():
    return require_package_file(f"{LIB}/libslurm.so.38", "libslurm-dev")


def write_slurm_conf(build, *lines, name="slurm.conf"):
    """An environment that names a small configuration."""
    return {
        "SLURM_CONF": build.write_file(name, MINIMAL_CONF + "".join(f"{line}\n" for line in lines))
    }


def build_old_libslurm(build, number, version, *, directory="old", extra=""):
    source = f"""const char slurm_version[] = "{version}"; {extra}
        void slurm_init(char *path) {{}} void slurm_hostlist_create(void) {{}}"""
    return build.compile_library(f"{directory}/lib/libslurm.so.{number}", source)


def build_slurm_plugin(build, name, kind, version, extra=""):
    number = "".join(f"{int(part):02x}" for part in version.split("."))
    source = f"""const char plugin_name[] = "test", plugin_type[] = "{kind}";
        const unsigned plugin_version = 0x{number}; {extra}"""
    return build.compile_library(name, source)


def get_single_finding(report, rule):
    (finding,) = [finding for finding in report.findings if finding.rule == rule]
    return finding


def get_basenames(paths):
    return [path.rpartition("/")[2] for path in paths]
