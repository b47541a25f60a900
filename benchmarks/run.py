"""Time a training step in several libraries: `python benchmarks/run.py`. It takes 30 minutes.

For each work, each library has a process of its own. They take turns, round after round.
"""

import argparse
import importlib.metadata
import importlib.util
import itertools
import json
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, Popen

import numpy as np
from contestants import LIBRARIES
from tqdm import tqdm
from works import WORKS, build

import tinygrad_edu as tg

HERE = Path(__file__).parent
OURS, COMPILED = "tinygrad_edu", "compiled"
FAST_PEERS = {"PyTorch", "fused Adam", "torch.compile", "JAX jit"}
# The first two pin NumPy's matrix products to an older processor's code. The third would make a
# clone compile its source at each start, which an installed package never does.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")


def python(*arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if name not in UNSET}
    command = [sys.executable, *map(str, arguments)]
    return Popen(command, env=environment | variables, text=True, stdin=PIPE, stdout=PIPE)


def answer(worker, question=None):
    if question is not None:
        time.sleep(0.2)  # for the last worker's threads to stop spinning
        print(question, file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def race(name, titles, rounds, seconds):
    """For each library, the results of all rounds."""
    results = {title: [] for title in titles}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        weights = Path(folder, "weights.npz")
        tg.manual_seed(0)
        np.savez(weights, **build(tg.nn, WORKS[name]).state_dict())

        def start(title):
            arguments = HERE / "worker.py", LIBRARIES[title].module, name, weights
            return stack.enter_context(python(*arguments, TINYGRAD_EDU_LOOPS=folder))

        workers, first = {}, {}
        for title in titles:
            cold = {"cold": answer(start(title))["first"]} if title == COMPILED else {}
            workers[title] = start(title)
            first[title] = answer(workers[title]) | cold
            # The later losses also compare the gradients and the optimizer. In ResNet, one step
            # takes even PyTorch's float32 0.1% from its float64, so a test does that in float64.
            steps = 1 if name == "resnet" else None
            np.testing.assert_allclose(
                first[title]["losses"][:steps],
                first[OURS]["losses"][:steps],
                rtol=1e-3,
                err_msg=f"{title}, {name}",
            )
        for _ in range(rounds):
            for title, worker in workers.items():
                results[title].append(first[title] | answer(worker, seconds))
    return results


def race_to_start(titles, rounds):
    results = {title: [] for title in titles}
    for _, title in itertools.product(range(1 + rounds), titles):
        start = time.perf_counter()
        assert float(python("-c", LIBRARIES[title].first_gradient).communicate()[0]) == 6
        results[title].append({"seconds": time.perf_counter() - start})
    return {title: runs[1:] for title, runs in results.items()}  # the first fills the disk cache


def median_and_spread(numbers):
    median = np.median(numbers)
    figures = np.format_float_positional(median, 3, fractional=False, trim="-")
    low, high = np.percentile(numbers, [25, 75])
    return f"{figures} ±{(high - low) / 2 / median:.0%}"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def report(results, libraries):
    ratios, times = [], []
    for name, runs in results.items():
        ms = {title: np.array([r["seconds"] * 1e3 for r in found]) for title, found in runs.items()}
        cells = [median_and_spread(ms[title]) if title in ms else "" for title in libraries]
        times.append([WORKS[name].title, *cells])
        # Round by round, since a shared machine has slow spells.
        peer = ms.get("micrograd" if name == "scalar" else "PyTorch")
        row = [WORKS[name].title, "" if peer is None else median_and_spread(peer / ms[OURS])]
        best = min(ms.keys() & FAST_PEERS, key=lambda title: np.median(ms[title]), default=None)
        if best and COMPILED in ms:
            first = "{cold:.1f}, {first:.1f}".format(**runs[COMPILED][0])
            row += [median_and_spread(ms[best] / ms[COMPILED]), best, first]
        ratios.append([*row, "", "", ""][:5])
    print(table(["Work", "Eager", "Compiled", "Fastest peer", "First calls"], ratios), end="\n\n")
    print(table(["Work", *libraries], times), end="\n\n")
    for name in (name for name in ("large", "cnn", "padded", "resnet") if name in results):
        for title, runs in results[name].items():
            peak, before = runs[-1]["peak"], runs[-1]["before"]
            print(
                f"{WORKS[name].title}, {title}: {peak:.0f} MB at the peak, "
                f"{peak - before:.0f} MB of it from training"
            )
    for name in (name for name, runs in results.items() if COMPILED in runs):
        shares = {t: np.mean([r["stolen"] for r in runs]) for t, runs in results[name].items()}
        listed = ", ".join(f"{title} {share:.0%}" for title, share in shares.items())
        print(f"{WORKS[name].title}, time lost to the host: {listed}")
    packages = sorted({"numpy", *(LIBRARIES[title].package for title in libraries)})
    print(", ".join(f"{package} {importlib.metadata.version(package)}" for package in packages))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--works", nargs="+", choices=[*WORKS, "growth"], default=[*WORKS, "growth"]
    )
    parser.add_argument(
        "--peers", nargs="*", choices=list(LIBRARIES)[1:], default=list(LIBRARIES)[1:]
    )
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each measurement")
    arguments = parser.parse_args()
    libraries = [OURS]
    for title in arguments.peers:
        if importlib.util.find_spec(LIBRARIES[title].package):
            libraries.append(title)
        else:
            print(f"{title} is left out: pip install {LIBRARIES[title].package}")
    results = {}
    for name in tqdm([name for name in arguments.works if name != "growth"]):
        titles = [title for title in libraries if LIBRARIES[title].does(WORKS[name])]
        if name == "start":
            results[name] = race_to_start(titles, arguments.rounds)
        else:
            results[name] = race(name, titles, arguments.rounds, arguments.seconds)
    report(results, libraries)
    if "growth" in arguments.works:
        print("\n" + python(HERE / "growth.py").communicate()[0])


if __name__ == "__main__":
    main()
