"""The commands `vectors` and `verify`, which bring the oracle to other languages."""

import argparse
import sys

from kvq_ref._cli._arguments import keywords
from kvq_ref.conformance import verify, write_vectors


def _vectors(args: argparse.Namespace) -> int:
    count = write_vectors(args.out, **keywords(write_vectors, args))
    print(f"Wrote {count} cases to {args.out}.", file=sys.stderr)
    return 0


def _verify(args: argparse.Namespace) -> int:
    report = verify(args.answers)
    print(report.to_json() if args.json else report)
    return 0 if report.passed else 1
