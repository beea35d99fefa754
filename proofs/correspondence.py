"""Guesses which values of the target stand for which of the source. Nothing here is trusted.

Two values correspond if they are the same function over the reals, up to sign, which evaluation modulo a prime shows.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property

from proofs.fingerprints import PRIME, fingerprints, unsigned
from semantics.formats import Format
from semantics.interpreter import EXACT, ON_NAN, RESULT, Site
from semantics.multiply_adds import MULTIPLY_ADDS
from semantics.nans import heeds_signalling
from semantics.terms import Term

PRODUCT = -3  # With an fma or mad: its product, which is no site of the interpreter's.
MAX_GUESSES = 6

_Place = tuple[int, str, int]


class Correspondence:
    def __init__(self, source: Sequence[Term], target: Sequence[Term], source_order: Sequence[Term],
                 target_order: Sequence[Term]) -> None:
        self._sites: dict[Site, list[tuple[Site, bool]]] = {}
        self.prints: dict[Term, int] = {}
        fingerprints(source_order, self.prints)
        fingerprints(target_order, self.prints)
        self._first_prints, self._orders = self.prints, (source_order, target_order)
        self._outputs: dict[Term, list[tuple[Site, bool]]] = {}
        self._terms: dict[int, list[Term]] = {}
        self._by_reader: dict[tuple[int, int], list[Site]] = {}
        self._by_value: dict[int, list[Site]] = {}
        self._rank: dict[Site, int] = {}
        self._heeding = [term for term in target_order if heeds_signalling(term)]
        self._index_outputs(source, target)
        leaves_first = sorted(target_order, key=lambda term: bool(term.args))
        for term in reversed(leaves_first):
            self._terms.setdefault(unsigned(self.prints[term]), []).append(term)
        for term in target_order:
            for site in _reads(term, with_product=True):
                key = self._key(site)
                self._by_reader.setdefault(key, []).append(site)
                self._by_value.setdefault(key[1], []).append(site)
        counts: dict[tuple[int, int], int] = {}
        for term in source_order:
            for site in _reads(term, with_product=False):
                key = self._key(site)
                self._rank[site] = counts[key] = counts.get(key, -1) + 1

    def own_copy(self) -> "Correspondence":
        """For a caller that will change the fingerprints, since several cases may share this one."""
        other = copy(self)
        other.prints, other._sites = dict(self.prints), {}
        return other

    def identify(self, term: Term, twin: Term, negated: bool) -> None:
        """From now on `term` stands for `twin`, although a folded constant may make them differ over the reals."""
        self.prints[term] = -self.prints[twin] % PRIME if negated else self.prints[twin]
        self._sites.clear()

    def refresh(self, term: Term) -> None:
        fingerprints([term], self.prints)
        self._sites.clear()

    def twins(self, term: Term) -> list[tuple[Term, bool]]:
        """The target's terms for a term of the source, the likeliest first, and whether each is negated."""
        own = self.prints[term]
        found = self._terms.get(unsigned(own), [])
        if len(found) > 1:
            place = self._places[term]
            same_place = [twin] if (twin := self._by_place.get(place)) else []
            others = sorted(found[:4 * MAX_GUESSES], key=lambda x: (x.op != term.op, x.op == "fneg"))
            found = list(dict.fromkeys(same_place + others))
        return [(twin, self.prints[twin] != own) for twin in found[:MAX_GUESSES]]

    def outputs(self, site: Site) -> Sequence[tuple[Site, bool]]:
        """The target's outputs, for a result that reaches the source's through moves and negations alone."""
        return self._outputs.get(site[0], ()) if site[1] == RESULT else ()

    def sites(self, site: Site) -> list[tuple[Site, bool]]:
        """The target's sites for a site of the source, the likeliest first, and whether each is negated."""
        if site not in self._sites:
            self._sites[site] = list(dict.fromkeys(self._likely_sites(site)))
        return self._sites[site]

    def _likely_sites(self, site: Site) -> Iterator[tuple[Site, bool]]:
        term, index = site
        if index == ON_NAN:
            alike = [twin for twin, _ in self.twins(term)] + self._heeding[:MAX_GUESSES]
            yield from (((twin, ON_NAN), False) for twin in alike)
            return
        if term.op == "arbitrary":
            yield from self.outputs(site)
            yield from (((twin, RESULT), False) for twin, _ in self.twins(term) if twin.type == term.type)
            return
        own = self._value(site)
        yield from self.outputs(site)
        if index < 0:
            for twin, negated in self.twins(term):
                yield (twin, index), negated
            others = self._by_value.get(unsigned(own), [])[:MAX_GUESSES]
        else:
            key = self._key(site)
            same_reader = self._by_reader.get(key, [])
            start = self._rank[site] % len(same_reader) if same_reader else 0
            others = (same_reader[start:start + MAX_GUESSES] + same_reader[:min(start, MAX_GUESSES)]
                      + self._by_value.get(key[1], [])[:MAX_GUESSES])
            if term.op in ("fpext", "fptrunc"):
                others += [(twin, at) for twin, _ in self.twins(term) for at in (RESULT, EXACT)]
        for other in others:
            yield other, self._value(other) != own
            if not own:
                yield other, True  # A function that is zero over the reals does not show its sign.

    @cached_property
    def _places(self) -> dict[Term, _Place]:
        return self._places_in(self._orders[0])

    @cached_property
    def _by_place(self) -> dict[_Place, Term]:
        return {place: term for term, place in self._places_in(self._orders[1]).items()}

    def _places_in(self, order: Sequence[Term]) -> dict[Term, _Place]:
        """Tells equal operations apart by how many like them follow."""
        counts: dict[tuple[int, str], int] = {}
        places = {}
        for term in reversed(order):
            key = unsigned(self._first_prints[term]), term.op
            counts[key] = counts.get(key, 0) + 1
            places[term] = *key, counts[key]
        return places

    def _index_outputs(self, source: Sequence[Term], target: Sequence[Term]) -> None:
        for term, twin in zip(source, target, strict=True):
            stack = [(term, False)]
            for _ in range(4 * MAX_GUESSES):
                if not stack:
                    break
                term, negated = stack.pop()
                if term.type == twin.type:
                    self._outputs.setdefault(term, []).append(((twin, RESULT), negated))
                if term.op in ("fneg", "select", "poison_if"):
                    passed = term.args[1:] or term.args
                    stack += [(arg, negated != (term.op == "fneg")) for arg in passed]

    def _value(self, site: Site) -> int:
        term, index = site
        if index == PRODUCT:
            return self.prints[term.args[0]] * self.prints[term.args[1]] % PRIME
        return self.prints[term.args[index] if index >= 0 else term]

    def _key(self, site: Site) -> tuple[int, int]:
        term, index = site
        reader = self._value((term, PRODUCT if term.op in MULTIPLY_ADDS and index in (0, 1) else RESULT))
        return unsigned(reader), unsigned(self._value(site))


def _reads(term: Term, with_product: bool) -> list[Site]:
    sites = [(term, index) for index, arg in enumerate(term.args) if isinstance(arg.type, Format)]
    return [(term, PRODUCT), *sites] if with_product and term.op in MULTIPLY_ADDS else sites
