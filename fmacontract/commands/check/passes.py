"""`check --passes`, and `check` on a dump: what LLVM's optimiser does to each function."""

import re
from collections.abc import Iterable
from dataclasses import replace

from fmacontract.commands.check.changes import ChangeJudge, blaming
from fmacontract.commands.check.results import PassJudgement
from fmacontract.frontends.llvm.compiling import with_function_attributes
from fmacontract.frontends.llvm.dialects import for_llvm22
from fmacontract.frontends.llvm.dumps import Change, changes_in, versions_in
from fmacontract.frontends.llvm.reader import IR_SUFFIXES, read_module
from fmacontract.ir.attributes import DENORMAL, DENORMAL_F32
from fmacontract.ir.model import Module
from fmacontract.ir.modes import Modes
from fmacontract.report.judgement import Judgement
from fmacontract.report.results import Report, Status
from fmacontract.report.text import counted
from fmacontract.support import files
from fmacontract.support.errors import InputError
from fmacontract.support.parallel.tasks import Sharing
from fmacontract.toolchain.embedded import LLVMError
from fmacontract.toolchain.optimiser import Optimiser
from proofs.claims import Effort

_INTERPROCEDURAL = re.compile("default|lto|inline|ipsccp|global|attr|arg|cgscc|module|merge|internalize|called-value")


def check_passes(sources: files.Source | Iterable[files.Source], pipeline: str, opt_path: str | None, bisect: bool,
                 modes: Modes, effort: Effort, sharing: Sharing) -> Report[Judgement]:
    notes: list[str] = []
    optimiser = Optimiser.choose(pipeline, opt_path, notes)
    results: list[Judgement] = []
    defined = 0
    for source in files.expand(sources, *IR_SUFFIXES):
        module = read_module(source, whole=False)
        if module.is_snippet:
            raise InputError("passes run on whole functions; put these instructions in one", module.name)
        notes += module.notes
        defined += len(module.functions)
        lines = {function.name: function.line for function in module.functions}
        try:
            found = _judged(_as_input(module, modes, optimiser), optimiser, bisect,
                            ChangeJudge(module.name, modes, effort, sharing))
        except LLVMError as error:
            raise InputError(str(error), module.name, error.line) from None
        results += [replace(judgement, line=lines.get(judgement.name)) for judgement in found]
    notes.append(f"the passes changed {len(results)} of {counted(defined, 'function')}")
    return Report(results, modes.notes + notes)


def check_dump(document: files.Document, modes: Modes, effort: Effort, sharing: Sharing,
               notes: list[str]) -> list[Judgement]:
    judge = ChangeJudge(document.name, modes, effort, sharing)
    try:
        found = judge.by_function(changes_in(document.text()))
    except InputError as error:
        raise InputError(f"cannot read a function of this dump ({error.message}); "
                         "print it with -print-changed -print-module-scope", document.name) from None
    if not found:
        notes.append(f"no function changes between the passes that {document.name} prints")
    return [replace(judgement, line=None) for judgement in found.values()]


def _as_input(module: Module, modes: Modes, optimiser: Optimiser) -> str:
    """With the mode options as attributes: the optimiser must not be blamed for a mode that it was not told of."""
    options = modes.options
    attributes = {DENORMAL: options.get("denormal_fp_math"), DENORMAL_F32: options.get("denormal_fp_math_f32"),
                  "target-cpu": options.get("mcpu"), "target-features": options.get("mattr")}
    text = with_function_attributes(module, {key: value for key, value in attributes.items() if value})
    if module.triple is None and (triple := modes.default().target.triple):
        text += f'\ntarget triple = "{triple}"\n'
    return text if optimiser.opt_path and module.llvm_version == 23 else for_llvm22(text)


def _judged(text: str, optimiser: Optimiser, bisect: bool, judge: ChangeJudge) -> list[PassJudgement]:
    start = optimiser.reprinted(text)
    before, after = versions_in(start), versions_in(optimiser.optimised(start))
    is_interprocedural = bool(_INTERPROCEDURAL.search(optimiser.pipeline))
    changes = [Change(name, optimiser.pipeline, version, after[name], is_interprocedural)
               for name, version in before.items() if after.get(name, version).fingerprint != version.fingerprint]
    whole = [blaming(judgement, None) for judgement in judge.each(changes)]
    unproved = {judgement.name for judgement in whole if judgement.status is not Status.OK}
    if not (bisect and unproved):
        return whole
    stepwise = judge.by_function(change for change in changes_in(optimiser.dump(start), start)
                                 if change.function in unproved)
    return [_better(judgement, stepwise.get(judgement.name)) for judgement in whole]


def _better(whole: PassJudgement, stepwise: PassJudgement | None) -> PassJudgement:
    """An input on which the whole pipeline fails stands, also where no single pass could be shown to."""
    if stepwise is None:
        return whole
    if whole.verdict != "wrong" or stepwise.verdict == "wrong":
        return stepwise
    scope = f"by the whole pipeline; the first pass that is not proved is {stepwise.by}" if stepwise.by else ""
    return replace(whole, by=stepwise.by, before=stepwise.before, after=stepwise.after, scope=scope)
