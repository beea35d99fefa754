"""Programs written against a release keep working: nothing in `fixtures/interface-1.json` may go away.

After adding a name, flag or field, `python -m tests.test_interface` adds it to the fixture.
"""

import inspect
import json

import click
import pytest

import fmacontract
from fmacontract.cli.main import cli
from fmacontract.ir.modes import ModeOptions
from tests.harness import ROOT, invoke

PINNED = ROOT / "tests/fixtures/interface-1.json"
ADDED = PINNED.with_name("interface-2.json")
RUNS = {
    "opt": "opt examples/kernel.ll --mcpu=gfx906",
    "explain": "explain examples/kernel.ll --mcpu=gfx906",
    "explain --matrix": "explain examples/multiply_add.ll --matrix",
    "check": "check examples/rewrites.ll -j1",
    "check --llc": "check examples/compiler/distribute.ll --llc --mcpu=haswell -j1",
    "prove": "prove examples/rules/wrong.rules --types float -j1",
    "eval": "eval examples/multiply_add.ll --inputs examples/rows.csv",
    "audit": "audit tests/fixtures/audited.ll --mcpu=gfx906",
    "error": "error examples/multiply_add.ll --range 1:2",
    "amdgpu asm": "amdgpu asm examples/amdgpu/sdwa.s --mcpu=gfx900",
    "amdgpu run": "amdgpu run examples/amdgpu/square.s --set v0=1 --mcpu=gfx900",
    "amdgpu describe": "amdgpu describe V_SUB_F32_sdwa",
    "amdgpu hazards": "amdgpu hazards examples/amdgpu/hazard.s --mcpu=gfx1100",
    "amdgpu legalize": "amdgpu legalize examples/amdgpu/cos.ll --mcpu=gfx900 --range 1:1",
}


def python_names():
    for prefix, module in (("", fmacontract), ("amdgpu.", fmacontract.amdgpu)):
        for name in module.__all__:
            yield prefix + name
            if inspect.isfunction(value := getattr(module, name)):
                for position, parameter in enumerate(inspect.signature(value).parameters.values()):
                    keyword_only = parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
                    yield f"{prefix}{name}({parameter.name}{'=' if keyword_only else f' at {position}'})"
    yield from (f"mode option {name}" for name in ModeOptions.__annotations__)
    yield from (f"Report.{name}" for name in dir(fmacontract.Report([])) if not name.startswith("_"))


def flags(command=cli, path="fmacontract"):
    yield path
    for parameter in command.params:
        for flag in parameter.opts + parameter.secondary_opts if isinstance(parameter, click.Option) else ():
            yield f"{path} {flag}"
            yield from (f"{path} {flag}={choice}" for choice in getattr(parameter.type, "choices", ()))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from flags(command.get_command(context, name), f"{path} {name}")


def fields(value, path=""):
    for item in value if isinstance(value, list) else ():
        yield from fields(item, path)
    for name, inner in value.items() if isinstance(value, dict) and "inputs" not in path else ():
        yield path + name
        yield from fields(inner, f"{path}{name}.")


def json_fields(name):
    arguments = [ROOT / word if "/" in word else word for word in RUNS[name].split()]
    return fields(json.loads(invoke(*arguments, "--format", "json").stdout))


def current(part):
    return set(python_names() if part == "python" else flags() if part == "flags" else json_fields(part))


PARTS = ["python", "flags", *RUNS]


@pytest.mark.parametrize("part", PARTS)
def test_the_interface_is_the_pinned_one(part):
    if part == "check --llc":
        pytest.importorskip("llvmlite")
    released, added = (set(json.loads(path.read_text()).get(part, ())) for path in (PINNED, ADDED))
    found = current(part)
    assert released - found == set(), "released, so it must stay"
    assert found - released == added, "changed since the release: pin it with `python -m tests.test_interface`"


if __name__ == "__main__":
    before = json.loads(PINNED.read_text())
    ADDED.write_text(json.dumps({part: sorted(current(part).difference(before.get(part, ()))) for part in PARTS},
                                indent=1) + "\n")
