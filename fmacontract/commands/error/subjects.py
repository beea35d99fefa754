"""What `error` measures: one floating-point output, in both forms."""

from dataclasses import dataclass, field, replace

from fmacontract.commands.error.ranges import Range
from fmacontract.frontends.fpcore.reader import Core
from fmacontract.ir.model import Function
from semantics.environment import Environment
from semantics.formats import Format
from semantics.multiply_adds import every_site, with_fused
from semantics.terms import Term, ordered


@dataclass(frozen=True)
class Measurand:
    """`inputs` includes unused parameters. Without `forms`, as written and fused, `obstacle` says why."""

    name: str
    file: str
    line: int
    environment: Environment
    inputs: dict[str, Format] = field(default_factory=dict)
    forms: tuple[Term, Term] | None = None
    ranges: dict[str, Range] = field(default_factory=dict)  # Those that the file states.
    obstacle: str = ""
    source_names: dict[str, str] = field(default_factory=dict)  # Of the parameters, from debug info.
    function: Function | None = None
    precondition: Term | None = None  # Over the reals, as is the reference.
    reference: Term | None = None
    reference_text: str = ""

    @property
    def sites(self) -> int:
        """How many more fmas the fused form has."""
        if self.forms is None:
            return 0
        written, fused = (sum(term.op == "fma" for term in ordered([form])) for form in self.forms)
        return max(fused - written, 0)

    @property
    def terms(self) -> list[Term]:
        """All that needs ranges."""
        return [*self.forms, *filter(None, (self.precondition, self.reference))] if self.forms else []

    def spelled(self, name: str) -> str:
        return self.source_names.get(name, name)


def of_core(core: Core, file: str, environment: Environment) -> Measurand:
    forms = (core.body, with_fused([core.body], every_site([core.body]))[0]) if core.body else None
    return Measurand(core.name, file, core.line, replace(environment, rounding=core.rounding), core.inputs,
                     forms, core.ranges, core.obstacle, precondition=core.precondition,
                     reference=core.specification, reference_text=":spec" if core.specification else "")
