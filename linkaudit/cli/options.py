"""The options that several commands share."""

from linkaudit.cli.command import Parameter
from linkaudit.cli.option_values import GRAPH_FORMATS, REPORT_FORMATS
from linkaudit.rulebook.rule import PROFILES
from linkaudit.rulebook.rulebook import Rulebook

_RULES, _MACHINE, _FILES = "Rules", "Machine and environment", "Files"
_CONFIG, _OUTPUT = "Configuration and waivers", "Output"


def _list_rules_and_tags() -> set[str]:
    return {word for rule in Rulebook().rules.values() for word in (rule.id, *rule.tags)}


def _create_format_option(formats: tuple[str, ...]) -> Parameter:
    help_text = f"{formats[0]} (the default), {', '.join(formats[1:])}."
    return Parameter("format", "-f --format NAME", help_text, panel=_OUTPUT, choices=formats)


PROFILE = Parameter(
    "profile",
    "--profile NAME",
    "min, post-build, standard (the default) or full.",
    panel=_RULES,
    choices=PROFILES,
)
TAGS = Parameter(
    "tags",
    "-t --tags IDS",
    "Run only these rules or tags.",
    "list",
    _RULES,
    list_completions=_list_rules_and_tags,
)
SKIP_LIST = Parameter(
    "skip_list",
    "-x --skip-list IDS",
    "Do not run these rules or tags.",
    "list",
    _RULES,
    list_completions=_list_rules_and_tags,
)
WARN_LIST = Parameter(
    "warn_list",
    "-w --warn-list IDS",
    "Report their errors as warnings.",
    "list",
    _RULES,
    list_completions=_list_rules_and_tags,
)
ENABLE_LIST = Parameter(
    "enable_list",
    "--enable-list IDS",
    "Run these whatever the profile.",
    "list",
    _RULES,
    list_completions=_list_rules_and_tags,
)
RULES_DIRS = Parameter(
    "rules_dirs", "-r --rules-dir DIR", "Also load the rules in this directory.", "list", _RULES
)
ENV = Parameter(
    "env", "--env NAME=VALUE", "Set a variable in the audited environment.", "list", _MACHINE
)
ENV_FILE = Parameter(
    "env_file",
    "--env-file FILE",
    "Audit in this environment: the output of `env` or `env -0`.",
    panel=_MACHINE,
)
CLEAN_ENV = Parameter(
    "clean_env", "--clean-env", "Start from an empty environment.", "flag", _MACHINE
)
SYSROOT = Parameter("sysroot", "--sysroot DIR", "Audit against this node image.", panel=_MACHINE)
CONTAINER = Parameter(
    "container",
    "--container IMAGE",
    "Audit inside this SIF, SquashFS file or directory.",
    panel=_MACHINE,
)
CONTAINER_ARGS = Parameter(
    "container_args",
    "--container-args OPTIONS",
    "Options of apptainer exec, such as '--nv -e'.",
    "list",
    _MACHINE,
)
DESTDIR = Parameter(
    "destdir", "--destdir DIR", "Audit this staged install as if it were in place.", panel=_MACHINE
)
BINDS = Parameter(
    "binds",
    "--bind SRC[:DST]",
    "Mount this directory or file in the container or sysroot.",
    "list",
    _MACHINE,
)
INTERPRETER = Parameter(
    "interpreter",
    "--interpreter FILE",
    "The loader for shared libraries, which name none.",
    panel=_MACHINE,
)
BUILD_DIRS = Parameter(
    "build_dirs", "--build-dir DIR", "Treat this build directory as deleted.", "list", _MACHINE
)
HOST = Parameter(
    "host", "--host PROGRAM", "Audit libraries as plugins of this program.", panel=_MACHINE
)
DLOPEN = Parameter(
    "dlopen",
    "--dlopen FILE",
    "Also load this plugin; FILE:global for RTLD_GLOBAL.",
    "list",
    _MACHINE,
)
ASSUME = Parameter(
    "assume",
    "--assume FACT",
    "Override a fact about the site, such as slurm=25.05.",
    "list",
    _MACHINE,
)
WITHOUT = Parameter(
    "without",
    "--without GLOB",
    "Plan the removal of these files or directories, or of module:NAME.",
    "list",
    _MACHINE,
)
WITHOUT_LISTS = Parameter(
    "without_lists",
    "--without-list FILE",
    "Plan the removal of the paths in this file, as from `dpkg -L` or `rpm -ql`.",
    "list",
    _MACHINE,
)
LAUNCH = Parameter(
    "launch", "--launch COMMAND", "How jobs start: 'srun --mpi=pmi2', 'mpirun'.", panel=_MACHINE
)
EXCLUDE = Parameter("exclude", "--exclude GLOB", "Ignore paths that match.", "list", _FILES)
JOBS = Parameter(
    "jobs", "-j --jobs N", "How many cores to use; by default all allowed.", "integer", _FILES
)
SHARD = Parameter(
    "shard", "--shard I/N", "Audit part I of N; `linkaudit report` merges the parts.", panel=_FILES
)
IGNORE_FILES = Parameter(
    "ignore_files",
    "-i --ignore-file FILE",
    "Read waivers from this file, not from .linkaudit-ignore.",
    "list",
    _CONFIG,
)
GENERATE_IGNORE = Parameter(
    "generate_ignore",
    "--generate-ignore",
    "Waive today's errors and warnings, so that only new ones fail.",
    "flag",
    _CONFIG,
)
CONFIG_FILE = Parameter(
    "config_file", "-c --config-file FILE", "Read this file, not .linkaudit.yml.", panel=_CONFIG
)
NO_CONFIG = Parameter(
    "no_config",
    "--no-config",
    "Read no configuration or ignore file that the command line does not name.",
    "flag",
    _CONFIG,
)
FORMAT = _create_format_option(("text", "json"))
GRAPH_FORMAT = _create_format_option(GRAPH_FORMATS)
REPORT_FORMAT = _create_format_option(REPORT_FORMATS)
OUTPUTS = Parameter(
    "outputs",
    "-o --output FILE",
    "Also write this file, in the format of its suffix; or FORMAT=FILE. Repeatable.",
    "list",
    _OUTPUT,
)
SARIF_FILE = Parameter(
    "sarif_file", "--sarif-file FILE", "The same as -o sarif=FILE.", panel=_OUTPUT
)
STRICT = Parameter("strict", "-s --strict", "Exit with 1 on warnings too.", "flag", _OUTPUT)
NO_STRICT = Parameter("no_strict", "--no-strict", "Override a configured strict.", "flag", _OUTPUT)
QUIET = Parameter("quiet", "-q --quiet", "One line for each finding.", "count", _OUTPUT)
VERBOSE = Parameter(
    "verbose", "-v --verbose", "Show info findings; twice, shorten no list.", "count", _OUTPUT
)
MODULEPATH = Parameter(
    "modulepath",
    "--modulepath DIR",
    "Where the modulefiles are; by default MODULEPATH.",
    "list",
    "Modules",
)
MODULE_COMMAND = Parameter(
    "command",
    "--module-command FILE",
    "The `lmod` or `modulecmd` program; by default LMOD_CMD or MODULES_CMD.",
    panel="Modules",
)

# Groups, in the order of `--help`.
RULE_SELECTION = (PROFILE, TAGS, SKIP_LIST, WARN_LIST, ENABLE_LIST, RULES_DIRS)
ENVIRONMENT = (ENV, ENV_FILE, CLEAN_ENV, SYSROOT)
LOADING = (INTERPRETER, BUILD_DIRS, HOST, DLOPEN)
PROCESS = (*ENVIRONMENT, CONTAINER, CONTAINER_ARGS, BINDS, DESTDIR, *LOADING)
CONFIGURATION = (CONFIG_FILE, NO_CONFIG)
REPORTING = (REPORT_FORMAT, OUTPUTS, SARIF_FILE, STRICT, NO_STRICT, QUIET, VERBOSE, *CONFIGURATION)
TREE_AUDIT = (
    ASSUME,
    WITHOUT,
    WITHOUT_LISTS,
    LAUNCH,
    EXCLUDE,
    JOBS,
    SHARD,
    IGNORE_FILES,
    GENERATE_IGNORE,
    *REPORTING,
)
UNIT_AUDIT = (*RULE_SELECTION, *ENVIRONMENT, BINDS, *LOADING, *TREE_AUDIT)  # of modules or packages
