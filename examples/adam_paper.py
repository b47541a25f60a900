"""Rerun the experiments of the Adam paper (Kingma and Ba, 2015, section 6).

Adam, Nesterov momentum and Adagrad each train a model from the same first weights, at the best
rate of a grid. The curves go to adam_paper.png, and all the numbers to adam_paper.json.
"""

import argparse
import json
import math
import re
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import tinygrad_edu as tg
from tinygrad_edu import datasets, nn, optim

OPTIMIZERS = {
    "Adam": optim.Adam,
    "Nesterov": partial(optim.Momentum, momentum=0.9, nesterov=True),
    "Adagrad": optim.Adagrad,
}
GRID = [float(f"{digit}e{power}") for power in range(-5, 3) for digit in (1, 3)]
WORDS = 10_000


def pixels(images):
    return images.reshape(len(images), -1)


def bags_of_words(reviews):
    """A row for each review, with a 1 for each of the commonest words that it has."""
    texts = [re.findall(r"[a-z']+", review.lower().replace("<br />", " ")) for review in reviews]
    commonest = Counter(word for text in texts for word in text).most_common(WORDS)
    column = {word: i for i, (word, _) in enumerate(commonest)}
    X = np.zeros((len(texts), WORDS), np.float32)
    for row, text in zip(X, texts, strict=True):
        row[[column[word] for word in text if word in column]] = 1
    return X


def whitened(images, floor=0.1):
    """ZCA: pixels with no correlation. `floor` keeps the faintest patterns from being blown up."""
    X = pixels(images) - pixels(images).mean(0)
    variances, axes = np.linalg.eigh(X.T @ X / len(X))
    X = X @ (axes / np.sqrt(variances + floor) @ axes.T)
    return (X / X.std()).reshape(images.shape)


def mlp():
    return nn.Sequential(
        *(nn.Dropout(0.2), nn.Linear(784, 1000), nn.ReLU()),
        *(nn.Dropout(0.5), nn.Linear(1000, 1000), nn.ReLU()),
        *(nn.Dropout(0.5), nn.Linear(1000, 10)),
    )


def cnn():
    def stage(inputs, outputs, padding=0):
        pool = nn.MaxPool2d(3, stride=2, ceil_mode=True)
        return nn.Sequential(nn.Conv2d(inputs, outputs, 5, padding=padding), pool, nn.ReLU())

    return nn.Sequential(
        nn.Dropout(0.2),
        *(stage(3, 64), stage(64, 64), stage(64, 128, padding=2)),  # sides of 14, 5 and 2
        *(nn.Flatten(), nn.Linear(128 * 2 * 2, 1000), nn.ReLU()),
        *(nn.Dropout(0.5), nn.Linear(1000, 10)),
    )


class Experiment(NamedTuple):
    title: str
    dataset: str
    features: Callable
    model: Callable
    first_rates: tuple  # where each optimizer's search of the grid begins
    quick: tuple  # rows and epochs
    full_epochs: int
    decay: bool = False
    l2: float = 0


EXPERIMENTS = {
    "logistic": Experiment(
        "Logistic regression on MNIST",
        *("mnist", pixels, lambda: nn.Linear(784, 10)),
        first_rates=(0.1, 3, 0.1),
        quick=(60_000, 10),
        full_epochs=45,
        decay=True,
        l2=1e-4,
    ),
    "words": Experiment(
        "Logistic regression on IMDB",
        *("imdb", bags_of_words, lambda: nn.Sequential(nn.Dropout(0.5), nn.Linear(WORDS, 2))),
        first_rates=(0.03, 1, 0.1),
        quick=(10_000, 10),
        full_epochs=160,
        decay=True,
    ),
    "mlp": Experiment(
        "MLP on MNIST",
        *("mnist", pixels, mlp),
        first_rates=(1e-3, 0.03, 0.01),
        quick=(10_000, 10),
        full_epochs=200,
    ),
    "cnn": Experiment(
        "CNN on CIFAR-10",
        *("cifar10", whitened, cnn),
        first_rates=(1e-3, 0.01, 1e-3),
        quick=(1_280, 12),
        full_epochs=45,
    ),
}


def train(experiment, X, y, epochs, name, rate, seed=0, compile=False):
    """The mean training cost of each epoch, or None if the training blew up."""
    tg.manual_seed(seed)  # the same weights, batches and dropout for every run
    model = experiment.model()

    def cost(scores, labels):
        loss = nn.functional.cross_entropy(scores, labels)
        return loss + experiment.l2 / 2 * (model.weight**2).sum() if experiment.l2 else loss

    decays = experiment.decay and name != "Adagrad"  # whose growing sum is such a decay already
    lr = optim.schedules.inverse_sqrt(rate) if decays else rate
    optimizer = OPTIMIZERS[name](model.parameters(), lr=lr)
    fit = partial(tg.fit, batch_size=128, progress=False, compile=compile)
    try:
        history = fit(model, cost, optimizer, X, y, epochs=epochs)
    except FloatingPointError:
        print(f"  {name:8} at {rate:<6g} blew up", flush=True)
        return None
    print(f"  {name:8} at {rate:<6g} ends at {history.loss[-1]:.4f}", flush=True)
    return history.loss


def search(train_at, rate):
    """Walk along the grid from `rate`, until both neighbours end at a higher cost."""
    curves = {}
    while True:
        i = GRID.index(rate)
        curves |= {
            near: train_at(near) for near in GRID[max(i - 1, 0) : i + 2] if near not in curves
        }
        best = min(curves, key=lambda near: (curves[near][-1] if curves[near] else math.inf, near))
        if best == rate:
            return {"rate": rate, "costs": curves[rate], "tried": dict(sorted(curves.items()))}
        rate = best


def plot(results):
    columns = min(len(results), 2)
    rows = math.ceil(len(results) / columns)
    figure = Figure(figsize=(4.6 * columns, 3.3 * rows), dpi=110, layout="constrained")
    for i, (key, runs) in enumerate(results.items(), 1):
        ax = figure.add_subplot(rows, columns, i)
        for (name, run), style in zip(runs.items(), ("-", "--", "-."), strict=True):
            epochs = range(1, len(run["costs"]) + 1)
            ax.plot(epochs, run["costs"], style, label=f"{name}, rate {run['rate']:g}")
        ax.set(title=EXPERIMENTS[key].title, xlabel="epoch", ylabel="training cost")
        ax.legend(frameon=False)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--full", action="store_true", help="all rows, and many more epochs")
    parser.add_argument("--epochs", type=int, help="in place of the size's own number")
    parser.add_argument("--seed", type=int, default=0, help="of the weights, batches and dropout")
    parser.add_argument(
        "--compile", action="store_true", help="sooner, and the same up to rounding"
    )
    for dataset in ("mnist", "imdb", "cifar10"):
        parser.add_argument(f"--{dataset}", metavar="PATH", help="your copy (default: download)")
    arguments = parser.parse_args()
    chosen = {key: EXPERIMENTS[key] for key in arguments.only}
    try:  # all now, so that a wrong path doesn't show only after hours
        names = {experiment.dataset for experiment in chosen.values()}
        loaded = {name: getattr(datasets, name)(getattr(arguments, name))[0] for name in names}
    except (OSError, ValueError) as error:
        sys.exit(str(error))

    results = {}
    for key, experiment in chosen.items():
        rows, epochs = (None, experiment.full_epochs) if arguments.full else experiment.quick
        X, y = loaded[experiment.dataset]
        sample = np.random.default_rng(0).permutation(len(X))[:rows]
        X, y, epochs = experiment.features(X[sample]), y[sample], arguments.epochs or epochs
        print(f"{experiment.title}: {len(X):,} rows, {epochs} epochs")
        run = partial(
            train, experiment, X, y, epochs, seed=arguments.seed, compile=arguments.compile
        )
        results[key] = {
            name: search(partial(run, name), rate)
            for name, rate in zip(OPTIMIZERS, experiment.first_rates, strict=True)
        }
        Path("adam_paper.json").write_text(json.dumps(results) + "\n")
        plot(results).savefig("adam_paper.png")
    print("The curves are in adam_paper.png, and the numbers in adam_paper.json.")
    return results


if __name__ == "__main__":
    results = main()
