"""Each use of `undef` is a frozen poison. This keeps track of where one reaches, since `noundef` can tell."""

from collections.abc import Sequence

from fmacontract.ir.execution.folding import Folder
from semantics.formats import Type
from semantics.poison import freeze
from semantics.terms import Term, ordered


class Undefs:
    def __init__(self, fold: Folder, spreads: bool) -> None:
        self.fold, self.spreads = fold, spreads
        self.uses: set[Term] = set()
        self._reaches: dict[Term, Term] = {}

    def new(self, type_: Type) -> Term:
        term = self.fold.freeze(self.fold.poison(type_), "undef")
        self.uses.add(term)
        return term

    def frozen(self, value: Term, label: str) -> Term:
        label = "%undef" if label == "undef" else label  # The skeleton knows undef by its label.
        if self.reaches(value) is self.fold.false:
            return self.fold.freeze(value, label)
        return freeze(value, label)

    def reaches(self, value: Term) -> Term:
        """Where the value is undef."""
        if not self.uses:
            return self.fold.false
        known, stack = self._reaches, [value]
        while stack:
            term = stack[-1]
            missing = [arg for arg in term.args if arg not in known]
            stack += missing
            if not missing:
                known[stack.pop()] = self._through(term, [known[arg] for arg in term.args])
        return known[value]

    def _through(self, term: Term, below: list[Term]) -> Term:
        fold = self.fold
        if term.op in ("freeze", "is_poison"):
            return fold.true if term in self.uses else fold.false
        if term.op == "select":
            arms = fold.merged(term.args[0], below[1], below[2])
            return fold.either(below[0], arms) if self.spreads else arms
        return fold.any_of(below) if self.spreads else fold.false

    def tainted(self, roots: Sequence[Term]) -> set[Term]:
        """The terms that are computed from undef, with no freeze between."""
        found: set[Term] = set()
        for term in ordered(roots) if self.uses else ():
            if term in self.uses or (term.op not in ("freeze", "is_poison") and not found.isdisjoint(term.args)):
                found.add(term)
        return found

    def reusing(self, roots: Sequence[Term]) -> set[Term]:
        """The terms that read one undef twice. Each use may see another value, which one term cannot express."""
        found: set[Term] = set()
        below: dict[Term, frozenset[Term]] = {}
        for term in ordered(roots) if self.uses else ():
            reads = [below[arg] for arg in term.args]
            if term.op in ("select", "poison_if"):  # One arm is read, and poison's condition is no use of its own.
                reads[-2:] = [reads[-2] | reads[-1]]
            union = frozenset[Term]().union(*reads)
            if len(union) < sum(map(len, reads)) or not found.isdisjoint(term.args):
                found.add(term)
            below[term] = frozenset([term] if term in self.uses else ()) if term.op == "freeze" else union
        return found
