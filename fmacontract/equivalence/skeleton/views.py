"""One side's arithmetic as the prover sees it: each value that comes out of the skeleton is an input."""

from collections.abc import Mapping
from typing import NamedTuple

from fmacontract.equivalence.skeleton.circuit import Circuit
from fmacontract.equivalence.skeleton.problem import is_transparent
from proofs.fingerprints import fingerprints
from semantics.flags import NO_FLAGS
from semantics.formats import BOOL, Format, Type
from semantics.terms import Term, apply, constant, variable


class Encoded(NamedTuple):
    """A term in the circuit."""

    value: Term
    poison: Term


def without_signs(node: Term, type_: Type) -> tuple[Term, list[str]]:
    """The node beneath those that only flip or clear a float's sign, and what they do, innermost first."""
    signs: list[str] = []
    while isinstance(type_, Format) and node.op in ("xor", "and") and node.args[1].op == "constant":
        if node.args[1].detail != type_.sign_bit - (node.op == "and"):
            break
        signs.insert(0, "fneg" if node.op == "xor" else "fabs")
        node = node.args[0]
    return node, signs


class Views:
    def __init__(self, circuit: Circuit, images: Mapping[Term, Encoded], names: dict[Term, str],
                 prints: dict[Term, int]) -> None:
        """Both sides share `names`, those of the circuit's nodes, and the views' `prints`."""
        self.circuit, self.images, self.names, self.prints = circuit, images, names, prints
        self.of: dict[Term, Term] = {}
        self.inputs: dict[tuple[Term, Type], Term] = {}  # By node.
        self.results: dict[tuple[Term, Type], Term] = {}  # The view for each node that is a result of arithmetic.

    def add(self, term: Term) -> Term:
        """For arithmetic, once all arithmetic beneath it has been added."""
        self.of[term] = self.printed(term.rebuilt([self._operand(arg) for arg in term.args]))
        return self.of[term]

    def leaf_under(self, term: Term) -> Term | None:
        """The value from the skeleton that an operand is made of, unless it has a view already."""
        while term not in self.of and is_transparent(term):
            term = term.args[-1]
        return None if term in self.of else term

    def printed(self, view: Term) -> Term:
        fused = Term("fma", view.type, view.args) if view.op == "fmuladd" else view
        fingerprints([fused], self.prints)
        self.prints[view] = self.prints[fused]
        return view

    def negated(self, view: Term) -> Term:
        return self.printed(apply("fneg", view))

    def barred(self, view: Term) -> Term:
        """Contraction does not look through the skeleton."""
        if not isinstance(view.type, Format) or not view.args:
            return view
        return self.printed(apply("select", self.printed(constant(BOOL, 1)), view, view))

    def _operand(self, term: Term) -> Term:
        chain = []
        while term not in self.of and is_transparent(term):
            chain.append(term)
            term = term.args[-1]
        if term not in self.of:
            self.of[term] = self._leaf(self.images[term].value, term.type)
        view = self.of[term]
        for outer in reversed(chain):
            view = self.of[outer] = view if outer.op == "poison_if" else self.printed(outer.rebuilt([view], NO_FLAGS))
        return view

    def _leaf(self, node: Term, type_: Type) -> Term:
        if node.op == "constant":
            return self.printed(constant(type_, node.detail))
        node, signs = without_signs(node, type_)
        if (node, type_) in self.results:
            view = self.barred(self.results[node, type_])
        else:
            name = self.names.setdefault(node, f"value {len(self.names)}")
            view = self.inputs.setdefault((node, type_), self.printed(variable(f"{name} as {type_}", type_)))
        for op in signs:
            view = self.printed(apply(op, view))
        return view
