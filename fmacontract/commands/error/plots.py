"""Pictures of the results of `error`. They need matplotlib, and touch none of its global state."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fmacontract.commands.error.results import Accuracy
from fmacontract.support import files
from fmacontract.support.errors import InputError
from proofs.bounds.grid import Boxes
from semantics.arrays import evaluate_arrays, from_bits
from semantics.formats import BOOL, Format
from semantics.terms import inputs_of

try:
    from matplotlib.colors import ListedColormap
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch
    from matplotlib.ticker import FixedLocator, NullLocator
except ImportError:
    raise InputError("plots need matplotlib: pip install 'fmacontract[plot]'") from None

KINDS = ("ulps", "input", "signs")
FORMATS = ("png", "svg", "pdf")
MAX_PLOTTED = 12
MAP_PIXELS = 256
MAX_ULPS = 1e20
LINEAR_ULPS = 4.0  # Larger errors get a logarithmic axis.

_FORM_COLOURS = {"as written": "#0072b2", "fused": "#e69f00"}
_SIGN_COLOURS = ("#3b6fb6", "#f5f0dc", "#d1493f", "#222222")


class Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return _encoded(self, "png")


def _encoded(picture: Figure, format_: str) -> bytes:
    buffer = io.BytesIO()
    picture.savefig(buffer, format=format_)
    return buffer.getvalue()


def picture_format(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()[1:]
    if suffix not in FORMATS:
        raise InputError(f"--plot: the name must end in .{', .'.join(FORMATS)}", os.fspath(path))
    return suffix


def save(picture: Figure, path: str | os.PathLike[str]) -> None:
    files.write(path, _encoded(picture, picture_format(path)))


def figure(results: Sequence[Accuracy], kind: str | None = None, against: str | None = None) -> Figure:
    if kind not in (None, *KINDS):
        raise InputError(f"unknown plot '{kind}': expected {', '.join(KINDS)}")
    rows = [(result, row) for result in results for row in _rows(result, kind)]
    if not rows:
        needs = "exactly two inputs that vary" if kind == "signs" else "a measured result and an input that varies"
        raise InputError(f"nothing to plot: this needs {needs}")
    if len({id(result) for result, _ in rows}) > MAX_PLOTTED:
        raise InputError(f"more than {MAX_PLOTTED} results to plot; choose one with --function")
    width = 6.0 if kind in ("ulps", "input") else 10.0
    picture = Picture(figsize=(width, 3.9 * len(rows)), layout="constrained")
    for panel, (result, row) in zip(picture.subfigures(len(rows), squeeze=False)[:, 0], rows, strict=True):
        if row == ["signs"]:
            _sign_maps(panel, result)
            continue
        panel.suptitle(_literal(result.name), fontweight="bold")
        for axes, name in zip(panel.subplots(1, len(row), squeeze=False)[0], row, strict=True):
            if name == "ulps":
                _histogram(axes, result)
            else:
                _against_input(axes, result, against or _varying(result)[0])
    return picture


def _literal(name: str) -> str:
    """matplotlib reads `$` as the start of a formula."""
    return name.replace("$", r"\$")


def _varying(result: Accuracy) -> list[str]:
    used = inputs_of(result.subject.forms or ())
    return [name for name, (low, high) in result.ranges.items() if low < high and name in used]


def _rows(result: Accuracy, kind: str | None) -> list[list[str]]:
    varying, forms = _varying(result), result.subject.forms
    has_map = forms and len(varying) == 2 and all(isinstance(type_, Format) for type_ in inputs_of(forms).values())
    if has_map and kind is None and result.forms:
        has_map = len(np.unique(_signs(result))) > 1
    rows = [["ulps", "input"] if result.forms and varying else [], ["signs"] if has_map else []]
    return [row for row in ([name for name in row if kind in (None, name)] for row in rows) if row]


def _largest(result: Accuracy) -> float:
    """The end of the error axis. Errors beyond it, infinite ones too, are drawn there."""
    largest = [form.statistics()["max"] or 0.0 for form in result.forms.values()]
    if result.subject.reference:
        largest += [form.worst.ulps for form in result.forms.values() if np.isfinite(form.worst.ulps)]
    return min(max(0.5, *largest), MAX_ULPS)


def _logarithmic(axis: Any, set_scale: Any, largest: float) -> None:
    decades = int(np.log10(largest))
    set_scale("symlog", linthresh=1, linscale=max(1, decades / 8))
    axis.set_major_locator(FixedLocator([0, *10.0 ** np.arange(0, decades + 1, decades // 6 + 1)]))
    axis.set_minor_locator(NullLocator())


def _histogram(axes: Any, result: Accuracy) -> None:
    largest = _largest(result)
    edges = np.linspace(0, largest, 31)
    if largest > LINEAR_ULPS:
        edges = np.concatenate([np.linspace(0, 1, 8, endpoint=False), np.geomspace(1, largest, 25)])
        _logarithmic(axes.xaxis, axes.set_xscale, largest)
        axes.set_yscale("log")
    for name, form in result.forms.items():
        counts = np.histogram(np.minimum(form.ulps, largest), edges)[0]
        axes.stairs(counts, edges, fill=True, alpha=0.25, color=_FORM_COLOURS[name])
        axes.stairs(counts, edges, linewidth=1.5, color=_FORM_COLOURS[name], label=name)
    changes = result.changes
    axes.set(xlabel="error (ulps)", ylabel="samples", xlim=(0, largest),
             title=f"fused: {changes['better']} better, {changes['worse']} worse")
    axes.legend()


def _against_input(axes: Any, result: Accuracy, name: str) -> None:
    name = next((key for key in result.samples if result.subject.spelled(key) == name), name)
    if name not in result.samples:
        raise InputError(f"no input is named '{name}'; the inputs are {', '.join(result.samples)}")
    largest, (title, origin, ends) = _largest(result), _axis(result, name)
    for label, form in result.forms.items():
        axes.scatter(np.clip(result.samples[name] - origin, *ends), np.minimum(form.ulps, largest), s=6, alpha=0.55,
                     linewidths=0, color=_FORM_COLOURS[label], label=label)
        if result.subject.reference:
            worst = form.worst.inputs[name]
            at = np.clip(from_bits(result.subject.inputs[name], worst.lanes) - origin, *ends)
            axes.scatter(at, [min(form.worst.ulps, largest)], marker="x", color=_FORM_COLOURS[label], clip_on=False)
    if largest > LINEAR_ULPS:
        _logarithmic(axes.yaxis, axes.set_yscale, largest)
    axes.set(xlabel=title, ylabel="error (ulps)", ylim=(0, None))
    axes.legend(markerscale=2.5, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)


def _signs(result: Accuracy) -> list[Any]:
    """For each form, an image of indices into the sign colours."""
    subject, (across, up) = result.subject, _varying(result)
    box = Boxes.of(subject.inputs, result.ranges)
    steps = box.at(np.tile(np.linspace(0, 1, MAP_PIXELS), (len(box.names), 1)))
    inputs = {name: row[None, :] if name == across else row[:, None] if name == up else row[:1]
              for name, row in zip(box.names, steps, strict=True)}
    return [np.where(np.isnan(value), 3, np.sign(value) + 1) if value.dtype == np.float64 else value * 2.0
            for value in evaluate_arrays(subject.forms or (), inputs, subject.environment.first_case())]


def _sign_maps(panel: Any, result: Accuracy) -> None:
    maps = _signs(result)
    is_predicate = result.subject.forms and result.subject.forms[0].type == BOOL
    labels = ("false", "", "true", "") if is_predicate else ("negative", "zero", "positive", "NaN")
    (x_label, _, x_ends), (y_label, _, y_ends) = (_axis(result, name) for name in _varying(result))
    both = panel.subplots(1, 2, sharex=True, sharey=True)
    for axes, title, image in zip(both, _FORM_COLOURS, maps, strict=True):
        axes.imshow(image, cmap=ListedColormap(_SIGN_COLOURS), vmin=0, vmax=3, origin="lower", aspect="auto",
                    interpolation="nearest", extent=(*x_ends, *y_ends))
        axes.set(title=title, xlabel=x_label)
        axes.locator_params(nbins=5)
    both[0].set_ylabel(y_label)
    patches = [Patch(facecolor=_SIGN_COLOURS[i], edgecolor="grey", label=labels[i])
               for i in np.unique(maps).astype(int)]
    both[1].legend(handles=patches, loc="upper left", bbox_to_anchor=(1.02, 1))
    panel.suptitle(f"{_literal(result.name)}: the sign differs at {np.mean(maps[0] != maps[1]):.1%} of the points",
                   fontweight="bold")


def _axis(result: Accuracy, name: str) -> tuple[str, float, tuple[float, float]]:
    """A label, an origin and the ends. A very narrow range is measured from its start, which tick marks can show."""
    (low, high), label = result.ranges[name], _literal(result.subject.spelled(name))
    if 0 < high - low < 1e-4 * abs(low):
        return f"{label} - {low!r}", low, (0.0, high - low)
    return label, 0.0, (max(low, -1e300), min(high, 1e300))
