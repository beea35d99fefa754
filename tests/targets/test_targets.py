import pytest

from fmacontract.targets.cpus import GENERIC, _table, known_cpus, resolve_target, unknown_features
from proofs.claims import EVERY_TININESS, RECORDED_TININESS
from semantics.environment import FLUSH, Environment
from semantics.formats import DOUBLE, FLOAT, HALF
from tests.harness import needs
from tests.targets import probe_targets as probe

IEEE = Environment()


@pytest.mark.parametrize(("cpu", "features", "fmt", "environment", "fast"), [
    ("tahiti", "", FLOAT, IEEE, True), ("tahiti", "", FLOAT, Environment(FLUSH), False),
    ("verde", "", FLOAT, IEEE, False), ("verde", "+fast-fmaf", FLOAT, IEEE, True), ("verde", "", DOUBLE, IEEE, True),
    ("gfx906", "", FLOAT, Environment(FLUSH), True), ("gfx1100", "", HALF, Environment(FLUSH), False),
    ("x86-64", "", FLOAT, IEEE, False), ("x86-64", "+avx512f", FLOAT, IEEE, True),
    ("haswell", "-avx", FLOAT, IEEE, False), ("haswell", "-avx,+fma", FLOAT, IEEE, True),
    ("bdver2", "-fma", FLOAT, IEEE, True), ("haswell", "", HALF, IEEE, False),
    ("cortex-a53", "", HALF, IEEE, False), ("cortex-a53", "+sve", HALF, IEEE, True),
    ("generic-rv64", "+v", DOUBLE, IEEE, True), ("sifive-u74", "-f", DOUBLE, IEEE, False),
    ("sm_50", "", HALF, IEEE, False), ("sm_80", "", HALF, IEEE, True),
])
def test_fast_fma_follows_cpu_features_and_mode(cpu, features, fmt, environment, fast):
    assert resolve_target(None, cpu, features).fast_fma(fmt, environment) is fast


def test_a_cpu_implies_its_triple_and_tininess():
    found = {cpu: (resolve_target(None, cpu).triple, resolve_target(None, cpu).tininess)
             for cpu in ("gfx900", "sm_90", "pentium4", "sifive-e76")}
    assert found == {"gfx900": ("amdgcn-amd-amdhsa", EVERY_TININESS), "sifive-e76": ("riscv32", EVERY_TININESS),
                     "sm_90": ("nvptx64-nvidia-cuda", RECORDED_TININESS), "pentium4": ("i686", RECORDED_TININESS)}


def test_without_a_cpu_fma_is_fast_and_there_is_no_mad():
    assert resolve_target(None, None) is GENERIC
    for triple in ("amdgcn", "x86_64-linux-gnu", "powerpc64le"):
        target = resolve_target(triple, None)
        assert target.assumed and target.fast_fma(FLOAT, IEEE) and not target.has_mad(FLOAT)
    assert not resolve_target("x86_64", "").fast_fma(FLOAT, IEEE)


@pytest.mark.parametrize(("triple", "cpu", "message"), [
    (None, "gfx9OO", "did you mean gfx900"), (None, "Haswell", "did you mean haswell"),
    ("x86_64", "gfx900", "a CPU of amdgcn"), (None, "?", "lists the names")])
def test_an_unknown_cpu_gets_a_suggestion(triple, cpu, message):
    with pytest.raises(ValueError, match=message):
        resolve_target(triple, cpu)


def test_unknown_features():
    assert unknown_features("x86", "+fma, avx2,-fast-fmaf") == ["-fast-fmaf"]


@needs("llc-22")
@pytest.mark.parametrize(("arch", "cpus"), [
    ("amdgcn", ["verde", "gfx900", "gfx90a", "gfx1200"]), ("nvptx", ["sm_70"]), ("x86", ["bdver1", "haswell"]),
    ("aarch64", ["apple-m1", "generic"]), ("riscv", ["sifive-x280", "rocket-rv64"])])
def test_the_table_is_what_llc_does(arch, cpus):
    family = probe.FAMILIES[arch]
    assert probe.listed("llc-22", family.triples[0])[0] == known_cpus(family.triples[0])
    assert probe.measure_cpus("llc-22", family, cpus) == {cpu: _table()[arch]["cpus"][cpu] for cpu in cpus}
