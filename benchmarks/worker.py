"""Time one library on one work: `worker.py MODULE WORK WEIGHTS.npz`.

It prints JSON about its first steps. Then for each number of seconds that it reads, it runs for
that long and prints JSON again.
"""

import importlib
import itertools
import json
import os
import resource
import sys
import time
from pathlib import Path

import numpy as np
import works

FIRST_STEPS = 6  # A compiled step runs its program from the fourth on.


def megabytes(field):
    """The memory in use now (VmRSS) or at its peak (VmHWM). Without Linux, always the peak."""
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage also counts the parent's memory at the fork
        return int(status.read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def stolen_seconds():
    """For how long a virtual machine's host has kept its cores waiting, if Linux says."""
    stat = Path("/proc/stat")
    return int(stat.read_text().split()[8]) / os.sysconf("SC_CLK_TCK") if stat.exists() else 0


def seconds_per_step(step, seconds, period=1):
    """The mean over whole periods, so that garbage collection and a compiler's checks count."""
    start = time.perf_counter()
    for done in itertools.count(1):
        step(done % works.BATCHES)
        if done % period == 0 and (elapsed := time.perf_counter() - start) >= seconds:
            return elapsed / done


def main(module, name, weights):
    work, library = works.WORKS[name], importlib.import_module(f"contestants.{module}")
    with np.load(weights) as arrays:
        step = library.make_step(work, dict(arrays), works.batches(work))
    before, start = megabytes("VmRSS"), time.perf_counter()
    losses = [float(step(i)) for i in range(FIRST_STEPS)]
    print(json.dumps({"losses": losses, "first": time.perf_counter() - start}), flush=True)
    period = getattr(step, "period", 1)
    for seconds in map(float, sys.stdin):
        seconds_per_step(step, seconds / 3)  # to warm up
        start, stolen = time.perf_counter(), stolen_seconds()
        result = {"seconds": seconds_per_step(step, seconds, period)}
        result["stolen"] = (stolen_seconds() - stolen) / (time.perf_counter() - start)
        print(json.dumps(result | {"peak": megabytes("VmHWM"), "before": before}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
