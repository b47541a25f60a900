"""Run an answer on an exercise's inputs, beside the right answer and the declared wrong ones."""

import contextlib
import copy
import io
import traceback
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tinygrad_edu import rng
from tinygrad_edu.course.comparing import numbers_in, same, simplified
from tinygrad_edu.course.exercises import Answer, Exercise
from tinygrad_edu.course.reach import Place
from tinygrad_edu.engine.mode import recording


@dataclass
class Outcome:
    result: object = None
    error: BaseException | None = None
    printed: str = ""

    def matches(self, other: "Outcome", tolerance: float) -> bool:
        if not (self.error or other.error):
            return same(self.result, other.result, tolerance)
        if self.error and other.error:
            return repr(self.error) == repr(other.error)
        return self._overflows() and other._overflows()

    def _overflows(self) -> bool:
        """Python's floats raise where NumPy's give NaN or inf."""
        raises = isinstance(self.error, ZeroDivisionError | OverflowError)
        return raises or not np.isfinite(numbers_in(self.result)).all()


class Trial:
    """An exercise's `cases`: the drawn ones, and then its edges."""

    def __init__(self, exercise: Exercise) -> None:
        drawn = [exercise.inputs(np.random.default_rng(seed)) for seed in range(exercise.cases)]
        self.exercise = exercise
        self.cases = [c if isinstance(c, tuple) else (c,) for c in (*drawn, *exercise.edges)]
        self.drawn = range(exercise.cases)
        self._known: dict[tuple[int, int], Outcome] = {}

    @recording(True)
    def run(self, answer: Answer, i: int) -> Outcome:
        """One call, which leaves no trace on the case, the screen or the random generator."""
        outcome, printed, probe = Outcome(), io.StringIO(), self.exercise.probe
        arguments, random_state = copy.deepcopy(self.cases[i]), rng.generator().bit_generator.state
        rng.manual_seed(0)
        try:
            with (
                contextlib.redirect_stdout(printed),
                contextlib.redirect_stderr(io.StringIO()),
                warnings.catch_warnings(action="ignore"),
                np.errstate(all="warn", under="ignore"),  # whatever a cell has told `np.seterr`
            ):
                result = probe(answer, *arguments) if probe else answer(*arguments)
            outcome.result = simplified(result)
        except (Exception, SystemExit) as error:
            outcome.error = error
        finally:
            rng.generator().bit_generator.state = random_state
        outcome.printed = printed.getvalue()
        return outcome

    def of(self, declared: Answer, i: int) -> Outcome:
        """The outcome of one of the exercise's own answers, right or wrong. It is run only once."""
        if (id(declared), i) not in self._known:
            self._known[id(declared), i] = self.run(declared, i)
        return self._known[id(declared), i]

    def expected(self, i: int) -> Outcome:
        outcome = self.of(self.exercise.reference, i)
        if outcome.error:
            fault = f"The exercise {self.exercise.name} fails on its own answer."
            raise RuntimeError(fault) from outcome.error
        return outcome

    def is_right(self, outcome: Outcome, i: int) -> bool:
        return not outcome.error and outcome.matches(self.expected(i), self.exercise.tolerance)

    def is_like(self, outcome: Outcome, wrong: Answer, i: int) -> bool:
        return outcome.matches(self.of(wrong, i), self.exercise.tolerance)

    def mistakes_like(self, got: list[Outcome]) -> Iterator[str]:
        """The messages of the declared mistakes that go wrong just as these outcomes do.

        An edge tests one thing, which most mistakes are not about. So the edges count only for an
        answer that is right on the drawn cases, and only those where the mistake shows.
        """
        only_at_edges = all(self.is_right(got[i], i) for i in self.drawn)
        edges = range(len(self.drawn), len(self.cases)) if only_at_edges else ()
        for message, wrong in self.exercise.mistakes.items():
            if all(self.is_like(got[i], wrong, i) for i in self.drawn):
                shows = [i for i in edges if not self.is_right(self.of(wrong, i), i)]
                if (shows or not edges) and all(self.is_like(got[i], wrong, i) for i in shows):
                    yield message


def students_line(error: BaseException, module: str) -> str | None:
    """The last line of the student's own that ran before the error."""
    frames = traceback.walk_tb(error.__traceback__)
    own = [(frame, line) for frame, line in frames if frame.f_globals.get("__name__") == module]
    if not own:
        return None
    frame, line = own[-1]
    return str(Place(frame.f_code, line))
