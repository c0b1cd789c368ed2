"""Commands that a job treats by name."""

import re

# These create programs or libraries, so the files that exist now may not be the ones that run.
BUILD_TOOLS = frozenset(("make", "gmake", "ninja", "cmake", "meson", "scons", "cargo"))
COMPILER = re.compile(
    r"(?:\w+-\w+-[\w-]+-)?(?:g?cc|[cg]\+\+|CC|ftn|gfortran|[cf]lang(?:\+\+)?|i(?:cp?[cx]|fort|fx)"
    r"|nv(?:cc?|c\+\+|fortran)|hipcc|mpi(?:i?cc|i?cxx|c\+\+|CC|icp?x|icpc|i?fort|ifx|f77|f90))"
    r"(?:-[\d.]+|\.\w+)?"
)
EXTRACTORS = frozenset(("tar", "unzip", "rsync", "scp", "git", "wget", "curl", "sbcast"))
# With one of these options, they change the dynamic section of the files that they are given.
ELF_EDITORS = ("patchelf", "chrpath")
ELF_EDIT_OPTION = re.compile(r"--(?:set|add|remove|replace|shrink|clear|delete|convert).*|-[cdr]")
PYTHON = re.compile(r"(?:python|pypy)[\d.]*t?")
PYTHON_INSTALLER = re.compile(r"pip[\d.]*|uv|virtualenv")

CONTAINER_RUNTIMES = ("apptainer", "singularity")
# These run other commands, in ways that are not modelled.
OPAQUE_COMMANDS = frozenset((
    "aprun", "blaunch", "ch-run", "csh", "docker", "enroot", "fish", "flock", "flux", "ibrun",
    "jsrun", "ksh", "lrun", "parallel", "pbsdsh", "pdsh", "podman", "podman-hpc", "salloc",
    "shifter", "ssh", "su", "sudo", "tcsh", "watch", "zsh",
))  # fmt: skip
# A script's incidental commands. One is reported only if it cannot start.
UTILITIES = EXTRACTORS.union((
    "[", "arch", "awk", "base64", "basename", "bc", "bunzip2", "bzip2", "cat", "chgrp", "chmod",
    "chown", "cksum", "clear", "cmp", "column", "comm", "cp", "cut", "date", "dc", "dd", "df",
    "diff", "dirname", "du", "echo", "egrep", "env", "envsubst", "expr", "false", "fgrep", "file",
    "find", "fmt", "fold", "free", "gawk", "getconf", "getent", "getopt", "gettext", "grep",
    "groups", "gunzip", "gzip", "head", "hostname", "id", "install", "join", "kill", "ldd", "less",
    "ln", "locale", "logger", "ls", "lsb_release", "lscpu", "lsof", "mail", "mawk", "md5sum",
    "mkdir", "mkfifo", "mktemp", "more", "mv", "nl", "nproc", "numactl", "numastat", "nvidia-smi",
    "od", "paste", "pgrep", "pkill", "printenv", "printf", "ps", "pwd", "readlink", "realpath",
    "rev", "rm", "rmdir", "rocm-smi", "sed", "seq", "sha1sum", "sha256sum", "shuf", "sleep", "sort",
    "split", "stat", "stty", "sync", "tac", "tail", "taskset", "tee", "test", "time", "touch",
    "tput", "tr", "true", "tty", "uname", "uniq", "uptime", "wc", "which", "whoami", "xargs", "xz",
    "yes", "zcat", "zip", "zstd", "sacct", "sbatch", "scancel", "scontrol", "seff", "sinfo",
    "squeue", "sstat", "qdel", "qstat", "qsub", "bjobs", "bkill", "bsub",
))  # fmt: skip


def is_extracting(name: str, arguments: list[str]) -> bool:
    """Whether the command may create files under names that its arguments do not give."""
    if name == "tar":
        return any(re.fullmatch(r"--extract|-?[a-zA-Z]*x[a-zA-Z]*", text) for text in arguments)
    if name == "git":
        return not {"clone", "checkout", "pull", "switch"}.isdisjoint(arguments)
    return name in EXTRACTORS
