"""What the quiz asks before a step is shown. Numbers are text, so that NaN and inf fit in JSON."""

from dataclasses import dataclass, field

import numpy as np

from tinygrad_edu.convert import Array
from tinygrad_edu.viz.derivation import Edge, Term, equation
from tinygrad_edu.viz.labels import Labels
from tinygrad_edu.viz.styles import TEXT


@dataclass
class Question:
    text: str
    answer: str  # a number, or a shape
    tolerance: float
    hint: str
    slips: list[tuple[str, str]] = field(default_factory=list)  # wrong answers, and what to say


def ask_share(edge: Edge, labels: Labels) -> Question:
    source, target = edge.source, edge.target
    if edge.is_scalar:
        incoming, local = TEXT.number(target.gradient), equation(edge.partial(), edge.rule())
        hint = f"Multiply {incoming} by the local derivative, {local}."
        if edge.is_overruled:
            hint = f"This op's rule does more than multiply. See what it does to {incoming}."
        return Question(
            f"{target.computation()}, and its gradient is {incoming}. What share goes back to "
            f"{edge.receiver}?",
            TEXT.number(edge.share),
            _part_of(edge.share, 0.01),
            hint,
            [
                (TEXT.number(edge.local), "That is the local derivative, without the gradient."),
                (incoming, "That is the incoming gradient, without the local derivative."),
                (TEXT.number(-edge.share), "Check the sign."),
            ],
        )
    given = f"{target.short} = {target.definition()}, and its gradient is {edge.g_name}."
    if all(labels.is_written_out(t.data) for t in [target, *(e.source for e in target.inputs)]):
        # The largest element suffers least from the rounding of the numbers in the picture.
        share = np.asarray(edge.share)
        index = np.unravel_index(np.abs(share).argmax(), share.shape)
        receiver = edge.receiver.replace(source.short, TEXT.element(source.short, index), 1)
        text = f"{given} What share goes back to {receiver}?"
        hint = f"The rule for all of {source.short} is {edge.summed_rule()}."
        return Question(text, TEXT.number(share[index]), _part_of(share[index], 0.03), hint)
    text = f"{given} What shape has the share that goes back to {edge.receiver}?"
    return Question(text, str(source.data.shape), 0, "A share has its input's shape.")


def ask_total(term: Term, shares: list[Array]) -> Question:
    written = [TEXT.number(share) for share in shares]
    return Question(
        f"{term.short} has received the shares {', '.join(written)}. What is its gradient?",
        TEXT.number(term.gradient),
        _part_of(term.gradient, 0.01) + _part_of(np.abs(shares).sum(), 0.0005),  # and rounding
        "Where paths meet, shares add up.",
        [(written[-1], "That is only the last share.")],
    )


def _part_of(x: Array, part: float) -> float:
    return part * abs(float(x)) if np.isfinite(x) else 0
