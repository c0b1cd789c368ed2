"""The processors that have only an assembler here, each against its own loader."""

import pytest

from linkaudit.loader.root import Root
from tests.support.build import run_command
from tests.support.components import require_package_file, require_tool
from tests.support.oracle import trace_model, trace_real_loader

# The program captures a versioned name, copies a variable, and takes a function's address.
LIBRARY = """.globl f, v; .type f, @function; .type v, @object; .size v, 8
f: {call}
.data
v: .quad f, v, stdout
"""
PROGRAM = """.globl _start, regcomp; .type regcomp, @function
regcomp: _start: {call}
.section .rodata
.quad v, f
"""


@pytest.mark.parametrize("style", ["gnu", "sysv"])
@pytest.mark.parametrize(
    ("triplet", "qemu", "loader", "call"),
    [
        ("powerpc64le", "ppc64le", "ld64.so.2", ".abiversion 2; bl {}; nop"),
        ("s390x", "s390x", "ld64.so.1", "brasl %r14, {}@PLT"),
        ("riscv64", "riscv64", "ld-linux-riscv64-lp64d.so.1", "call {}@plt"),
    ],
)
def test_load_order_and_bindings(build, style, triplet, qemu, loader, call):
    sysroot = str(require_package_file(f"/usr/{triplet}-linux-gnu", "cross libc"))

    def link_file(name, source, *flags):
        output, code = build.dir / name, build.dir / "code.o"
        run_command(require_tool(f"{triplet}-linux-gnu-as"), "-o", code, stdin=source)
        flags += (
            f"{sysroot}/lib/libc.so.6",
            f"--hash-style={style}",
            "-rpath-link",
            f"{sysroot}/lib",
        )
        result = run_command(require_tool(f"{triplet}-linux-gnu-ld"), "-o", output, code, *flags)
        assert result.returncode == 0, result.stderr
        return output

    library = link_file("libf.so", LIBRARY.format(call=call.format("regcomp")), "-shared")
    app = link_file("app", PROGRAM.format(call=call.format("f")), library, f"-I/lib/{loader}")
    expected = trace_real_loader(app, sysroot=sysroot, emulator=require_tool(f"qemu-{qemu}"))
    # RISC-V's loader looks this one up for itself; no relocation names it.
    expected["bindings"].discard((str(app), "__global_pointer$", None, str(app)))
    assert trace_model(app, root=Root(sysroot, [str(build.dir)])) == expected
    assert (str(library), "regcomp", str(app)) in {(a, b, d) for a, b, _, d in expected["bindings"]}
