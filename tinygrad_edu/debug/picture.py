"""The picture of a watched run: the loss, and four measures of each layer over the steps."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tinygrad_edu.debug.findings import Findings
from tinygrad_edu.debug.record import Curve, Sample
from tinygrad_edu.viz import plots

HEALTHY = 1e-4, 1e-1  # the ratio of update to weight
MAX_NAMED = 7  # layers in a legend. More are told apart by a scale of colours
MAX_MARKED = 5

_TITLES = {
    "loss": "loss",
    "spread": "spread of the activations",
    "flat": "dead or saturated units",
    "gradient": "length of the gradient",
    "ratio": "update ÷ weight",
}
# The panel on which a kind shows best, if that is not the loss.
_PANELS = {
    **dict.fromkeys(["unscaled-input"], "spread"),
    **dict.fromkeys(["dead-relu", "saturated"], "flat"),
    **dict.fromkeys(["vanishing", "exploding", "no-gradient", "cut"], "gradient"),
    **dict.fromkeys(["rate-too-high", "rate-too-low", "no-zero-grad", "not-in-optimizer"], "ratio"),
}
_MARK = plots.COLOURS[1]


def draw(
    curve: Curve, samples: Sequence[Sample], guess: float | None, findings: Findings
) -> plots.Figure:
    figure = plots.Figure(figsize=(11.5, 6.2), dpi=100, layout="constrained")
    *panels, notes = figure.subplots(2, 3).flat
    axes = dict(zip(_TITLES, panels, strict=True))
    for name, ax in axes.items():
        ax.set(title=_TITLES[name], xlabel="step")
        ax.set_xlim(1 - 0.04 * max(curve.count, 2), 1.03 * max(curve.count, 2))
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        ax.spines[["top", "right"]].set_visible(False)
    _loss(axes["loss"], curve, guess)
    _layers(figure, axes, samples)
    _findings(axes, notes, findings)
    return figure


def _loss(ax: Any, curve: Curve, guess: float | None) -> None:
    losses = _drawable(curve.means)
    steps = np.minimum((np.arange(len(losses)) + 0.5) * curve.width + 0.5, curve.count)
    ax.plot(steps, losses, color="black", linewidth=1, marker="." if len(losses) < 30 else "")
    if guess:
        line = ax.axhline(guess, color="grey", linestyle="--", linewidth=1)
        plots.legend(ax, [line], ["guessing"], loc="best")
    if (known := losses[~np.isnan(losses)]).size and 0 < 20 * known.min() < known.max():
        ax.set_yscale("log")
    elif known.size and known.min() > 0:  # from 0, so that a flat loss looks flat
        ax.set_ylim(0, 1.15 * max(known.max(), guess or 0))


def _layers(figure: plots.Figure, axes: dict[str, Any], samples: Sequence[Sample]) -> None:
    labels = list(samples[0].layers) if samples else []
    shades = colormaps["viridis"](np.linspace(0, 0.9, len(labels)))
    is_few = len(labels) <= MAX_NAMED
    colours = [*plots.COLOURS[:1], *plots.COLOURS[2:], "grey"] if is_few else list(shades)
    steps = np.array([sample.step for sample in samples])
    lines: list[Any]
    for name in list(_TITLES)[1:]:
        ax, lines, is_empty = axes[name], [], True
        for label, colour in zip(labels, colours, strict=False):
            ys = _drawable([getattr(sample.layers[label], name) for sample in samples])
            shown = ys >= 0 if name == "flat" else ys > 0  # a log scale has no 0
            is_empty = is_empty and not shown.any()
            style = {"color": colour, "linewidth": 1.5 if is_few else 0.9}
            marker = "." if shown.sum() < 8 else ""
            lines += ax.plot(steps, np.where(shown, ys, np.nan), marker=marker, **style)
        if is_empty:
            ax.text(0.5, 0.85, "none", transform=ax.transAxes, ha="center", color="grey")
            ax.set_ylim(1e-3, 1)
        if name != "flat":
            ax.set_yscale("log")
            low, high = ax.get_ylim()
            wider = max(1, (30 * low / high) ** 0.5)  # so that a small change looks small
            ax.set_ylim(low / wider, high * wider)
    axes["flat"].set_ylim(-0.03, 1.03)
    axes["flat"].yaxis.set_major_formatter(PercentFormatter(1))
    low, high = axes["ratio"].get_ylim()
    band = axes["ratio"].axhspan(*HEALTHY, color=plots.COLOURS[2], alpha=0.12, linewidth=0)
    axes["ratio"].set_ylim(min(low, HEALTHY[0] / 3), max(high, HEALTHY[1] * 3))
    plots.legend(axes["ratio"], [band], ["healthy"], loc="best")

    if not is_few:
        scale = ScalarMappable(Normalize(-0.5, len(labels) - 0.5), ListedColormap(shades))
        bar = figure.colorbar(scale, ax=figure.axes, aspect=40, pad=0.01)
        ticks = np.unique(np.linspace(0, len(labels) - 1, 30).round().astype(int))
        bar.set_ticks(list(ticks), labels=[labels[i] for i in ticks], fontsize=8, parse_math=False)
        bar.ax.invert_yaxis()
    elif labels:
        plots.legend(figure, lines, labels, loc="outside upper center", ncols=min(len(labels), 4))


def _findings(axes: dict[str, Any], notes: Any, findings: Findings) -> None:
    notes.axis("off")
    marked, paragraphs = findings[:MAX_MARKED], []
    heights = dict.fromkeys(axes, 0.95)
    for number, finding in enumerate(marked, start=1):
        room = 44 * (16 // len(marked) - 1)
        text = textwrap.shorten(f"{number}. {finding}", room, placeholder=" …")
        paragraphs.append(textwrap.fill(text, 50, subsequent_indent="    "))
        if finding.step is not None:
            name = _PANELS.get(finding.kind, "loss")
            ax = axes[name]
            ax.axvline(finding.step, color=_MARK, linestyle=":", linewidth=1.2)
            circle = {"boxstyle": "circle, pad=0.2", "color": _MARK}
            style = {"color": "white", "weight": "bold", "ha": "center", "va": "center"}
            where = finding.step, heights[name], str(number)
            ax.text(*where, transform=ax.get_xaxis_transform(), bbox=circle, **style)
            heights[name] -= 0.12
    if more := len(findings) - len(marked):
        paragraphs.append(f"and {more} more")
    text = "\n".join(paragraphs) or textwrap.fill(repr(findings), 50)
    notes.text(-0.1, 1.05, text, va="top", fontsize=9, parse_math=False).set_in_layout(False)


def _drawable(numbers: Sequence[float]) -> Any:
    """NaN in place of what matplotlib's axes would overflow on."""
    array = np.array(numbers, float)
    return np.where(np.abs(array) < 1e100, array, np.nan)
