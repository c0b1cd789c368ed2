"""Settings that make the real loader depart from the model."""

from linkaudit.loader.hwcaps import SUBDIRECTORY_NAMES
from linkaudit.loader.process import Process

_DT_DEPAUDIT, _DT_AUDIT = 0x6FFFFEFB, 0x6FFFFEFC


def find_unmodelled_setting(process: Process) -> str:
    """The reason to count `process` as not checked; "" if there is none."""
    tags, variables = process.main.file.tags, process.environment.variables
    if process.main.file.is_program and (_DT_AUDIT in tags or _DT_DEPAUDIT in tags):
        return "the program's DT_AUDIT library may redirect any search or binding"
    if process.search.secure:
        return ""
    if variables.get("LD_AUDIT", "").strip(":"):
        return "an LD_AUDIT library may redirect any search or binding; audit without LD_AUDIT"
    if "LD_DYNAMIC_WEAK" in variables:
        return "LD_DYNAMIC_WEAK changes which definition is bound; audit without it"
    tunables = variables.get("GLIBC_TUNABLES", "")
    if "glibc.rtld.enable_secure=1" in tunables:
        return "glibc.rtld.enable_secure makes newer loaders ignore the environment"
    if "glibc.cpu.hwcap" in tunables or "LD_HWCAP_MASK" in variables:
        for library in process.load_records:
            if not SUBDIRECTORY_NAMES.isdisjoint(library.path.split("/")[-3:-1]):
                return f"GLIBC_TUNABLES or LD_HWCAP_MASK may make the loader ignore {library.path}"
    return ""
