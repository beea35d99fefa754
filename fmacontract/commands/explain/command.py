"""`explain`: for each site, the decision, the reason, the verdict and an input on which the bits differ."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, Unpack, overload

from fmacontract.combine.combiner import Combiner
from fmacontract.combine.situation import Strategy
from fmacontract.commands.explain.decisions import SiteDecision, SiteResult, decide_function, place_of
from fmacontract.commands.explain.matrix import Matrix, explain_matrix
from fmacontract.commands.opt.own_rules import RuleSources, proved_rules, withheld_from
from fmacontract.commands.opt.rewrites import Rewrite, witnessed_rewrite
from fmacontract.frontends.llvm.reader import IR_SUFFIXES, read_module
from fmacontract.ir.model import Module
from fmacontract.ir.modes import Mode, ModeOptions, Modes
from fmacontract.report.results import Report
from fmacontract.support import files
from fmacontract.support.errors import InputError

Sources = files.Source | Iterable[files.Source]


@dataclass(frozen=True)
class Explanation(SiteResult):
    """`decision` is fma, mad, mul+add or simplified. `llc` is what the compiler did, if asked for and known."""

    decision: str
    reason: str
    rewrites: tuple[Rewrite, ...]
    llc: str | None = None

    @property
    def verdict(self) -> str | None:
        """That of the rewrites together; None where the code stays as it is."""
        verdicts = {rewrite.verdict for rewrite in self.rewrites}
        return next((verdict for verdict in ("allowed", "exact") if verdict in verdicts), None)

    @property
    def disagrees(self) -> bool:
        """Whether llc fused differently."""
        return self.llc not in (None, "mul+add" if self.decision == "simplified" else self.decision)

    def to_json(self) -> dict[str, Any]:
        witness = next((rewrite.witness.to_json() for rewrite in self.rewrites if rewrite.witness), None)
        return {**super().to_json(), "decision": self.decision, "reason": self.reason, "verdict": self.verdict,
                "witness": witness, "rewrites": [rewrite.to_json() for rewrite in self.rewrites], "llc": self.llc,
                "disagrees": self.disagrees}

    def to_row(self) -> dict[str, Any]:
        return super().to_row() | {"rewrites": ", ".join(rewrite.rule for rewrite in self.rewrites)}


class ExplainOptions(TypedDict, total=False):
    """The mode options other than `mcpu`, which may name several CPUs here."""

    mtriple: str | None
    mattr: str | None
    denormal_fp_math: str | None
    denormal_fp_math_f32: str | None
    fp_contract: str | None
    nan_bits: str | None
    langref: str | int | None


@overload
def explain(sources: Sources, *, matrix: Literal[False] = False, policy: str = ..., strict: bool = ...,
            rules: RuleSources = ..., llc: bool = ..., llc_path: str | None = ...,
            mcpu: str | Sequence[str] | None = ..., **options: Unpack[ExplainOptions]) -> Report[Explanation]: ...


@overload
def explain(sources: Sources, *, matrix: Literal[True], policy: str = ..., strict: bool = ...,
            rules: RuleSources = ..., mcpu: str | Sequence[str] | None = ...,
            **options: Unpack[ExplainOptions]) -> Matrix: ...


def explain(sources: Sources, *, matrix: bool = False, policy: str = "llvm", strict: bool = False,
            rules: RuleSources = (), llc: bool = False, llc_path: str | None = None,
            mcpu: str | Sequence[str] | None = None, **options: Unpack[ExplainOptions]) -> Report[Explanation] | Matrix:
    """Say what `optimize` does at each site, and why. With `matrix`, across modes, or across several `mcpu`."""
    cpus = [cpu for cpu in mcpu.split(",") if cpu] if isinstance(mcpu, str) else list(mcpu or ())
    if len(cpus) > 1 and not matrix:
        raise InputError("several CPUs need --matrix")
    strategy, notes = Strategy.named(policy, strict), list[str]()
    own_rules = proved_rules(rules, notes)
    modules = (read_module(source, strategy.needs_whole_program) for source in files.expand(sources, *IR_SUFFIXES))
    if matrix:
        return explain_matrix(modules, cpus, strategy, own_rules, ModeOptions(mcpu=None, **options), notes)
    modes = Modes(mcpu=cpus[0] if cpus else None, **options)
    explanations = []
    for module in modules:
        notes += module.notes
        observed = _observed(module, modes, llc_path) if llc or llc_path else {}
        combiner = Combiner(module, strategy, own_rules, withheld_from(module, modes.of, strategy, own_rules, notes))
        for function in module.functions:
            mode = modes.of(function)
            explanations += [_explanation(decision, mode, observed.get(decision.site.start))
                             for decision in decide_function(combiner, function, mode, notes)]
    return Report(explanations, [*modes.notes, *notes])


def _observed(module: Module, modes: Modes, llc_path: str | None) -> dict[int, str]:
    from fmacontract.commands.explain.observation import observed

    return {site.start: outcome for site, outcome in observed(module, modes, llc_path).items()}


def _explanation(decision: SiteDecision, mode: Mode, llc: str | None) -> Explanation:
    rewrites = tuple(witnessed_rewrite(step, mode, traced=True) for step in decision.steps)
    return Explanation(*place_of(decision), decision.outcome, decision.reason, rewrites, llc)
