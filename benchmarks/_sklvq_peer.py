"""Fit sklvq's GLVQ, in the environment that it needs. Arrays come in a file; JSON goes out."""

import json
import sys
from importlib.metadata import version

import numpy as np
from _timing import best_time
from sklvq import GLVQ


def main() -> None:
    arrays, options, repeats = np.load(sys.argv[1]), json.loads(sys.argv[2]), int(sys.argv[3])
    np.int = int  # noqa: NPY001 (sklvq's two-class predict needs this alias, which NumPy dropped)
    model = GLVQ(random_state=0, **options)
    seconds = best_time(lambda: model.fit(arrays["X"], arrays["y"]), repeats)
    accuracy = model.score(arrays["X_test"], arrays["y_test"])
    print(json.dumps({"seconds": seconds, "accuracy": accuracy, "version": version("sklvq")}))


if __name__ == "__main__":
    main()
