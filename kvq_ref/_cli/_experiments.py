"""The commands ``compare`` and ``reproduce``."""

import argparse
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path

from kvq_ref._cli._arguments import keywords
from kvq_ref._cli._reading import read_dataset
from kvq_ref._cli._terminal import print_table, show_step, showing_progress, tell
from kvq_ref._util.arrays import Array
from kvq_ref.experiments import Results, compare, reproduce, tables


def _compare(args: argparse.Namespace) -> int:
    if args.split_column is not None and args.splits is not None:
        raise ValueError("--split-column gives the one split to use, so leave --splits out.")
    dataset = read_dataset(args)
    return _present(partial(compare, dataset), args, dataset.images)


def _reproduce(args: argparse.Namespace) -> int:
    return _present(reproduce, args)


def _present(
    experiment: Callable[..., Results], args: argparse.Namespace, images: Array | None = None
) -> int:
    """Run an experiment. Its files are written before it prints, so a closed pipe loses none."""
    resume = "" if args.out is None else "The same command goes on from the finished splits."
    try:
        with showing_progress() as progress:
            results = experiment(**keywords(experiment, args), progress=progress, on_step=show_step)
        if args.out is not None:
            from kvq_ref.plotting import save_figures  # matplotlib is slow to load

            save_figures(results, Path(args.out).expanduser(), images)
            tell(f"results, tables and figures are in {args.out}")
    except KeyboardInterrupt:
        raise KeyboardInterrupt(resume or "With --out DIR, a run can be resumed.") from None
    except BrokenExecutor:
        raise OSError(
            f"A worker was killed, perhaps for lack of memory. Use fewer --jobs. {resume}".strip()
        ) from None
    if args.json:
        print(results.to_json(), end="")
        return 0
    for table in tables(results)[: 1 if args.summary else None]:
        print_table(table)
    return 0
