"""What the benchmarks share: a clock, and a line that sets a figure beside its target."""

import time
from collections.abc import Callable


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the least CPU time of several runs, which other programs disturb least."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def verdict(claim: str, met: bool) -> bool:
    """Print a claim, and whether it meets its target."""
    print(f"{'met   ' if met else 'MISSED'} {claim}", flush=True)
    return met
