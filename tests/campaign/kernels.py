"""PTX kernels through ptxas. It is taken to be right, so a `wrong` verdict is a fault in our models."""

import random
import re
import tempfile
from pathlib import Path

import fmacontract
from tests.campaign.findings import Findings
from tests.harness import run
from tests.machine.gpu import programs

# By the manual, each of these gives another result for some subnormal once it flushes.
_FLUSHING_SHOWS = re.compile(r"""
      (add|sub|mul|fma|mad|div|sqrt|rcp|min|max|neg|abs)\S+\ %\w+(,\ %\w+)+
    | setp\.(?!num|nan).*
    | cvt\.(rpi|r[mp]\.ftz\.bf16|ftz\.f64|ftz\.f32\.bf16).*""", re.VERBOSE)
_FLUSHING_TWINS = [(form, form.replace(".ftz", "")) for form in programs.FORMS
                   if ".ftz" in form and _FLUSHING_SHOWS.fullmatch(form)]
# A source, what is compiled in its place, and whether that is legal.
FORM_PAIRS = [*((form, form, True) for form in programs.FORMS),
              *((*pair, False) for twins in _FLUSHING_TWINS for pair in (twins, twins[::-1]))]


def judged(pairs, architecture):
    """A result for each source against the cubin of its target."""
    with tempfile.TemporaryDirectory() as folder:
        source, target, cubin = (Path(folder, name) for name in ("source.ptx", "target.ptx", "target.cubin"))
        for side, path in enumerate((source, target)):
            path.write_text(programs.module({f"k{at}": pair[side] for at, pair in enumerate(pairs)}, architecture))
        run("ptxas", f"-arch=sm_{architecture}", target, "-o", cubin)
        results = {result.name: result for result in fmacontract.check(source, cubin, timeout=3)}
    return [results[f"k{at}"] for at in range(len(pairs))]


def _findings(pairs, architecture):
    found = Findings()
    for (source, target, is_legal), result in zip(pairs, judged(pairs, architecture), strict=True):
        found.note_known(result.verdict, is_legal, source, target, result.describe())
    return found


def findings(seeds):
    bodies = [programs.random_body(random.Random(seed)) for seed in seeds]
    return _findings([(body, body, True) for body in bodies], random.Random(seeds[0]).choice((75, 80, 90, 100, 120)))


def findings_on_forms(seeds):
    return _findings([FORM_PAIRS[seed % len(FORM_PAIRS)] for seed in seeds], 90)
