"""The results of `error` as text, and as rows for a notebook."""

import math
from decimal import ROUND_CEILING, Context, Decimal

from fmacontract.analysis.kinds import shown
from fmacontract.commands.error.results import ULP_BINS, Accuracy, FormError
from fmacontract.report.results import Report
from fmacontract.report.text import counted
from semantics.literals import decimal, parse_number

_BIN_NAMES = (*(f"up to {end:g}" for end in ULP_BINS), f"above {ULP_BINS[-1]:g}")


def bound_text(bound: float) -> str:
    """Four digits, rounded up so that what is printed is a bound too."""
    if not math.isfinite(bound):
        return "none"
    digits, exponent = f"{Context(prec=4, rounding=ROUND_CEILING).create_decimal(Decimal(bound)):.3e}".split("e")
    return f"{digits}e{int(exponent):+03d}" if bound else "0"


def _figures(form: FormError, has_reference: bool) -> dict[str, str]:
    if has_reference:
        ulps = f"{form.worst.ulps:.6g}" if math.isfinite(form.worst.ulps) else "not finite"
        return {"worst ulps found" if form.max_ulps is None else "max ulps": ulps,
                "absolute bound": bound_text(form.bound), "relative bound": bound_text(form.relative_bound),
                "rounding alone": bound_text(form.rounding_bound),
                **{f"{name} ulps": text for name, text in _statistics(form).items() if name != "max"}}
    worst = f"{form.worst.error:.4g}" if math.isfinite(form.worst.error) else "not finite"
    return {"absolute bound": bound_text(form.bound), "relative bound": bound_text(form.relative_bound),
            "worst found": worst, "share of bound": "-" if form.attained is None else f"{form.attained:.0%}",
            **{f"{name} ulps": text for name, text in _statistics(form).items()}}


def _statistics(form: FormError) -> dict[str, str]:
    return {name: "-" if value is None else f"{value:.3g}" for name, value in form.statistics().items()}


def _ranges(result: Accuracy) -> str:
    names: dict[str, list[str]] = {}
    for name, ends in result.ranges.items():
        fmt = result.subject.inputs[name]
        low, high = (decimal(fmt, parse_number(fmt, end.hex())) for end in ends)
        names.setdefault(f"= {low}" if low == high else f"in [{low}, {high}]", []).append(
            result.subject.spelled(name))
    return "; ".join(f"{', '.join(group)} {ends}" for ends, group in names.items())


def _changes(result: Accuracy) -> str:
    changes = result.changes
    return f"{changes['better']} better, {changes['worse']} worse, {changes['same']} the same"


def accuracy_text(report: Report[Accuracy]) -> str:
    return "\n".join("\n".join([*_lines(result), ""]) for result in report)


def _lines(result: Accuracy) -> list[str]:
    if not result.forms:
        return [f"{result.name}: unsupported: {result.reason}"]
    forms = result.forms
    reference = result.subject.reference_text
    bins = [f"  {name}" for name in _BIN_NAMES]
    columns = [_figures(form, bool(reference)) | dict(zip(bins, map(str, form.histogram()), strict=True))
               for form in forms.values()]
    rows = [("", *forms), *((name, *(column[name] for column in columns)) for name in columns[0])]
    rows.insert(len(rows) - len(_BIN_NAMES), ("samples, by ulps", "", ""))
    facts = _ranges(result), reference and f"against {reference}", f"{counted(result.subject.sites, 'site')} fused"
    lines = [f"{result.name}: {'; '.join(filter(None, facts))}"]
    lines += [f"  {name:18}{first:>12}{second:>12}".rstrip() for name, first, second in rows
              if not (name.startswith(" ") and first == second == "0")
              and not (reference and name == "relative bound" and first == second == "none")]
    if reference:
        is_swept = all(form.max_ulps is not None for form in forms.values())
        lines.append("  every input was tried" if is_swept else "  the worst found is a lower bound on the maximum")
    lines.append(f"  fused: {_changes(result)}")
    for name, form in forms.items():
        lines += [f"  {name}: {fault}" for fault in form.faults]
    for name, form in forms.items():
        lines.append(f"  worst input, {name} (gives {shown(form.worst.value)}):")
        lines += [f"    {result.subject.spelled(key)} = {value}" for key, value in form.worst.inputs.items()]
    return lines


def display_rows(result: Accuracy) -> list[dict[str, object]]:
    if not result.forms:
        return [{"name": result.name, "form": "unsupported", "faults": result.reason}]
    return [{"name": result.name, "form": name,
             **{f"ulps.{key.split()[0]}" if key.endswith("ulps") else key: text
                for key, text in _figures(form, bool(result.subject.reference_text)).items()},
             **{f"worst input.{result.subject.spelled(key)}": shown(value)
                for key, value in form.worst.inputs.items()},
             **{f"samples.{key}": count for key, count in result.changes.items() if name == "fused"},
             "faults": form.faults} for name, form in result.forms.items()]
