"""The commands `vectors` and `verify`, which bring the oracle to other languages."""

import argparse
import sys
from pathlib import Path
from typing import Any


def add_commands(subparsers: Any) -> None:
    """Add both commands. Each sets `run`, which returns the exit status."""
    summary = "write test cases as JSON, for an implementation in any language"
    vectors = subparsers.add_parser("vectors", help=summary, description=summary)
    vectors.add_argument("--out", required=True, type=Path, metavar="FILE", help="where to write")
    vectors.add_argument(
        "--adapters", nargs="+", metavar="NAME", help="such as glvq_step or omp (default: all)"
    )
    vectors.add_argument(
        "--kernels", nargs="+", metavar="NAME", help="such as Linear or Gaussian (default: all)"
    )
    vectors.add_argument(
        "--dtype",
        choices=("float64", "float32", "tf32", "float16", "bfloat16"),
        default="float64",
        help="the precision of your code (default: float64)",
    )
    vectors.add_argument(
        "--shape",
        action="append",
        nargs=3,
        type=int,
        metavar=("N", "M", "F"),
        help="only so many points, prototypes and features; repeat it for more shapes",
    )
    vectors.add_argument(
        "--cases",
        type=int,
        metavar="N",
        help="for each adapter (default: 500, or 50 without --adapters)",
    )
    vectors.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    vectors.set_defaults(run=_vectors)

    summary = "judge a JSON file of answers to those cases"
    verify = subparsers.add_parser("verify", help=summary, description=summary)
    verify.add_argument("answers", type=Path, metavar="ANSWERS", help="the answers file")
    verify.add_argument("--json", action="store_true", help="print the report as JSON")
    verify.set_defaults(run=_verify)


def _vectors(args: argparse.Namespace) -> int:
    from kvq_ref.conformance import write_vectors

    count = write_vectors(
        args.out,
        args.adapters,
        dtype=args.dtype,
        kernels=args.kernels,
        shapes=args.shape,
        seed=args.seed,
        cases=args.cases,
    )
    print(f"Wrote {count} cases to {args.out}.", file=sys.stderr)
    return 0


def _verify(args: argparse.Namespace) -> int:
    from kvq_ref.conformance import verify

    report = verify(args.answers)
    print(report.to_json() if args.json else report)
    return 0 if report.passed else 1
