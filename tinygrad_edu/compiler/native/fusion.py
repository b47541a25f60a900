"""Gather elementwise lines of one shape, and their reductions, into loops."""

import math
from collections import Counter
from dataclasses import dataclass, field

from tinygrad_edu.compiler import lines
from tinygrad_edu.compiler.lines import Line, Listing
from tinygrad_edu.compiler.native.loops import can_loop
from tinygrad_edu.compiler.native.lowering import lowered

MAX_LINES = 32  # in a loop
MAX_KINDS = 48  # of loops, since each takes a few tenths of a second to compile


@dataclass(eq=False)
class Loop:
    shape: tuple[int, ...]
    lines: list[Line] = field(default_factory=list)

    @property
    def operands(self) -> list[Line]:
        inside = set(self.lines)
        return list({x: None for line in self.lines for x in line.operands if x not in inside})

    def has_room_for(self, shape: tuple[int, ...], more: list[Line]) -> bool:
        return shape == self.shape and len(self.lines) + len(more) <= MAX_LINES


Stage = Line | Loop


def made_by(stage: Stage) -> list[Line]:
    return stage.lines if isinstance(stage, Loop) else [stage]


def fuse(listing: Listing) -> list[Stage]:
    """Each line joins the loop that first needs it, so that few results have to be stored."""
    stages: list[Stage] = []
    first_use: dict[Line, int] = {}
    for line in reversed(lowered(listing)):
        at = first_use.get(line, -1)
        shape = line.operands[0].shape if line.function in lines.REDUCTIONS else line.shape
        if not can_loop(line):
            stages.append(line)
        elif (
            at >= 0
            and isinstance(user := stages[at], Loop)
            and lines.is_elementwise(line)
            and user.has_room_for(shape, [line])
        ):
            user.lines.insert(0, line)
        else:
            stages.append(Loop(shape, [line]))
        if at < 0 or line not in made_by(stages[at]):
            at = len(stages) - 1
        for x in line.operands:
            first_use[x] = max(first_use.get(x, -1), at)
    return _worth_compiling(_merged(stages[::-1]))


def _merged(stages: list[Stage]) -> list[Stage]:
    """A loop moves up into an earlier one over the same numbers, if all that it needs is there."""
    slots: list[list[Stage]] = [[]]  # a stage, and the views of its results
    ready: dict[Line, float] = {}  # the slot in which a line can be used, or after which
    for stage in stages:
        needed = max((ready.get(x, 0) for x in stage.operands), default=0)
        if isinstance(stage, Line) and (lines.is_view(stage) or stage.function is lines.constant):
            slots[int(needed)].append(stage)
            ready[stage] = int(needed) + 0.5
            continue
        hosts = range(max(int(needed + 0.5), len(slots) - 12, 1), len(slots))
        at = next((i for i in hosts if _can_merge(slots[i][0], stage)), len(slots))
        if at == len(slots):
            slots.append([stage])
        else:
            made_by(slots[at][0]).extend(made_by(stage))
        for line in made_by(stage):
            ready[line] = at + 0.5 * (line is stage or not lines.is_elementwise(line))
    return [stage for slot in slots for stage in slot]


def _can_merge(host: Stage, loop: Stage) -> bool:
    if not (isinstance(host, Loop) and isinstance(loop, Loop)):
        return False
    touched = {lines.root_of(x) for x in (*host.lines, *host.operands) if x.shape == host.shape}
    return (
        host.has_room_for(loop.shape, loop.lines)
        and host.lines[-1].section[0] == loop.lines[-1].section[0]
        and not touched.isdisjoint(map(lines.root_of, loop.operands))
    )


def _worth_compiling(stages: list[Stage]) -> list[Stage]:
    def kind(loop: Loop) -> object:
        return loop.shape, *(line.function for line in loop.lines)

    work: Counter[object] = Counter()
    for loop in (stage for stage in stages if isinstance(stage, Loop)):
        work[kind(loop)] += len(loop.lines) * (math.prod(loop.shape) + 2000)
    best = dict(work.most_common(MAX_KINDS))
    kept = ([s] if isinstance(s, Line) or kind(s) in best else s.lines for s in stages)
    return [stage for part in kept for stage in part]
