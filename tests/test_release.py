"""Every public name and argument of the last release is still there, in its old position."""

import importlib
import inspect
import json
from functools import reduce
from pathlib import Path

import pytest

RELEASED = json.loads(
    (Path(__file__).parent / "support" / "released-names.json").read_text("utf-8")
)


@pytest.mark.parametrize("module", RELEASED)
def test_released_names_and_arguments_remain(module):
    for name, (positional, keywords) in RELEASED[module].items():
        found = reduce(getattr, name.split("."), importlib.import_module(module))
        if positional or keywords:
            parameters = inspect.signature(found).parameters
            assert list(parameters)[: len(positional)] == positional, name
            assert set(keywords) <= set(parameters), name
