"""A case is one trace with all that goes with it: how it is taken, run, and written out."""

import operator
from collections import deque
from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any

import numpy as np

from tinygrad_edu import rng
from tinygrad_edu.compiler import lines
from tinygrad_edu.compiler.arguments import copied
from tinygrad_edu.compiler.lines import Line, Listing
from tinygrad_edu.compiler.program import Action, Program, with_own_outputs
from tinygrad_edu.compiler.simplify import simplify
from tinygrad_edu.compiler.source import Code, Writer, identifier
from tinygrad_edu.compiler.survey import Survey, is_private, is_shared
from tinygrad_edu.compiler.tracer import Tracer, sample_of
from tinygrad_edu.compiler.tracing import Trace
from tinygrad_edu.op import plain
from tinygrad_edu.trees import Structure, Tree, flatten, paths, unflatten


class Case:
    """It is right for arguments like `call`, and for a survey whose key is `state`.

    Its program's inputs are the survey's places and then the arguments' leaves. Its outputs are the
    results and then the changes.
    """

    program: Program  # once it is built

    def __init__(self, call: Any, state: dict[str, Any]) -> None:
        self.call, self.state = call, state
        self.listing = Listing([], [], [])
        self.origins: list[tuple[str, int]] = []
        self.signature: list[Any] = []
        self.structure: Structure = None  # of the result
        self.results: list[Any] = []  # its leaves, with a line for each that the program gives
        self._result_count = 0  # of those lines
        self.written: list[int] = []  # the places whose arrays it writes into
        self.replaced: list[int] = []  # and those that get new ones
        self.checks = self.due = 0
        self.chances = 3  # to agree with an eager run, since rounding can tip a close decision
        self._is_simple = self._is_tuple = False

    @property
    def changes(self) -> list[int]:
        return self.written + self.replaced

    def take(
        self,
        trace: Trace,
        function: Callable[[Any, Any], Tree],
        before: Survey,
        survey: Callable[[], Survey],
        inputs: list[Any],
        arguments: Tree,
    ) -> tuple[Survey, Tree]:
        """Call `function` with tracers in every place. Gives the state after it, and its result."""
        given = [*inputs, *map(plain, flatten(arguments)[0])]
        names = [place.name for place in before.places] + [""] * (len(given) - len(inputs))
        tracers = list(map(trace.input, range(len(names)), given, names))
        self.listing = Listing([tracer._line for tracer in tracers], trace.lines, [])
        originals, surveys = dict(zip(map(id, tracers), before.held(), strict=False)), [before]
        try:
            _carry_out([(*place.put, x) for place, x in zip(before.places, tracers, strict=False)])
            copying = copied(arguments, tracers[len(inputs) :], before, trace)
            with trace.running(before.generators), copying as copy:
                results, self.structure = flatten(function(*copy))
                results = list(map(plain, results))
                self.results = list(map(trace.line_of, results))
                surveys.append(after := survey())
                is_settled = after.key == before.key
                written = self._written(trace, before, tracers) if is_settled else {}
                replaced = self._replaced(trace, before, after, tracers)
        finally:
            untrace(surveys, survey, originals)
        self.written, self.replaced = list(written), list(replaced)
        self.origins = [trace.origins[x] for x in trace.lines]
        outputs = [self.results, written, replaced]
        self.listing.outputs = lines.among(outputs, Line)
        self._result_count = len(self.listing.outputs) - len(self.changes)
        self.signature = trace.signature([outputs, self.structure, is_settled])
        copies = (x.copy() if type(x) is np.ndarray else x for x in map(sample_of, results))
        return after, unflatten(self.structure, copies)

    def _written(self, trace: Trace, before: Survey, tracers: list[Tracer]) -> dict[Any, Line]:
        given = self.listing.inputs
        changed = {i: x._line for i, x in enumerate(tracers) if x._line is not given[i]}
        if any(i >= len(before.places) for i in changed):
            trace.failure = "it writes into an argument"
            return {}
        samples = list(map(sample_of, tracers))
        for i in (i for i in changed if is_shared(samples, i)):
            trace.failure = f"it writes into {before.places[i].path}, whose memory is shared"
        return changed

    def _replaced(
        self, trace: Trace, before: Survey, after: Survey, tracers: list[Tracer]
    ) -> dict[Any, Line]:
        """New places count too, so that the source of a first step shows its update."""
        old = {place.path: x for place, x in zip(before.places, tracers, strict=False)}
        changed = {}
        for i, (place, new) in enumerate(zip(after.places, after.held(), strict=True)):
            if new is not old.get(place.path):
                changed[i] = line = trace.as_line(new)
                if line.function is not lines.given:
                    line.name = f"new {identifier(place.name)}"
        return changed

    def _simplified(self) -> Listing:
        if not self._is_simple:
            self.listing, self._is_simple = simplify(self.listing), True
        return self.listing

    def build(self, is_native: bool) -> None:
        if hasattr(self, "program"):
            return
        results = self._result_count
        row = flatten((0,) * results)[1]
        self._is_tuple = self.structure == row and len(self.results) == results
        donors = dict(enumerate(self.replaced, results + len(self.written)))
        kind = Program
        if is_native:
            from tinygrad_edu.compiler.native.program import NativeProgram as kind
        self.program = kind(with_own_outputs(self._simplified(), results), donors)

    def run(self, survey: Survey, inputs: list[Any], leaves: Sequence[Any]) -> Tree:
        """Give the result and make the changes, or raise `Miss` and change nothing."""
        program, count = self.program, self._result_count
        puts: list[Action] = []
        for i in self.written:
            if not is_private(inputs, i) and is_shared([*inputs, *leaves], i):
                raise lines.Miss
            puts.append((operator.setitem, inputs[i], ...))
        puts += map(survey.puts.__getitem__, self.replaced)
        for i in program.donated:
            if not is_private(inputs, i):
                inputs[i] = inputs[i].copy()
        generator: Any = program.draws and rng.generator().bit_generator
        before = generator and generator.state
        is_done: list[bool] = []
        try:
            outputs, actions = _attempt(program, *inputs, *leaves)
            actions += map(operator.add, puts, zip(outputs[count:]))
            _carry_out([*actions, (is_done.append, True)])
        finally:
            if generator and not is_done:
                generator.state = before
        return tuple(outputs[:count]) if self._is_tuple else self._tree(outputs)

    def _tree(self, outputs: list[Any], setting: Callable[[Any], Any] = lambda x: x) -> Tree:
        given = iter(outputs)
        leaves = [next(given) if type(x) is Line else setting(x) for x in self.results]
        return unflatten(self.structure, leaves)

    def rehearse(self, inputs: list[Any], leaves: Sequence[Any]) -> list[Any]:
        """The leaves of the result, with nothing changed."""
        program = self.program
        copies = [x.copy() if i in program.donated else x for i, x in enumerate(inputs)]
        before = rng.generator().bit_generator.state
        try:
            outputs, actions = _attempt(program, *copies, *leaves)
        finally:
            rng.generator().bit_generator.state = before
        _carry_out(actions)
        return outputs[: self._result_count]

    def agrees(self, found: list[Any], eager: Tree) -> bool:
        """Whether a rehearsal gave this result, with much room for rounding."""
        leaves, structure = flatten(eager)
        pairs = zip(leaves, self.results, strict=False)
        expected = [x for x, result in pairs if type(result) is Line]
        return structure == self.structure and all(map(_is_near, found, expected))

    def source(self, name: str, parameters: list[str]) -> str:
        (_, _, positional), (_, keywords, by_keyword) = self.call[1][2]
        names = [*parameters, *(f"x{i}" for i in range(len(parameters), len(positional)))]
        names = names[: len(positional)] + list(map(identifier, keywords))
        parts = zip(names, positional + by_keyword, strict=True)
        given = [name + path for name, part in parts for path in paths(part)]
        listing = self._simplified()
        writer = Writer(listing, names, dict(zip(listing.inputs[::-1], given[::-1], strict=False)))

        def returned(outputs: list[Code]) -> object:
            tree, state = self._tree(outputs, writer.text), outputs[self._result_count :]
            return (*(tree if type(tree) is tuple else [tree]), *state) if state else tree

        return writer.module(name, returned)


def untrace(
    surveys: list[Survey], survey: Callable[[], Survey], originals: dict[int, Any], tries: int = 3
) -> None:
    """Put plain numbers back in each place, old and new, even if Ctrl-C comes meanwhile."""
    try:
        if len(surveys) < 2:
            surveys.append(survey())
        for each in surveys:
            held = [(place, x) for place in each.places if type(x := place.get()) is Tracer]
            _carry_out([(*place.put, originals.get(id(x), x._sample)) for place, x in held])
    except KeyboardInterrupt:
        if tries:
            untrace(surveys, survey, originals, tries - 1)
        raise


def _attempt(program: Program, *inputs: Any) -> tuple[list[Any], list[Action]]:
    try:
        return program.run(*inputs)
    except Exception as error:  # such as an index out of range: an eager run will say it better
        raise lines.Miss from error


def _is_near(a: Any, b: Any) -> bool:
    b = b * 1.0
    scale = np.max(np.abs(b), where=np.isfinite(b), initial=1)
    return np.shape(a) == np.shape(b) and np.allclose(a, b, 0, scale / 1000, equal_nan=True)


def _carry_out(actions: list[Action]) -> None:
    """All of them or none, for the reason that `atomic` gives."""
    deque(starmap(operator.call, actions), 0)
