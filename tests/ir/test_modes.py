import pytest

from fmacontract import InputError
from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.ir.modes import Modes
from semantics.environment import FLUSH, IEEE
from semantics.formats import DOUBLE, FLOAT
from tests.harness import invoke


def settle(attributes="", triple="", **options):
    modes = Modes(**options)
    function = parse_module(f'target triple = "{triple}"\ndefine void @f() {attributes} {{ ret void }}').function()
    return modes.of(function), modes.notes


def test_a_cpu_implies_its_triple():
    mode, notes = settle(mcpu="gfx900")
    assert (mode.target.arch, mode.target.has_mad(FLOAT), notes) == ("amdgcn", True, [])
    mode, notes = settle(triple="x86_64-linux-gnu", mcpu="sm_90")
    assert mode.target.arch == "nvptx" and "its own triple is used" in notes[0]


def test_no_cpu_anywhere_is_said():
    mode, notes = settle()
    assert mode.target.fast_fma(FLOAT, mode.environment) and not mode.target.has_mad(FLOAT)
    assert "no CPU is named" in notes[0]
    assert settle(needs_cpu=False)[1] == []


def test_attributes_win_and_say_so():
    mode, notes = settle(
        '"target-cpu"="verde" "target-features"="-fast-fmaf" "denormal-fp-math"="ieee"',
        mcpu="gfx900",
        mattr="+fast-fmaf",
        denormal_fp_math="preserve-sign",
    )
    assert (mode.target.cpu, mode.environment.denormal) == ("verde", IEEE)
    assert not mode.target.fast_fma(FLOAT, mode.environment)
    assert [note.split(" overrides ")[1] for note in notes] == [
        "--mcpu=gfx900",
        "--mattr=+fast-fmaf",
        "--denormal-fp-math=preserve-sign",
    ]


def test_each_denormal_option_yields_only_to_its_own_attribute():
    mode, notes = settle('"denormal-fp-math"="ieee"', mcpu="gfx900", denormal_fp_math_f32="preserve-sign")
    assert (mode.environment.mode(FLOAT), mode.environment.mode(DOUBLE), notes) == (FLUSH, IEEE, [])
    mode, notes = settle("denormal_fpenv(float: preservesign)", mcpu="gfx900", denormal_fp_math="ieee")
    assert mode.environment.mode(FLOAT) == FLUSH and "for float" in notes[0]


def test_an_unknown_cpu_in_a_file_leaves_the_decision_to_triple_and_features():
    mode, notes = settle('"target-cpu"="zen99" "target-features"="+fma"', "x86_64")
    assert mode.target.fast_fma(FLOAT, mode.environment) and "unknown CPU 'zen99'" in notes[0]
    mode, _ = settle('"target-cpu"="zen99"', "x86_64")
    assert not mode.target.fast_fma(FLOAT, mode.environment)


def test_attributes_and_fast_contraction_flag_every_operation():
    mode, _ = settle('"no-nans-fp-math"="true" "no-infs-fp-math"="false"', fp_contract="fast")
    assert (mode.attribute_flags, mode.flags) == ({"nnan"}, {"nnan", "contract"})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mcpu": "gfx9OO"}, "did you mean gfx900"),
        ({"denormal_fp_math": "flush"}, "unknown denormal mode"),
        ({"fp_contract": "yes"}, "expected on, fast or off"),
        ({"mtriple": "x86_64", "mcpu": "gfx900"}, "is a CPU of amdgcn"),
    ],
)
def test_bad_options_are_refused_before_any_file_is_read(options, cause):
    with pytest.raises(InputError, match=cause):
        Modes(**options)


def test_a_misspelt_keyword_is_not_ignored():
    with pytest.raises(TypeError, match="cpu"):
        Modes(cpu="gfx900")


@pytest.mark.parametrize(
    "options",
    [
        "-mcpu=gfx900 -denormal-fp-math-f32=preserve-sign -mattr=-fast-fmaf -fp-contract=off -mtriple=amdgcn",
        "--mcpu gfx900 --denormal-fp-math preserve-sign --mattr -fast-fmaf --mattr +dl-insts",
    ],
)
def test_one_dash_or_two(options):
    result = invoke("opt", "-", *options.split(), stdin="%p = fmul float %a, %b\n%r = fadd float %p, %c\n")
    assert "fmad.ftz" in result.stdout
