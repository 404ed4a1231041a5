"""The output folder. It records which experiment it is for, and each finished split."""

import hashlib
import json
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from kvq_ref._util.files import write_whole
from kvq_ref.experiments._results.stored import VERSION, read_json, to_json

#: The file that says whose folder it is, the folder of the finished splits, and the lock.
_CLAIM, _SPLITS, _LOCK = "experiment.json", "splits", ".kvq-ref.lock"

#: The stems of the figures that the command line adds, and their formats.
FIGURES, FIGURE_FORMATS = ("spectrum", "errors", "proximities", "exemplars"), ("png", "pdf")

_OUTPUTS = (
    "results.json",
    "results.csv",
    "results.tex",
    "exemplars.csv",
    *(f"{figure}.{suffix}" for figure in FIGURES for suffix in FIGURE_FORMATS),
)


class Folder:
    """A folder that belongs to one experiment, and to one run of it at a time."""

    def __init__(self, path: str | os.PathLike[str], identity: dict[str, Any]) -> None:
        if not isinstance(path, str | os.PathLike) or path == "":
            raise ValueError(f"--out (out=) must name a folder, not {path!r}.")
        self.path = Path(os.path.expanduser(path))
        self._claim = to_json(identity)
        self._identity = json.loads(self._claim)

    @contextmanager
    def owned(self) -> Iterator[Self]:
        """Lock and claim the folder, or refuse it. The system frees the lock of a killed run."""
        with ExitStack() as stack:
            try:
                self._check()  # before the lock too, so that a refused folder gets no lock file
                self.path.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(self.path / _LOCK, timeout=0))
                self._set_aside(self._check())
                write_whole(self.path / _CLAIM, self._claim)
                (self.path / _SPLITS).mkdir(exist_ok=True)
            except Timeout:
                raise self._refusal("is in use by another run, which has not ended") from None
            except OSError as error:
                raise self._refusal(f"cannot be written ({error.strerror})") from None
            if not os.access(self.path / _SPLITS, os.W_OK):
                raise self._refusal(f"cannot be written ({_SPLITS} is read-only)")
            yield self

    def recall(self, task: str) -> dict[str, Any] | None:
        """Return the record of a split that an earlier run finished."""
        file = self._checkpoint(task)
        if not file.exists():
            return None
        try:
            stored = read_json(file)
        except ValueError:
            stored = {}
        if stored.get("check") == self._check_sum(task, stored.get("record")):
            return stored["record"]
        warnings.warn(f"{file} is damaged, so that split is run again.", stacklevel=2)
        return None

    def keep(self, task: str, record: dict[str, Any]) -> None:
        """Store the record of a finished split."""
        content = {"check": self._check_sum(task, record), "record": record}
        write_whole(self._checkpoint(task), to_json(content))

    def _checkpoint(self, task: str) -> Path:
        return self.path / _SPLITS / f"{task}.json"

    def _check_sum(self, task: str, record: Any) -> str:
        """Hash a record with its experiment and task, to detect a damaged or misplaced file."""
        key = hashlib.sha256(self._claim.encode()).hexdigest()
        return hashlib.sha256(json.dumps([key, task, record]).encode()).hexdigest()

    def _check(self) -> list[str]:
        """Raise if the folder holds other results. Return the files of an earlier version."""
        if self.path.exists() and not self.path.is_dir():
            raise self._refusal("is a file, not a folder")
        taken = [name for name in _OUTPUTS if os.path.lexists(self.path / name)]
        if folders := [name for name in taken if (self.path / name).is_dir()]:
            raise self._refusal(f"holds a folder {folders[0]}, where a file is to go")
        if any((self.path / _SPLITS).glob("*.json")):
            taken.append(_SPLITS)
        if (claimed := self._claimed()) is None:
            if taken:
                raise self._refusal(f"already holds {', '.join(taken)}, which would be overwritten")
            return []
        if taken and (changes := _differences(claimed, self._identity)):
            raise self._refusal(f"holds another experiment, which differs in: {', '.join(changes)}")
        return taken if claimed["version"] < VERSION else []

    def _set_aside(self, names: list[str]) -> None:
        """Move an earlier version's files to a subfolder: its splits lack some current figures."""
        if not names:
            return
        version = read_json(self.path / _CLAIM)["version"]
        aside = self.path / f"version-{version}"
        if any(os.path.lexists(aside / name) for name in names):
            raise self._refusal(f"holds results of version {version}, and {aside.name} is taken")
        aside.mkdir(exist_ok=True)
        write_whole(aside / _CLAIM, (self.path / _CLAIM).read_bytes())
        for name in names:
            (self.path / name).rename(aside / name)
        warnings.warn(
            f"{self.path} holds these splits in version {version}, which lacks today's figures. "
            f"Its files are now in {aside}, and every split is run again.",
            stacklevel=2,
        )

    def _claimed(self) -> dict[str, Any] | None:
        if not os.path.lexists(self.path / _CLAIM):
            return None
        try:
            claimed = read_json(self.path / _CLAIM)
        except ValueError:
            claimed = {}
        if any(type(claimed.get(name)) is not type(ours) for name, ours in self._identity.items()):
            raise self._refusal(f"holds an {_CLAIM} that this kvq-ref did not write")
        return claimed

    def _refusal(self, cause: str) -> ValueError:
        return ValueError(f"{self.path} {cause}. Give --out (out=) another folder.")


def _differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """Name the settings, libraries or inputs that have changed."""
    if old["command"] != new["command"]:
        return ["command"]
    old_data = [{"groups": None} | each for each in old["datasets"] if isinstance(each, dict)]
    names = ["the data"] if old_data != new["datasets"] else []
    if old["version"] < VERSION:  # it will be set aside, so its models and libraries may differ
        same = ("corrections", "k", "splits", "seed")
        return names + [name for name in same if old["settings"].get(name) != new["settings"][name]]
    for part, pattern in ("settings", "{}"), ("libraries", "the version of {}"):
        changed = (name for name in new[part] if old[part].get(name) != new[part][name])
        names += map(pattern.format, changed)
    return names
