"""What only the course of the loss shows: a wrong rate, and a loss that is stuck, and why."""

import math
from collections.abc import Iterator

from tinygrad_edu.debug.findings import Finding, causes_first
from tinygrad_edu.debug.layer_checks import NARROW, cure_for_dead
from tinygrad_edu.debug.run import LEARNED, POOR, SOME_STEPS, UNTRAINED, Run, highest_rate
from tinygrad_edu.optim import Adam

# docs/debugging.md gives the reasons for these.
LEAP, BOLD, LONG_STRIDE = 0.5, 0.03, 0.3
CRAWL, TINY_RATE = 1e-4, 1e-5
NO_BETTER = 0.9  # of the error of guessing
FEW_STEPS, MANY_STEPS = 10, 200
DEEP = 20  # layers

_BROKEN = ("nan", "inf")
# These make the steps long, so the rate is not to blame.
_LENGTHEN_STEPS = ("no-zero-grad", "uphill", "unscaled-input", "small-batch")
_HARMLESS_IF_IT_LEARNS = ("unscaled-input", "no-activation", "copied-units", "small-batch")
_IN_THE_WAY = ("dead-relu", "saturated", "vanishing", "exploding", "no-gradient")


def verdict(run: Run, found: list[Finding]) -> list[Finding]:
    """What was `found` already, and what the course of the loss adds to it."""
    if run.steps >= FEW_STEPS or run.broke_at:
        checks = uphill, rate_too_high, rate_too_low, few_units_left
        found = [*found, *(finding for check in checks for finding in check(run))]
    if any(finding.kind in _LENGTHEN_STEPS for finding in found):
        found = [finding for finding in found if finding.kind != "rate-too-high"]
    if not run.first_rate <= TINY_RATE and any(finding.kind in _IN_THE_WAY for finding in found):
        found = [finding for finding in found if finding.kind != "rate-too-low"]  # it is a symptom
    return causes_first(found or no_better_than_guessing(run))


def of_the_graph(run: Run) -> Iterator[Finding]:
    """What `diagnose` would say, less the doubtful signs in a run that learns all the same."""
    has_learned = run.is_below(LEARNED)
    # A linear model has nothing that a large input could saturate or switch off.
    copes = not run.layers.has_activations and run.is_below(NO_BETTER)
    for finding in run.design:
        is_harmless = has_learned or (finding.kind == "unscaled-input" and copes)
        if not (is_harmless and finding.kind in _HARMLESS_IF_IT_LEARNS):
            yield finding
    is_stuck = not run.is_below(UNTRAINED) or (run.is_flat() and not run.is_below(POOR))
    for finding in run.state:
        is_shown = is_stuck and not run.is_contest and finding.kind in _IN_THE_WAY
        if is_shown or finding.kind in _BROKEN:
            yield finding


def uphill(run: Run) -> Iterator[Finding]:
    is_meant = not run.recent.kind or (run.optimizer is not None and run.optimizer.maximize)
    if _climbs(run) and not is_meant and not run.curve.last <= run.curve.first:
        yield Finding(
            "uphill",
            f"The updates go along the gradient, and the loss rose from {run.curve.first:.3g} to "
            f"{run.curve.last:.3g}. The gradient points uphill, so subtract it, as in "
            "p.data -= lr * p.grad, unless the loss is meant to rise.",
            1,
        )


def _climbs(run: Run) -> bool:
    slopes = [slope for slope, step, _ in run.layers.all("slope") if step <= 2 and slope]
    return bool(slopes) and min(slopes) > 0


def rate_too_high(run: Run) -> Iterator[Finding]:
    curve, level, ratios = run.curve, run.level(), run.layers.all("ratio")
    if not ratios or not curve.first > 0 or _climbs(run):
        return
    ratio, step, label = max([r for r in ratios if r[0] >= LEAP and r[1] <= 2] or ratios)
    stride = max(run.layers.all("stride"))[0]
    usual = curve.first  # or what guessing would cost, if the first batch was easier than that
    if level is not None and run.first_error > 0:
        usual *= max(1, (run.recent.baseline() or 0) / run.first_error)
    spike, end = curve.peak / usual, curve.quarter(3) / usual
    is_deep = run.layers.has_activations  # a long step does a linear model no lasting harm
    if run.broke_at or level is None:
        is_high = not end < 100 and spike > 100
    elif end > 3 and level > 1:
        is_high = ratio >= 0.1 or end > 100
    elif _first_ratio(run) < BOLD and not run.is_warming_up():
        is_high = False  # a stray leap comes from a spike in the gradient
    elif level >= NO_BETTER:
        is_high = ratio >= LEAP and (spike > 2 or (stride >= LONG_STRIDE and end > 0.8 and is_deep))
    else:
        is_wild = ratio >= LEAP and stride >= LONG_STRIDE and spike > 2
        is_high = is_wild and level >= LEARNED and is_deep
    if is_high:
        peak = f"rose to {curve.peak:,.4g}" if curve.peak > 1.5 * curve.first else "has not fallen"
        times = f"{ratio:.3g}" if math.isfinite(ratio) else "very many"
        yield Finding(
            "rate-too-high",
            f"{_capital(run.rate(step))} is too high. Step {step} changed {_layer(label)} by "
            f"{times} times the size of its weights, where 0.001 to 0.01 is usual, and the "
            f"loss {peak} from {curve.first:.3g}. A gradient holds only nearby, so such steps "
            f"overshoot. Start again with {_lower_rate(run)}.",
            step,
        )


def rate_too_low(run: Run) -> Iterator[Finding]:
    ratios, lengths, level = run.layers.all("ratio"), run.layers.all("gradient"), run.level()
    if not ratios or run.broke_at or not max(lengths, default=[0])[0]:
        return
    ratio, step, _ = max(ratios)
    if ratio >= CRAWL or ratio * run.steps > 0.02 or run.is_warming_up():
        return
    if level is None:  # perhaps it has converged
        if not run.first_rate <= TINY_RATE or run.curve.quarter(3) < 0.8 * run.curve.quarter(0):
            return
    elif level < UNTRAINED or (level > 2 and run.curve.quarter(3) < run.curve.quarter(0) / 2):
        return
    if not ratio and run.optimizer is None:
        yield Finding(
            "call-order",
            "backward() gave a gradient, but the update left every weight exactly as it was. "
            "Clear the gradients before backward(), and not between it and the update. If that is "
            "so already, raise the learning rate.",
            step,
        )
        return
    for label, layer in run.layers.samples[-1].layers.items():
        if layer.flat > 0.5 and label not in run.layers.relus and not run.first_rate <= TINY_RATE:
            yield Finding(
                "saturated",
                f"The loss is stuck at {run.curve.quarter(3):.3g}, and after {_layer(label)}, "
                f"{layer.flat:.0%} of the activations are at the flat ends of their curve. Almost "
                "no gradient passes there, so the weights hardly move. Start with smaller weights, "
                "and inputs of a size near 1.",
                step,
            )
            return
    yield Finding(
        "rate-too-low",
        f"{_capital(run.rate(step))} is too low. No step changed a layer by more than "
        f"{ratio:.1g} of the size of its weights, where 0.001 to 0.01 is usual. So the weights are "
        f"still where they started, and the loss is still {run.curve.quarter(3):.3g}. "
        f"Try {_higher_rate(run)}.",
        step,
    )


def _first_ratio(run: Run) -> float:
    return max((r for r, step, _ in run.layers.all("ratio") if step == 1), default=0)


def _lower_rate(run: Run) -> str:
    if run.optimizer is None:
        return "a rate that is at least 10 times lower"
    rate = max(run.first_rate, highest_rate(run.optimizer))
    return f"a lower rate, such as {min(_suitable(run), rate / 10):g}"


def _higher_rate(run: Run) -> str:
    if run.optimizer is None:
        return "a rate that is 100 times higher"
    return f"a higher rate, such as {max(_suitable(run), run.first_rate * 10):g}"


def _suitable(run: Run) -> float:
    """The power of ten that would have made the first update about 1% of the weights."""
    ratio = _first_ratio(run)
    if not (0 < ratio < math.inf and run.first_rate > 0):
        return 0.01
    return float(10.0 ** round(math.log10(run.first_rate * 0.01 / ratio)))


def few_units_left(run: Run) -> Iterator[Finding]:
    """A healthy layer has some dead units, so they count only when the loss is stuck."""
    if run.steps < SOME_STEPS or not run.is_flat() or (run.level() or 0) < POOR:
        return
    for label, units in run.layers.relus.items():
        dead, width = units.dead(), len(units.last_on)
        if dead and (width - dead <= 2 or dead >= 0.9 * width):
            which = f"unit {units.last_on.argmin()} is" if dead == 1 else f"{dead} units are"
            shares = [(step, x) for x, step, name in run.layers.all("flat") if name == label]
            cure = cure_for_dead(width)
            if dead / width - shares[0][1] > 0.5 and _first_ratio(run) >= BOLD:
                cure = f"They died in training, from long steps, so use {_lower_rate(run)}."
            yield Finding(
                "dead-relu",
                f"The loss is stuck at {run.curve.quarter(3):.3g}, and of the {width} relus after "
                f"{_layer(label)}, {which} dead: off for every recent sample. Below 0 relu's slope "
                f"is 0, so no gradient brings a dead unit back. {cure}",
                next((step for step, share in shares if share >= dead / width), None),
            )
            return


def no_better_than_guessing(run: Run) -> Iterator[Finding]:
    """The last resort, for when nothing else was found."""
    level = run.level()
    if level is None or run.steps < SOME_STEPS or not UNTRAINED <= level < 1.5 or run.broke_at:
        return
    seen = (
        f"After {run.steps:,} steps the model does {'no' if level >= 0.97 else 'hardly'} better "
        f"than guessing: its error is {run.recent.error():.3g}, and an answer that ignores the "
        f"input gets {run.recent.baseline(lately=True):.3g}."
    )
    pairing = run.recent.pairing()
    if pairing and pairing.is_noisy:
        return
    is_slow = max(run.layers.all("ratio"), default=[1])[0] < 10 * CRAWL and not run.is_warming_up()
    has_stalled = is_slow and run.curve.quarter(3) > 0.99 * run.curve.quarter(0)
    # With no rows to compare, a small gain may be all that there is to learn.
    is_stuck = level >= (0.95 if pairing else 0.99) and (
        (run.steps >= MANY_STEPS and run.is_flat(0.003))
        or (run.steps >= 2 * SOME_STEPS and has_stalled)
    )
    widths = [len(units.last_on) for units in run.layers.relus.values()]
    # A network gains a little even from random targets, since it learns some of them by heart.
    may_memorise = run.steps >= 2 * SOME_STEPS and run.layers.has_activations
    if pairing and pairing.is_random and (level >= NO_BETTER or may_memorise):
        yield Finding(
            "guessing",
            f"{seen} Similar inputs have similar targets no more often than by chance, so "
            "there may be nothing to learn. Check the pairing: shuffle X and y with one and the "
            "same order, as data.batches(X, y) does. A very hard or noisy task looks the same.",
            run.steps,
        )
    # A loss that weighs its classes, or forgives outliers, does not aim at a low error.
    elif is_stuck and run.recent.rows() >= 32 and run.guessing_loss():
        if is_slow:
            advice = f"The weights move very slowly. Try {_higher_rate(run)}."
        elif widths and min(widths) <= NARROW:
            advice = f"A layer of {min(widths)} units has no slack. Use more, such as {4 * NARROW}."
        elif not run.layers.has_activations and len(run.layers.samples[0].layers) == 1:
            advice = "One layer can only draw a line. Add a hidden layer with an activation."
        elif len(run.layers.samples[0].layers) > DEEP:
            advice = "Little gets through so many layers. Use fewer, or add skip connections."
        elif pairing:
            is_adam = isinstance(run.optimizer, Adam)
            edit = "a rate that is 10 times lower" if is_adam else "optim.Adam with lr=0.001"
            advice = f"The inputs do tell the targets apart. Try {edit}."
        else:
            advice = "Check the pairing: each row of X must still have its own target."
        yield Finding("stuck", f"{seen} And the loss is hardly falling. {advice}", run.steps)


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _layer(label: str) -> str:
    path, _, kind = label.rpartition(": ")
    return f"layer {path} ({kind})" if path else label
