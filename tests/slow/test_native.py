"""The compiler's tests again, with Numba, and what only that back end has."""

import os
import subprocess
import sys

import numba  # noqa: F401 (without it, fail at once)
import numpy as np
import pytest

import tinygrad_edu as tg
from tests.compiler import programs
from tests.compiler.test_functions import *  # noqa: F403
from tests.compiler.test_steps import *  # noqa: F403
from tests.compiler.test_tables import *  # noqa: F403
from tests.compiler.twins import Twins, check_function
from tinygrad_edu import nn, optim
from tinygrad_edu.compiler.native import loops, lowering, program


@pytest.fixture
def backend():
    return "numba"


def interpreted(source):
    """A loop as plain Python, which takes no time to compile."""
    names = {"np": np, "boolean": np.bool_, "choose": lambda condition, a, b: a if condition else b}
    names |= {name: getattr(np, name) for name in ("float32", "float64", "int64", "exp", "tanh")}
    names |= {"added": np.add, "larger": np.maximum, "smaller": np.minimum, "widest_vectors": int}
    exec(source.partition("\n")[2], names)
    return names["loop"]


@pytest.mark.parametrize(("check", "count"), list(zip(programs.CHECKS, [150, 60, 10], strict=True)))
@pytest.mark.parametrize("part", range(4))
def test_the_plan_of_loops_and_memory_on_many_programs(check, count, part, monkeypatch):
    monkeypatch.setattr(loops, "load", interpreted)
    seeds = range(part * count, (part + 1) * count)
    assert sum(check(seed, "numba") for seed in seeds) > 0.8 * count


def test_a_folder_that_cannot_be_written_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TINYGRAD_EDU_LOOPS", str(tmp_path / "file"))
    loops.load.cache_clear()
    with pytest.raises(OSError, match="TINYGRAD_EDU_LOOPS"):
        third_call(np.exp, np.ones(3))


def third_call(f, *args):
    compiled = tg.compile(f, backend="numba")
    with np.errstate(all="ignore"):
        return [compiled(*args) for _ in range(3)][-1], f(*args)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("f", [np.exp, np.tanh])
def test_exp_and_tanh_are_within_four_units_in_the_last_place(f, dtype, rng):
    sizes = np.concatenate([10 ** rng.uniform(-45, 3, 50000), rng.uniform(0, 760, 50000)])
    x = np.concatenate([sizes, -sizes, [0, np.inf, -np.inf, np.nan]]).astype(dtype)
    found, _ = third_call(f, x)
    with np.errstate(all="ignore"):
        exact = f(x.astype(np.longdouble)).astype(dtype)
    assert np.isnan(found[-1])
    np.testing.assert_array_max_ulp(found[:-1], exact[:-1], 4)


def test_nan_goes_through_loops_as_through_numpy():
    x = np.tile([np.nan, np.inf, -np.inf, 0, -2, 3], (40, 7))
    x[1:, ::6] = 1

    def f(x):
        parts = np.maximum(x, 0), np.minimum(1, x), np.sign(x), x.max(1), x.min(0), x.sum(1)
        return *parts, np.isfinite(x), np.isinf(x), np.where(x, 1.0, x), x * 0, (x > 0).all(0)

    for found, expected in zip(*third_call(f, x), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


def test_a_relus_mask_is_not_read_from_an_array_that_was_written_into():
    def f(x):
        positive = np.maximum(x, 0)
        positive[::2] = 7
        return positive, (x > 0) * 2.0

    np.testing.assert_array_equal(*third_call(f, np.linspace(-1, 1, 40)))


def test_a_long_sum_stays_accurate():
    found, expected = third_call(lambda x: (x * x).mean(), np.full(4_000_000, 0.1, np.float32))
    assert found == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("sizes", [(127, 801, 10), (10, 127, 801), (801, 10, 127), (24, 2001, 23)])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC"])
def test_a_thin_product_in_halves(sizes, orders, rng, monkeypatch):
    parts = []
    monkeypatch.setattr(lowering, "has_avx512", lambda: True)
    monkeypatch.setattr(program, "halves", lambda x: parts.append(lowering.halves(x)) or parts[-1])

    def factors():
        pairs = zip([sizes[:2], sizes[1:]], orders, strict=True)
        return [rng.integers(-3, 4, shape).astype(np.float32, order) for shape, order in pairs]

    def f(a, b):
        return a @ b, ((a + 1) @ b).T.reshape(-1) * 2

    check_function(f, [factors() for _ in range(5)], "numba", tolerance=0)
    assert list(map(len, parts)) == [2, 2]


def test_processes_that_start_at_once_share_the_cache(tmp_path):
    script = (
        "import numpy as np, tinygrad_edu as tg\n"
        "f = tg.compile(lambda x: (x * x + 1).sum(0), backend='numba')\n"
        "print([f(np.ones((3, 2))) for _ in range(3)][-1])"
    )
    env = os.environ | {"TINYGRAD_EDU_LOOPS": str(tmp_path), "NUMBA_DEBUG_CACHE": "1"}

    def start():
        command = [sys.executable, "-W", "error", "-c", script]
        return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)

    assert all("[6. 6.]" in process.communicate()[0] for process in [start() for _ in range(3)])
    printed = start().communicate()[0]
    assert "[6. 6.]" in printed and "data loaded" in printed and "data saved" not in printed
    assert len(list(tmp_path.glob("*.py"))) == 1


@pytest.mark.parametrize(
    "optimizer",
    [
        lambda params: optim.SGD(params, 0.01, momentum=0.9, weight_decay=0.1),
        lambda params: optim.Adagrad(params, initial_accumulator_value=0.1, lr_decay=0.1),
        lambda params: optim.RMSprop(params, centered=True, momentum=0.5),
        lambda params: optim.AdamW(params, optim.schedules.cosine(0.01, 9), amsgrad=True),
        optim.Adadelta,
        optim.Adamax,
        optim.NAdam,
    ],
)
def test_weights_longer_than_a_block(optimizer):
    def model():
        return nn.Sequential(nn.Linear(3, 200), nn.Linear(200, 200), nn.Linear(200, 2))

    Twins("numba", model, optimizer).settle()
