"""Find the paper's benchmarks in a folder, however their files are spelt."""

import os
import re
import warnings
from dataclasses import replace
from pathlib import Path

from kvq_ref.data import Dataset, load
from kvq_ref.experiments._paper.printed import BENCHMARKS

#: In the order of preference.
_SUFFIXES = (".mat", ".npz", ".npy", ".csv", ".tsv", ".txt")

_OTHER_SPELLINGS = {"Amazon47": ("amazon",), "AuralSonar": ("aurasonar",)}


def find_benchmarks(folder: str | os.PathLike[str]) -> list[Dataset]:
    """Read the benchmarks that are there, under the paper's names."""
    if not isinstance(folder, str | os.PathLike):
        raise ValueError(f"data must be the path of a folder, not {type(folder).__name__}.")
    try:
        files = [file for file in Path(os.path.expanduser(folder)).iterdir() if file.is_file()]
    except OSError as error:
        raise ValueError(
            f"{folder} cannot be read as a folder ({error.strerror}). Give --data (data=) the "
            "folder that holds the benchmarks."
        ) from None
    datasets = []
    for name, benchmark in BENCHMARKS.items():
        stems = (name.lower(), *_OTHER_SPELLINGS.get(name, ()))
        if (matrix := _file(files, stems)) is None:
            continue
        dataset = load(matrix, _file(files, tuple(f"{stem}labels" for stem in stems)))
        if len(dataset.labels) != benchmark.points:
            warnings.warn(
                f"{matrix} has {len(dataset.labels)} points, but the paper's {name} has "
                f"{benchmark.points}, so their figures may not be comparable.",
                stacklevel=3,
            )
        datasets.append(replace(dataset, name=name))
    if not datasets:
        raise ValueError(
            f"{folder} holds none of the benchmarks {', '.join(BENCHMARKS)}. Name each file after "
            "its benchmark, such as Protein.mat. For other data, use kvq-ref compare."
        )
    return datasets


def _file(files: list[Path], stems: tuple[str, ...]) -> Path | None:
    """Return the file with one of these stems, case and punctuation aside."""
    matches = sorted(
        (_SUFFIXES.index(file.suffix.lower()), file)
        for file in files
        if file.suffix.lower() in _SUFFIXES
        and not file.name.startswith(".")  # such as the ._Protein.mat that macOS adds
        and re.sub(r"[\W_]", "", file.stem.lower()) in stems
    )
    if len(matches) > 1:
        warnings.warn(f"{matches[0][1]} is read, and {matches[1][1]} is not.", stacklevel=4)
    return matches[0][1] if matches else None
