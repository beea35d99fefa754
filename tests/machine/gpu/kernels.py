"""The kept kernels, opened without NVIDIA's tools."""

from fmacontract.machine.lifters import lift_listing
from fmacontract.machine.nvidia.ptx.lifter import PtxCode
from fmacontract.machine.nvidia.sass.cubin import own_sections, parse_sass
from fmacontract.machine.nvidia.sass.lifter import CubinCode
from tests.harness import EXAMPLES

DATA = EXAMPLES / "gpu"
FUSED_PTX, UNFUSED_PTX, SASS = ((DATA / name).read_text() for name in ("fused.ptx", "unfused.ptx", "fused.sass"))
SECTIONS = own_sections("fused.cubin", (DATA / "fused.cubin").read_bytes())
HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"


def cubin(text=SASS):
    return CubinCode(parse_sass(text, SECTIONS, "fused.cubin"), "fused.cubin")


def lifted(code):
    return {listing.title: lift_listing(code, listing) for listing in code.values()}


def float_operations(function):
    """In order, with the calls that carry floats."""
    return [instruction.callee or instruction.op for instruction in function.instructions()
            if instruction.type.is_float and instruction.op not in ("load", "phi", "fneg")]


def device_function(body, *types):
    """PTX for `@f`, whose parameters are in %a, %b, ... and whose result is %r. The last type is the result's."""
    *given, result = types
    names = "abc"[:len(given)]
    parameters = ", ".join(f".param .{type_} p{name}" for name, type_ in zip(names, given, strict=True))
    loads = "".join(f".reg .{type_} %{name};\nld.param.{type_} %{name}, [p{name}];\n"
                    for name, type_ in zip(names, given, strict=True))
    return (f"{HEADER}.visible .func (.param .{result} out) f({parameters})\n{{\n.reg .{result} %r;\n{loads}"
            f"{body}\nst.param.{result} [out], %r;\nret;\n}}\n")


def ptx(text):
    return PtxCode(text, "k.ptx")
