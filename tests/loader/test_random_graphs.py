"""Seeded random library graphs, against the real loader."""

import random
import shutil

import pytest

from linkaudit.loader.root import Root
from tests.support.components import require_package_file, require_tool
from tests.support.oracle import trace_model, trace_real_loader

FUNCTIONS, VARIABLES = [f"f{n}" for n in range(6)], [f"v{n}" for n in range(4)]
DIRECTORIES = ["a", "b", "c"]
ATTRIBUTES = ["", "", "", "__attribute__((weak))", '__attribute__((visibility("protected")))']


def generate_source(rng, entry, visible):
    """C text that defines some names, and uses some of its own and of `visible`."""
    defined = {name for name in FUNCTIONS + VARIABLES if rng.random() < 0.35}
    usable = sorted(defined | visible)
    lines, uses = [], ["0"]
    for name in usable:
        attribute = rng.choice(ATTRIBUTES[: 5 if name in FUNCTIONS else 4])
        if name in FUNCTIONS:
            lines.append(
                f"{attribute} int {name}(void) {{}}" if name in defined else f"int {name}();"
            )
        else:
            lines.append(
                f"{attribute} int {name} = 1;" if name in defined else f"extern int {name};"
            )
        if rng.random() < 0.6:
            taken = name in FUNCTIONS and "protected" not in attribute and rng.random() < 0.3
            uses.append(f"(long){name}" if taken or name in VARIABLES else f"{name}()")
    return "\n".join([*lines, f"int {entry}(void) {{ return {' + '.join(uses)}; }}"]), defined


def generate_search_flags(rng, top):
    search_paths = [
        rng.choice([f"{top}/{d}", f"$ORIGIN/../{d}"]) for d in rng.sample(DIRECTORIES, 3)
    ]
    tag = rng.choice(["--enable-new-dtags", "--disable-new-dtags"])
    return [
        f"-Wl,{tag}",
        *(f"-Wl,-rpath,{directory}" for directory in search_paths[: rng.choice([0, 2, 3, 3])]),
    ]


def build_graph(build, seed, cc):
    rng, libraries = random.Random(seed), {}

    def link_file(compile_function, name, entry, *flags, **options):
        needs = rng.sample(sorted(libraries), min(len(libraries), rng.randint(1, 3)))
        text, defined = generate_source(rng, entry, set().union(*map(libraries.get, needs)))
        flags = (
            *flags,
            *needs,
            *generate_search_flags(rng, build.dir),
            "-Wl,--allow-shlib-undefined",
        )
        return compile_function(name, text, *flags, rpath=False, cc=cc, **options), defined

    for number in range(7):
        flags = ["-Wl,-Bsymbolic"] if rng.random() < 0.15 else []
        flags.append(f"-Wl,--hash-style={rng.choice(['gnu', 'sysv', 'both'])}")
        versions = rng.choice([None, None, "V1 { f*; v*; };", f"L{number} {{ f*; }};"])
        name = f"{rng.choice(DIRECTORIES)}/lib{number}.so"
        path, libraries[path] = link_file(
            build.compile_library, name, f"e{number}", *flags, versions=versions
        )
        if rng.random() < 0.4:  # a second copy for the search order to choose between
            other = build.dir / rng.choice([d for d in DIRECTORIES if d != name[0]])
            other.mkdir(exist_ok=True)
            shutil.copy(path, other)
    flags = rng.choice([["-fPIE", "-pie"], ["-fno-PIE", "-no-pie"], ["-fPIC", "-pie"]])
    app, _ = link_file(build.compile_program, "bin/app", "main", *flags, "-rdynamic")
    env = {"LD_LIBRARY_PATH": ":".join(f"{build.dir}/{d}" for d in rng.sample(DIRECTORIES, 3))}
    env = rng.choice([env, env, {}])
    if rng.random() < 0.3:
        env["LD_PRELOAD"] = str(rng.choice(sorted(libraries)))
    return app, env


def assert_same_trace(actual, expected):
    if expected["missing"]:  # the real loader stops there; its trace mode continues differently
        assert actual["missing"]
    else:
        assert actual == expected


@pytest.mark.parametrize("seed", range(40))
def test_native(build, seed):
    app, env = build_graph(build, seed, "gcc")
    assert_same_trace(trace_model(app, env), trace_real_loader(app, env))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("triplet", "qemu"), [("aarch64", "aarch64"), ("i686", "i386")])
def test_a_foreign_processor_against_its_own_loader(build, seed, triplet, qemu):
    sysroot = str(require_package_file(f"/usr/{triplet}-linux-gnu", "cross compiler"))
    app, env = build_graph(build, seed, f"{triplet}-linux-gnu-gcc")
    actual = trace_model(app, env, root=Root(sysroot, [str(build.dir)]))
    assert_same_trace(
        actual, trace_real_loader(app, env, sysroot=sysroot, emulator=require_tool(f"qemu-{qemu}"))
    )
