"""The steps through a drawing: what each one says, highlights and reveals.

Things are named by their ids in the SVG, and called what the picture calls them.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from tinygrad_edu.describe import nonfinite
from tinygrad_edu.engine.hook import unwatched
from tinygrad_edu.viz.derivation import Derivation, Edge, Term, census, total_share
from tinygrad_edu.viz.folding import Arrow, Box, Plan
from tinygrad_edu.viz.labels import SHARES_IN_A_BOX, Labels, gradient_id
from tinygrad_edu.viz.steps.questions import Question, ask_share, ask_total
from tinygrad_edu.viz.styles import TEXT

NUDGE = 0.001
_SHARES_IN_A_STEP = 12  # written out in a sum
_MAX_RESULTS = 40
_MAX_WARNINGS = 2  # in a step


@dataclass
class Step:
    phase: str  # Forward, Backward or Result
    sentence: str
    highlight: list[str]
    look: list[str]  # what to bring into view, the most needed first
    reveal: list[str] = field(default_factory=list)  # gradients and arrows' labels, hidden so far
    so_far: dict[str, str] = field(default_factory=dict)  # what stands in for a hidden gradient
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # why a NaN or inf arises here
    question: Question | None = None


@np.errstate(all="ignore")
def story(derivation: Derivation, plan: Plan, labels: Labels, blank: bool) -> list[Step]:
    """The forward pass, and then the backward pass and its result, if there is one."""
    teller = _Teller(derivation, plan, labels)
    backward = derivation.has_gradients and not blank
    steps = list(teller.forward())
    if backward:
        steps += [*teller.backward(), teller.result()]
    elif derivation.has_gradients:
        top, arrows = [derivation.output.id], [arrow.id for arrow in plan.arrows]
        steps.append(Step("Backward", "Now fill in the blanks, from the end.", top, top, arrows))
    with unwatched():
        teller.warn(steps, backward)
    return steps


class _Teller:
    def __init__(self, derivation: Derivation, plan: Plan, labels: Labels) -> None:
        self.derivation, self.plan, self.labels = derivation, plan, labels
        self.top = derivation.output
        self.goal = self.top.short if self.top.data.size == 1 else f"the sum of {self.top.short}"
        self.box_of = {term: box for box in plan.boxes for term in box.terms}
        self.arrow_of = {edge: arrow for arrow in plan.arrows for edge in arrow.edges}
        self.into: defaultdict[Box, list[Arrow]] = defaultdict(list)
        for arrow in plan.arrows:
            self.into[arrow.target].append(arrow)
        self.to_come = {term: term.shares() for box in plan.boxes for term in box.shown}
        self.received: defaultdict[Term, list[list[Edge]]] = defaultdict(list)

    def layer(self, box: Box) -> str:
        """The title of the frame around a box, in quotes. A folded box has a title of its own."""
        if box.title or not box.frames:
            return ""
        return f"“{self.derivation.names.layer(box.frames[-1][0])}”"

    def within(self, box: Box, sentence: str) -> str:
        return f"In {layer}: {sentence}" if (layer := self.layer(box)) else sentence

    def of_layer(self, term: Term) -> str:
        """Tells one layer's `weight` from another's."""
        return f" in {self.layer(self.box_of[term])}" if term.short != term.name else ""

    def gradient(self, term: Term) -> str:
        return TEXT.derivative(self.top.short, term.short)

    def forward(self) -> Iterator[Step]:
        leaves = [box for box in self.plan.boxes if not self.into[box] and not box.title]
        named = [box.terms[0] for box in leaves if box.terms[0].name]
        free = [term.computation() for term in named if not self.box_of[term].frames]
        given = [*free[:4], *[f"{len(free) - 4:,} more"] * (len(free) > 4)]
        given += ["the layers' parameters"] * (len(named) > len(free))
        ids = [box.id for box in sorted(leaves, key=lambda box: bool(box.frames))]
        sentence = f"We start from {'; '.join(given) or 'the inputs'}."
        notes = [self.plan.note] if self.plan.note else []
        yield Step("Forward", sentence, ids, ids or [self.plan.boxes[0].id], notes=notes)
        for box in (box for box in self.plan.boxes if box.id not in ids):
            term, arrows = box.terms[-1], self.into[box]
            if box.title:
                gives = term.computation(definition=False)
                sentence = f"Run “{box.title}” ({census(box.terms)}). It gives {gives}."
            else:
                sentence = self.within(box, f"Compute {term.computation()}.")
            look = [box.id, *(arrow.source.id for arrow in arrows)]
            yield Step("Forward", sentence, [box.id, *(arrow.id for arrow in arrows)], look)

    def backward(self) -> Iterator[Step]:
        top, name = self.top, self.top.short
        sentence = (
            f"Going back starts at {self.gradient(top)} = 1: {name} changes as fast as itself."
        )
        if top.data.ndim:
            sentence = f"Going back starts with a gradient of 1 for each element of {name}. "
            sentence += f"So the gradients are those of {self.goal}."
        yield Step("Backward", sentence, [top.id], [top.id], [gradient_id(top)])
        for box in reversed(self.plan.boxes):
            if unfinished := [term for term in box.shown if self.to_come[term]]:
                yield self.inside(box, unfinished)
            for arrow in self.into[box]:
                if edges := [edge for edge in arrow.edges if edge.carries]:
                    yield from self.along(arrow, edges)

    def inside(self, box: Box, terms: list[Term]) -> Step:
        """A folded box's results also get shares from within it, which no arrow shows."""
        found = "; ".join(f"{self.gradient(t)} = {TEXT.numbers(t.gradient)}" for t in terms)
        sentence = f"Inside “{box.title}”, more shares go back, and they add up to {found}."
        ids = [gradient_id(term) for term in terms]
        return Step("Backward", sentence, [box.id], [*ids, box.id], ids)

    def along(self, arrow: Arrow, edges: list[Edge]) -> Iterator[Step]:
        """An arrow's share, and then each sum that it completes."""
        ends = [arrow.source.id, arrow.target.id]
        look = [
            arrow.id,
            gradient_id(edges[0].source),
            ends[0],
            gradient_id(edges[0].target),
            ends[1],
        ]
        step = Step("Backward", self.passing(arrow, edges), [arrow.id, *ends], look, [arrow.id])
        if len(edges) == 1 and not arrow.target.title:
            question = step.question = ask_share(edges[0], self.labels)
            question.text = self.within(arrow.target, question.text)
        sums = []
        for term in arrow.source.shown:
            if arrived := [edge for edge in edges if edge.source is term]:
                gone = set(arrived)
                self.to_come[term] = [edge for edge in self.to_come[term] if edge not in gone]
                self.received[term].append(arrived)
                if self.to_come[term] or len(self.received[term]) > 1:
                    self.count_in(term, step)
                    sums += [] if self.to_come[term] else [self.adding(term)]
                else:
                    step.reveal.append(gradient_id(term))
        yield from [step, *sums]

    def passing(self, arrow: Arrow, edges: list[Edge]) -> str:
        edge, source = edges[0], edges[0].source
        sender = f"“{arrow.target.title}”" if arrow.target.title else edge.target.short
        if any(other.source is not source for other in edges):
            sentence = f"{sender} sends {len(edges):,} shares back to “{arrow.source.title}”."
        elif arrow.target.title or len(edges) > 1:
            share = TEXT.numbers(total_share(edges))
            many = f"{len(edges):,} shares, which come to" if edges[1:] else "its share,"
            sentence = f"From {sender}, {source.short} gets {many} {share}."
        elif edge.is_scalar:
            sentence = (
                f"The incoming gradient {self.gradient(edge.target)} = "
                f"{TEXT.number(edge.target.gradient)} times the local derivative {edge.slope()} "
                f"gives {source.short} a share of {edge.product()}."
            )
        else:
            is_in_sight = len(source.uses) == 1 and source.data.ndim
            how = "a share by" if edge.formula is None else "the share"
            share = "its whole gradient" if is_in_sight else TEXT.numbers(edge.share)
            sentence = (
                f"With the incoming gradient {self.gradient(edge.target)} as {edge.g_name}, "
                f"{edge.receiver} gets {how} {edge.summed_rule()}, which is {share}."
            )
        return self.within(arrow.target, sentence)

    def shares(self, term: Term) -> list[str]:
        return [TEXT.numbers(total_share(edges)) for edges in self.received[term]]

    def sum_so_far(self, term: Term) -> str:
        """`1 + 3 = 4`, or only the total if that would be long."""
        received = self.received[term]
        total = total_share([edge for edges in received for edge in edges])
        short = 1 < len(received) <= _SHARES_IN_A_STEP and total.ndim <= 1 and total.size <= 4
        return (f"{TEXT.total(self.shares(term))} = " if short else "") + TEXT.numbers(total)

    def count_in(self, term: Term, step: Step) -> None:
        """Show the running total of a term that has several shares."""
        left, come = self.to_come[term], sum(map(len, self.received[term]))
        if term.data.ndim:
            in_box = f"{come:,} of {come + len(left):,} shares"
        elif come + len(left) > SHARES_IN_A_BOX:
            in_box = (
                f"grad = {self.sum_so_far(term).split(' = ')[-1]} so far" if left else "grad = ?"
            )
        else:
            in_box = f"grad = {TEXT.total(self.shares(term))}{' + ?' * len(left) or ' = ?'}"
        step.so_far[gradient_id(term)] = in_box
        if not left:
            step.notes.append(f"That is the last of the shares for {term.short}.")
            return
        boxes = dict.fromkeys(self.box_of[edge.target] for edge in left)
        names = [f"“{box.title}”" if box.title else box.terms[0].short for box in boxes]
        step.notes.append(
            f"So far, {term.short} has {self.sum_so_far(term)}. Still to come: {len(left):,} "
            f"share{'s' * (len(left) > 1)}, from {', '.join(names[:3] + ['…'] * (len(names) > 3))}."
        )

    def adding(self, term: Term) -> Step:
        box, edges, ids = self.box_of[term], term.shares(), [gradient_id(term)]
        arrows = list(dict.fromkeys(self.arrow_of[edge].id for edge in edges))
        used = f"{term.short} was used {len(edges):,} times"
        sentence = f"{used}, so its shares add up: {self.gradient(term)} = {self.sum_so_far(term)}."
        step = Step("Backward", self.within(box, sentence), [box.id, *arrows], [], ids)
        step.look = [*ids, box.id, *arrows]
        if term.data.ndim == 0 and len(self.received[term]) <= _SHARES_IN_A_STEP:
            step.question = ask_total(term, [total_share(part) for part in self.received[term]])
        return step

    def result(self) -> Step:
        inputs = [term for term in self.derivation.terms if term.kind == "parameter"]
        # The graph's own inputs come first, then the layers' weights, and last what is folded.
        inputs.sort(
            key=lambda term: (bool(self.box_of[term].title), bool(self.box_of[term].frames))
        )
        notes = [self.meaning(term) for term in inputs[:_MAX_RESULTS] if term.gradient is not None]
        notes += [f"And {len(inputs) - _MAX_RESULTS:,} more."] * (len(inputs) > _MAX_RESULTS)
        ids = list(dict.fromkeys(self.box_of[term].id for term in inputs))
        sentence = (
            f"Each input's gradient says what a small nudge to it does to {self.goal}, as long as "
            "the slope holds."
        )
        return Step("Result", sentence, ids, ids, notes=notes)

    def meaning(self, term: Term) -> str:
        gradient, name = np.asarray(term.gradient), term.short
        stated = f"{self.gradient(term)}{self.of_layer(term)} = {TEXT.numbers(gradient)}."
        if not nonfinite.is_finite(gradient):
            return f"{stated} That predicts nothing about a nudge."
        if not gradient.any():
            return f"{stated} A small nudge to {name} hardly moves {self.goal}."
        index = np.unravel_index(np.abs(gradient).argmax(), gradient.shape)
        slope, steepest = float(gradient[index]), ", its steepest element," * (gradient.size > 1)
        return (
            f"{stated} Raise {TEXT.element(name, index)}{steepest} by {NUDGE}, and {self.goal} "
            f"{'rises' if slope > 0 else 'falls'} by about {TEXT.number(abs(slope) * NUDGE)}."
        )

    def warn(self, steps: list[Step], backward: bool) -> None:
        """Give the cause of each NaN or inf at the step where it arises."""
        terms = {term.node: term for term in self.derivation.terms if term.node is not None}
        found = {n: t.gradient for n, t in terms.items() if backward and t.gradient is not None}
        going_back, spoiled = nonfinite.backward_faults(list(terms), found)
        faults = [(fault, "Forward") for fault in nonfinite.forward_faults(list(terms), spoiled)]
        if all(fault.kind == "masked-nan" for fault, _ in faults):  # else bad gradients follow
            faults += [
                (f, "Backward") for f in [*going_back, *nonfinite.mended(list(terms), found)]
            ]
        for fault, phase in faults:
            term = terms[fault.node]
            step = self.step_of(term, fault.kind, [step for step in steps if step.phase == phase])
            name = f"{term.short} = {term.definition()}" if term.op else term.short
            if len(step.warnings) < _MAX_WARNINGS:
                step.warnings.append(f"{name} {fault.what}: {fault.why}")

    def step_of(self, term: Term, kind: str, steps: list[Step]) -> Step:
        """The step that sends the term's share of that kind, or else the last about its box."""
        box = self.box_of[term]
        edges = [edge for edge in term.inputs if edge.carries and edge in self.arrow_of]
        edges.sort(key=lambda e: (nonfinite.kind_of(e.share) != kind, nonfinite.is_finite(e.share)))
        own = [step for step in steps if box.id in step.highlight]
        arrows = [self.arrow_of[edge].id for edge in edges[:1]]
        return next((step for step in own if step.highlight[:1] == arrows), own[-1])
