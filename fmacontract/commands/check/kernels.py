"""`check K.ptx K.cubin`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from fmacontract.equivalence.kernels import judge_kernel
from fmacontract.ir.modes import ModeOptions, Modes
from fmacontract.machine.nvidia.ptx.lifter import PtxCode
from fmacontract.machine.nvidia.sass.lifter import CubinCode
from fmacontract.machine.objects.reading import read_machine_code
from fmacontract.report.judgement import Judgement
from fmacontract.report.results import Report
from fmacontract.support import files
from fmacontract.support.errors import InputError
from fmacontract.support.parallel.tasks import Sharing, run_all
from fmacontract.support.parallel.worker import Lost
from proofs.claims import Effort

_TIMEOUTS_PER_KERNEL = 4  # A refutation may be judged twice, and each time may seek remedies.
_START_UP_SECONDS = 60


def check_kernels(ptx: files.Document, cubin: files.Document, options: ModeOptions, effort: Effort,
                  sharing: Sharing) -> Report[Judgement]:
    source, target = _opened(ptx, cubin)
    kernels = [name for name in source if source[name].function.is_kernel]
    names = [name for name in kernels if name in target]
    if not names:
        raise InputError(f"no kernel of {ptx.name} is here", cubin.name)
    notes = [f"{option} has no effect here: PTX says how each instruction rounds, flushes and may be fused"
             for option in _spelled(options)]
    tasks = [(ptx, cubin, name, options.get("nan_bits"), effort) for name in names]
    if sharing.jobs == 1:
        found: list[Judgement | Lost] = [_judge(task) for task in tasks]
    else:
        found = list(run_all(_judge, tasks, sharing, effort.timeout * _TIMEOUTS_PER_KERNEL + _START_UP_SECONDS,
                             "checking"))
    judged = dict(zip(names, found, strict=True))
    results = []
    for name in kernels:
        result, listing = judged.get(name), source[name]
        if result is None:
            result = Judgement(listing.title, "unsupported", reason=f"{cubin.name} does not have this kernel")
        elif isinstance(result, Lost):
            result = Judgement(listing.title, "unknown", reason=result.reason)
        results.append(replace(result, file=ptx.name, line=listing.function.line))
    return Report(results, notes)


def _spelled(options: Mapping[str, object]) -> list[str]:
    return [f"--{name.replace('_', '-')}" for name, value in options.items() if value and name != "nan_bits"]


@lru_cache(maxsize=1)
def _opened(ptx: files.Document, cubin: files.Document) -> tuple[PtxCode, CubinCode]:
    source, *_ = read_machine_code(ptx)
    target, *others = read_machine_code(cubin)
    if not isinstance(source, PtxCode):
        raise InputError("a cubin is checked against the PTX that it was made from, which comes first", ptx.name)
    if not isinstance(target, CubinCode) or others:
        raise InputError("PTX is checked against one cubin, as nvcc -cubin or ptxas writes it", cubin.name)
    return source, target


def _judge(task: tuple[files.Document, files.Document, str, str | None, Effort]) -> Judgement:
    ptx, cubin, name, nan_bits, effort = task
    source, target = _opened(ptx, cubin)
    return judge_kernel(source[name], target[name], Modes(mcpu="sm_90", nan_bits=nan_bits), effort)
