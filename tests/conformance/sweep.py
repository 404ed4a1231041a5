"""Measure the oracle at full length, and write the tables that docs/oracle-evidence.md sums up.

    python tests/conformance/sweep.py FOLDER [--only bugs|unseen|new|alarms]

The exit status is 1 if an alarm is false, or if any seed misses a bug that is not in ELUSIVE.
"""

import argparse
import sys
from pathlib import Path

from audit.planted import BUGS
from audit.sweeps import (
    NEW_BUGS,
    NEW_CORRECT,
    UNSEEN_BUGS,
    UNSEEN_CORRECT,
    false_alarms,
    first_catch,
)
from threadpoolctl import threadpool_limits

from kvq_ref.conformance._adapters import ADAPTERS
from kvq_ref.experiments import to_csv

FULL, NARROW = ("float64", "float32"), ("tf32", "float16", "bfloat16")
#: The bugs that docs/oracle-evidence.md explains as out of reach.
ELUSIVE = "sums kept in float16", "refresh in half precision", "step 2,048 rebuilds"


def catches(bug, dtype, first_seed, seeds):
    """Return on how many seeds a check fails, and the most cases or steps that this took."""
    found = [at for seed in range(seeds) if (at := first_catch(bug, dtype, first_seed + seed))]
    row = {"adapter": bug.adapter, "bug": bug.description, "dtype": dtype, "seeds": seeds}
    return row | {"caught": len(found), "most_cases": max(found, default=None)}


def bugs(args, complain):
    for bug in (bug for bug in BUGS if bug.adapter in args.adapters):
        for dtype in FULL + NARROW:
            row = catches(bug, dtype, args.seed, args.seeds if dtype in FULL else 1)
            if row["caught"] < row["seeds"] and dtype in FULL[: 2 - bug.quiet]:
                complain(f"Missed in {dtype}: {bug.adapter}, {bug.description}")
            yield row


def unseen(args, complain):
    for bug in (bug for bug in UNSEEN_BUGS if bug.adapter in args.adapters):
        row = catches(bug, bug.dtype, args.seed, args.seeds)
        if row["caught"] < row["seeds"] and not bug.description.startswith(ELUSIVE):
            complain(f"Missed: {bug.adapter}, {bug.description}")
        yield row
    for right in (right for right in UNSEEN_CORRECT if right.adapter in args.adapters):
        if catches(right, right.dtype, args.seed, args.seeds)["caught"]:
            complain(f"False alarm: {right.adapter}, {right.description}")


def new(args, complain):
    """Run each check once, with the default seed, and again without its author's data."""
    for code in (code for code in NEW_BUGS + NEW_CORRECT if code.adapter in args.adapters):
        made_up = {name: value for name, value in code.settings.items() if name != "data"}
        failed = blind = bool(first_catch(code, code.dtype, 0))
        if "data" in code.settings:
            blind = bool(first_catch(code._replace(settings=made_up), code.dtype, 0))
        is_bug = any(code is bug for bug in NEW_BUGS)
        if (failed or blind) and not is_bug:
            complain(f"False alarm: {code.adapter}, {code.description}")
        row = {"adapter": code.adapter, "code": code.description, "is_bug": is_bug}
        yield row | {"failed": failed, "failed_without_data": blind}


def alarms(args, complain):
    for name in args.adapters:
        for dtype in FULL + NARROW:
            cases = args.cases if dtype in FULL else args.cases // 2
            counts, worst, failures = false_alarms(name, dtype, args.seed, cases)
            for failure in failures:
                complain(f"False alarm: {failure}")
            row = {"adapter": name, "dtype": dtype, "cases": cases, "false_alarms": len(failures)}
            yield row | {"undecidable": counts["undecidable"], "share_of_bound": round(worst, 2)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=("bugs", "unseen", "new", "alarms"), help="run one sweep")
    parser.add_argument("folder", type=Path, help="gets a CSV file for each sweep")
    parser.add_argument("--adapters", nargs="+", choices=ADAPTERS, default=ADAPTERS, metavar="NAME")
    parser.add_argument("--seed", type=int, default=4000, help="the first seed")
    parser.add_argument("--seeds", type=int, default=3, help="each; narrow formats get one")
    parser.add_argument("--cases", type=int, default=1000, help="each; narrow formats get half")
    args, faults = parser.parse_args(), []

    def complain(fault):
        faults.append(fault)
        print(fault, file=sys.stderr)

    for sweep in (
        sweep for sweep in (bugs, unseen, new, alarms) if args.only in (None, sweep.__name__)
    ):
        if rows := list(sweep(args, complain)):
            (args.folder / f"oracle-{sweep.__name__}.csv").write_bytes(to_csv(rows))
    return int(bool(faults))


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
