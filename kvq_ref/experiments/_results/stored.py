"""The record of an experiment, and its stored form."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from kvq_ref._util.files import parse_json
from kvq_ref.experiments._results.rows import DIFFERENCE, RIVAL, VERDICT, Row

#: Of ``results.json``, and of the files that let a run resume.
VERSION = 3

#: The keys that an earlier version may lack: in a split, in each of its figures, and in a row.
_NEW_IN_SPLITS = ("train", "width")
_NEW_FIGURES = ("exemplars", "proximities", "stored", "wrong", "departures")
_NEW_IN_ROWS = (*_NEW_FIGURES[:3], *DIFFERENCE, "ratio_at_least", *VERDICT, *RIVAL)


@dataclass(frozen=True)
class Results:
    """All that an experiment found, as plain lists and dicts. It iterates over its `rows`.

    Attributes
    ----------
    command : {"compare", "reproduce"}
    settings : dict
        Every setting, with the seed.
    libraries : dict
        The versions of kvq-ref, Python and the numerical libraries.
    datasets : list of dict
        Each input's name, size, hash and spectrum.
    rows : list of dict
        One for each data set, correction, method and k.
    splits : list of dict
        The training points, the test points and the figures of every split.
    exemplars : list of dict
        The points and weights of each sparse prototype of `compare`, on the first split.
    """

    command: str
    settings: dict[str, Any]
    libraries: dict[str, str] = field(repr=False)
    datasets: list[dict[str, Any]] = field(repr=False)
    rows: list[Row] = field(repr=False)
    splits: list[dict[str, Any]] = field(repr=False)
    exemplars: list[dict[str, Any]] = field(repr=False)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, index: int) -> Row:
        return self.rows[index]

    def to_json(self) -> str:
        """Return the text of ``results.json``."""
        return to_json(vars(self))


def load_results(path: str | os.PathLike[str]) -> Results:
    """Read ``results.json``, given that file or its folder. An earlier version is migrated."""
    file = Path(path, "results.json") if Path(path).is_dir() else Path(path)
    stored = read_json(file)
    for part in fields(Results):
        expected = getattr(part.type, "__origin__", part.type)
        if not isinstance(stored.get(part.name), expected):  # type: ignore[arg-type]
            raise ValueError(
                f"{file} has no valid {part.name!r}, so it is not the results.json that compare or "
                "reproduce wrote."
            )
    results = Results(**{part.name: stored[part.name] for part in fields(Results)})
    try:
        return results if stored["version"] == VERSION else _migrated(results)
    except (LookupError, TypeError, AttributeError):
        raise ValueError(f"{file} has rows or splits that kvq-ref did not write.") from None


def _migrated(old: Results) -> Results:
    """Fill in an earlier version's results: new figures as None, new settings as it fixed them."""

    def filled(stored: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
        return stored | {name: None for name in names if name not in stored}

    rows = [filled(row, _NEW_IN_ROWS) for row in old.rows]
    splits = [
        filled(split, _NEW_IN_SPLITS)
        | {"figures": [filled(each, _NEW_FIGURES) for each in split["figures"]]}
        for split in old.splits
    ]
    assumed: dict[str, Any] = {"protocol": "random", "balanced": False}
    if old.command == "compare":
        width = "linear" if old.datasets[0]["kind"].endswith("distances") else None
        assumed |= {"width": width, "standardise": False, "margin": None}
        assumed |= {"rule": "rslvq", "svm_costs": [1.0]}  # version 2 states its own
    datasets = [filled(each, ("groups",)) for each in old.datasets]
    settings = assumed | old.settings
    return replace(old, settings=settings, datasets=datasets, rows=rows, splits=splits)


def to_json(content: dict[str, Any]) -> str:
    """Return strict JSON in ASCII, with the version first."""
    return json.dumps({"version": VERSION, **content}, indent=1, allow_nan=False) + "\n"


def read_json(file: Path) -> dict[str, Any]:
    """Return what `to_json` was given, and its version."""
    try:
        stored = parse_json(file.read_bytes())
    except OSError as error:
        raise ValueError(f"{file} cannot be read ({error.strerror}). Check the path.") from None
    except ValueError as error:
        raise ValueError(f"{file} is not whole, valid JSON. {error}") from None
    if not isinstance(stored, dict) or "version" not in stored:
        raise ValueError(f"{file} has no version, so kvq-ref did not write it.")
    if (version := stored["version"]) not in range(1, VERSION + 1):
        raise ValueError(
            f"{file} has the format version {version!r}, but this kvq-ref reads 1 to "
            f"{VERSION}. Upgrade kvq-ref."
        )
    return stored
