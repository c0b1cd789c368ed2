"""A program that opens plugins, and Python extensions."""

import sys
import sysconfig

from tests.support.build import run_command

# Opens each argument, and calls its `work` if it has one.
PLUGIN_HOST_SOURCE = r"""
#include <dlfcn.h>
#include <stdio.h>
int main(int count, char **words) {
  for (int n = 1; n < count; n++) {
    void *plugin = dlopen(words[n], RTLD_NOW);
    if (!plugin) return fprintf(stderr, "%s\n", dlerror()), 1;
    int (*work)(void) = dlsym(plugin, "work");
    if (work && work()) return 2;
  }
}
"""

_EXTENSION = """#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "%s"};
PyObject *PyInit_%s(void) { return %s ? 0 : PyModule_Create(&module); }
"""


def compile_extension(build, name, call, *flags, variant="", **options):
    """An extension under site-packages, whose import evaluates a C expression that must give 0."""
    module_name = name.rpartition("/")[2]
    path = f"site-packages/{name}{variant}{sysconfig.get_config_var('EXT_SUFFIX')}"
    flags = ("-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", *flags)
    (build.dir / "bin").mkdir(exist_ok=True)
    if not (interpreter := build.dir / "bin/python3").exists():  # as in a virtual environment
        interpreter.symlink_to(sys.executable)
    return build.compile_program(
        path, _EXTENSION % (module_name, module_name, call), *flags, **options
    )


def run_python(build, code, env=None):
    return run_command(sys.executable, "-B", "-c", code, cwd=build.dir / "site-packages", env=env)
