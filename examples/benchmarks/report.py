"""What the benchmark scripts share: their arguments, their tables, and measuring time and memory."""

import argparse
import time
import tracemalloc
import warnings
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning

# Rivals stop at their default limits of iterations, converged or not.
warnings.simplefilter("ignore", ConvergenceWarning)


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder of public data sets")
    return arguments


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_race_header():
    print_header("Job", "Ours", "Peak MB", "Peer", "Peer's time", "Times faster")


def print_race(job, ours, peak, peer_name, theirs):
    """`ours` and `theirs` are times; `theirs` is None without a peer."""
    cells = (show(theirs), f"{float(f'{theirs / ours:.3g}'):,g}") if theirs else ("", "")
    print_row(job, show(ours), peak, peer_name, *cells)


def seconds(work, budget=0.5):
    """The best time of as many runs as fit the budget. A first run of its own compiles."""
    times = []
    while len(times) < (2 if sum(times) > 5 else 4) or sum(times[1:]) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
        if times[0] > 15:
            break
    return min(times)


def megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.0f}" if peak > 1e6 else "<1"


def show(duration):
    unit, size = next(pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 0)) if duration >= pair[1])
    return f"{duration / (size or 1e-6):.3g} {unit}"
