"""AArch64 and RISC-V code against IR: what the calling conventions and the linker require of it."""

import pytest

import fmacontract
from tests.harness import needs, run

ARM, RISCV = "cortex-a57", "sifive-u74"
ADD = "define float @f(float %x, float %y) {\n  %r = fadd float %x, %y\n  ret float %r\n}\n"
NEGATE = "define float @f(float %x) {\n  %r = fneg float %x\n  ret float %r\n}\n"
SCALE = "define double @f(double %x) {\n  %r = fmul double %x, 1.5\n  ret double %r\n}\n"
BITS = "define signext i32 @f(float %x) {\n  %r = bitcast float %x to i32\n  ret i32 %r\n}\n"
CHOOSE = "define double @f(i1 zeroext noundef %c) {\n  %r = select i1 %c, double 1.5, double 2.0\n  ret double %r\n}\n"
PAIR = "define float @f([2 x float] %p) {\n  %r = extractvalue [2 x float] %p, 1\n  ret float %r\n}\n"
NINTH = f"define float @f({'double, ' * 8}float %x) {{\n  ret float %x\n}}\n"
POOL = "\n.section .rodata\nA: .double 1.5, 2.0\nB: .double 1.5"
PROVED, REFUSED = {"exact"}, {"wrong", "unsupported"}

CASES = [
    (ARM, ADD, "fadd s0, s0, s1; ret", PROVED),
    (ARM, ADD, "fadd s8, s0, s1; fmov s0, s8; ret", REFUSED),
    (ARM, ADD, "fadd s0, s0, s1; mov x30, x0; ret", REFUSED),
    (ARM, ADD, "paciasp; fadd s0, s0, s1; autiasp; ret", PROVED),
    (ARM, ADD, "paciasp; fadd s0, s0, s1; ret", REFUSED),
    (ARM, ADD, "str s1, [sp, #-16]!; ldr s2, [sp], #16; fadd s0, s0, s2; ret", PROVED),
    (ARM, ADD, "str s1, [sp, #-8]!; ldr s2, [sp], #8; fadd s0, s0, s2; ret", REFUSED),
    (ARM, ADD, "stur s1, [sp, #-16]; ldur s2, [sp, #-16]; fadd s0, s0, s2; ret", REFUSED),  # No red zone.
    (ARM, ADD, "fadd s0, s0, s1; fcmp s0, s1; b.eq 1f; fmov d2, d8; fmov d8, d2; 1: ret", PROVED),
    (ARM, SCALE, "adrp x8, A; ldr d1, [x8, :lo12:A]; fmul d0, d0, d1; ret" + POOL, PROVED),
    (ARM, SCALE, "adrp x8, B; ldr d1, [x8, :lo12:A]; fmul d0, d0, d1; ret" + POOL, REFUSED),
    (ARM, SCALE, "adrp x8, A; ldr d1, [x8]; fmul d0, d0, d1; ret" + POOL, REFUSED),
    (ARM, PAIR, "fmov s0, s1; ret", PROVED),
    (ARM, PAIR, "ret", {"wrong"}),
    (ARM, NINTH, "ldr s0, [sp]; ret", PROVED),
    (RISCV, ADD, "fadd.s fa0, fa0, fa1; ret", PROVED),
    (RISCV, ADD, "fadd.s fa0, fa0, fa1, rtz; ret", {"wrong"}),
    (RISCV, ADD, "fadd.s fs0, fa0, fa1; fmv.s fa0, fs0; ret", REFUSED),
    (RISCV, ADD, "fadd.s fa0, fa0, fa1; fmv.x.w t0, fa0; fmv.w.x fa0, t0; ret", PROVED),
    (RISCV, ADD, "fadd.s fa0, fa0, fa1; fmv.x.w t0, fa0; fmv.d.x fa0, t0; ret", REFUSED),  # Not boxed.
    (RISCV, NEGATE, "lui a1, 524288; xor a0, a0, a1; ret", {"unsupported"}),  # Built for another ABI.
    (RISCV, BITS, "fmv.x.w a0, fa0; ret", PROVED),
    (RISCV, BITS, "fmv.x.d a0, fa0; ret", REFUSED),  # Not extended.
    (RISCV, NINTH, "fmv.w.x fa0, a0; ret", PROVED),
    (RISCV, SCALE, "1: auipc a0, %pcrel_hi(A); fld fa1, %pcrel_lo(1b)(a0); fmul.d fa0, fa0, fa1; ret" + POOL, PROVED),
    (RISCV, SCALE, "1: auipc a0, %pcrel_hi(A); auipc a0, %pcrel_hi(A); fld fa1, %pcrel_lo(1b)(a0); "
                   "fmul.d fa0, fa0, fa1; ret" + POOL, REFUSED),
    (RISCV, CHOOSE, "lla a1, A; bnez a0, 1f; addi a1, a1, 8; 1: fld fa0, 0(a1); ret" + POOL, PROVED),
    (RISCV, CHOOSE, "lla a1, A; beqz a0, 1f; addi a1, a1, 8; 1: fld fa0, 0(a1); ret" + POOL, {"wrong"}),
]


@pytest.mark.parametrize(("cpu", "ir", "code", "expected"), CASES, ids=[case[2][:60] for case in CASES])
def test_code_written_by_hand(cpu, ir, code, expected, tmp_path):
    (tmp_path / "f.s").write_text(f"f: {code}\n")
    (result,) = fmacontract.check(ir, tmp_path / "f.s", mcpu=cpu)
    assert result.verdict in expected


@needs("clang-22", "ld.lld-22")
@pytest.mark.parametrize("target", [("--target=aarch64-linux-gnu", f"-mcpu={ARM}"), ("--target=arm64-apple-macos11",),
                                    ("--target=riscv64-linux-gnu", f"-mcpu={RISCV}")], ids=lambda target: target[0])
def test_objects_and_libraries_are_proved_against_their_ir(target, tmp_path):
    (tmp_path / "a.c").write_text("""extern double total; double other(double);
        double f(double *p, double x) { if (x < p[1]) total = x * 0.1 + p[0]; return other(x) - 1234.5678; }""")
    builds = {"a.ll": ("-S", "-emit-llvm"), "a.o": ("-c",), "a.so": ("-shared", "-nostdlib", "-fuse-ld=lld")}
    for name, options in list(builds.items())[:2 if "apple" in target[0] else 3]:
        run("clang-22", *target, "-O2", "-fPIC", "-ffp-contract=off", *options, "a.c", "-o", name, cwd=tmp_path)
        if name != "a.ll":
            assert [result.verdict for result in fmacontract.check(tmp_path / "a.ll", tmp_path / name)] == ["exact"]
