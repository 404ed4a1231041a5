"""Measure the oracle at full length, and print the tables of docs/oracle-evidence.md.

    python tests/conformance/sweep.py [--only bugs|alarms] [--into docs/oracle-evidence.md]

The exit status is 1 if a bug is missed, an alarm is false, or 5% of the cases are undecidable.
"""

import argparse
import re
import sys
from pathlib import Path

from audit.planted import BUGS
from audit.sweeps import false_alarms, first_catch
from threadpoolctl import threadpool_limits

from kvq_ref._files import write_whole
from kvq_ref.conformance._adapters import ADAPTERS

DTYPES = ("float64", "float32")


def bugs(args, complain):
    yield "| adapter | planted bug | float64 | float32 |"
    yield "|---|---|---|---|"
    seeds = range(args.seed, args.seed + args.seeds)
    for bug in (bug for bug in BUGS if bug.adapter in args.adapters):
        cells = []
        for dtype in DTYPES:
            caught = [case for seed in seeds if (case := first_catch(bug, dtype, seed))]
            cells.append(f"{len(caught)}/{len(seeds)}" + (f" ({max(caught)})" if caught else ""))
            if len(caught) < len(seeds) and not (bug.quiet and dtype == "float32"):
                complain(f"Missed in {dtype}: {bug.adapter}, {bug.description}")
        yield f"| `{bug.adapter}` | {bug.description} | {' | '.join(cells)} |"


def alarms(args, complain):
    yield "| adapter | cases in each dtype | false alarms | undecidable | worst error |"
    yield "|---|---|---|---|---|"
    for name in args.adapters:
        cells = []
        for dtype in DTYPES:
            counts, worst, failures = false_alarms(name, dtype, args.seed, args.cases)
            share = counts["undecidable"] / args.cases
            cells.append((str(counts["failed"]), f"{share:.1%}", f"{worst:.2f}"))
            for failure in failures:
                complain(f"False alarm: {failure}")
            if share >= 0.05:
                complain(f"Too often undecidable: {name}, {dtype}")
        columns = " | ".join(map(" / ".join, zip(*cells, strict=True)))
        yield f"| `{name}` | {args.cases:,} | {columns} |"


def store(page, name, table):
    """Replace what stands between the two markers of a table."""
    opening, closing = f"<!-- {name} -->\n", f"<!-- end of {name} -->"
    text, count = re.subn(
        f"{opening}.*{closing}",
        lambda _: f"{opening}\n{table}\n\n{closing}",
        page.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
    if not count:
        sys.exit(f"{page} lacks the markers {opening.strip()} and {closing}.")
    write_whole(page, text)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=("bugs", "alarms"), help="run one of the two sweeps")
    parser.add_argument("--into", type=Path, help="a page whose tables are to be replaced")
    parser.add_argument("--adapters", nargs="+", choices=ADAPTERS, default=ADAPTERS, metavar="NAME")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=10, help="for each bug")
    parser.add_argument("--cases", type=int, default=10_000, help="for each adapter and dtype")
    args, faults = parser.parse_args(), []

    def complain(fault):
        faults.append(fault)
        print(fault, file=sys.stderr)

    for sweep in (sweep for sweep in (bugs, alarms) if args.only in (None, sweep.__name__)):
        lines = []
        for line in sweep(args, complain):
            lines.append(line)
            print(line, flush=True)
        if args.into:
            store(args.into, sweep.__name__, "\n".join(lines))
    return int(bool(faults))


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
