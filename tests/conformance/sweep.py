"""Measure the oracle at full length, and print the tables of docs/oracle-tables.md.

    python tests/conformance/sweep.py [--only bugs|unseen|alarms] [--into docs/oracle-tables.md]

The exit status is 1 if an alarm is false, or a bug is missed that the manual says is caught.
"""

import argparse
import re
import sys
from pathlib import Path

from audit.planted import BUGS
from audit.sweeps import UNSEEN_BUGS, UNSEEN_CORRECT, false_alarms, first_catch
from threadpoolctl import threadpool_limits

from kvq_ref._util.files import write_whole
from kvq_ref.conformance._adapters import ADAPTERS

FULL, NARROW = ("float64", "float32"), ("tf32", "float16", "bfloat16")
#: The bugs that docs/oracle-evidence.md lists as getting through.
ELUSIVE = "sums kept in float16", "refresh in half precision", "step 2,048 rebuilds"


def bugs(args, complain):
    yield f"| adapter | planted bug | {' | '.join(FULL + NARROW)} |"
    yield "|---" * 7 + "|"
    for bug in sorted(BUGS, key=lambda bug: list(ADAPTERS).index(bug.adapter)):
        cells = []
        for dtype in (FULL + NARROW) * (bug.adapter in args.adapters):
            count = args.seeds if dtype in FULL else args.narrow_seeds
            catches = (first_catch(bug, dtype, args.seed + seed) for seed in range(count))
            caught = list(filter(None, catches))
            cells.append(_cell(caught, count))
            if len(caught) < count and dtype in FULL[: 2 - bug.quiet]:
                complain(f"Missed in {dtype}: {bug.adapter}, {bug.description}")
        if cells:
            yield f"| `{bug.adapter}` | {bug.description} | {' | '.join(cells)} |"


def unseen(args, complain):
    yield "| adapter | bug | caught |"
    yield "|---|---|---|"
    for bug in (bug for bug in UNSEEN_BUGS if bug.adapter in args.adapters):
        catches = (first_catch(bug, bug.dtype, args.seed + seed) for seed in range(args.seeds))
        caught = list(filter(None, catches))
        if len(caught) < args.seeds and not bug.description.startswith(ELUSIVE):
            complain(f"Missed: {bug.adapter}, {bug.description}")
        yield f"| `{bug.adapter}` | {bug.description} | {_cell(caught, args.seeds)} |"
    for right in (right for right in UNSEEN_CORRECT if right.adapter in args.adapters):
        seeds = range(args.seed, args.seed + min(args.seeds, 3))
        for seed in (seed for seed in seeds if first_catch(right, right.dtype, seed)):
            complain(f"False alarm on seed {seed}: {right.adapter}, {right.description}")


def _cell(caught, seeds):
    return f"{len(caught)}/{seeds}" + (f" ({max(caught):,})" if caught else "")


def alarms(args, complain):
    yield f"| adapter | false alarms | {' | '.join(FULL + NARROW)} |"
    yield "|---" * 7 + "|"
    for name in args.adapters:
        cells, alarms, total = [], 0, 0
        for dtype in FULL + NARROW:
            cases = args.cases if dtype in FULL else args.cases // 2
            counts, worst, failures = false_alarms(name, dtype, args.seed, cases)
            cells.append(f"{counts['undecidable'] / cases:.0%}, {worst:.2f}")
            alarms, total = alarms + len(failures), total + cases
            for failure in failures:
                complain(f"False alarm: {failure}")
        yield f"| `{name}` | {alarms} of {total:,} | {' | '.join(cells)} |"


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
    parser.add_argument("--only", choices=("bugs", "unseen", "alarms"), help="run one sweep")
    parser.add_argument("--into", type=Path, help="a page whose tables are to be replaced")
    parser.add_argument("--adapters", nargs="+", choices=ADAPTERS, default=ADAPTERS, metavar="NAME")
    parser.add_argument("--seed", type=int, default=4000, help="the first seed")
    parser.add_argument("--seeds", type=int, default=10, help="for each bug")
    parser.add_argument("--narrow-seeds", type=int, default=1, help="the same, in narrow formats")
    parser.add_argument("--cases", type=int, default=1000, help="each; narrow formats get half")
    args, faults = parser.parse_args(), []

    def complain(fault):
        faults.append(fault)
        print(fault, file=sys.stderr)

    for sweep in (sweep for sweep in (bugs, unseen, alarms) if args.only in (None, sweep.__name__)):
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
