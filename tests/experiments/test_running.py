"""Parallel splits, the output folder and resuming."""

import re
from pathlib import Path

import pytest
from joblib import parallel_config

from kvq_ref.experiments import _run, compare, load_results

OPTIONS = {"methods": ["dense", "omp", "best_subset", "distil"], "k": 2, "splits": 4}


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stop_after(count):
    def progress(done, total):
        if done == count:
            raise KeyboardInterrupt

    return progress


@pytest.fixture
def started(monkeypatch):
    """Return the list of the splits that have been started."""
    numbers, run_split = [], _run.run_split

    def spy(plan, number, *rest):
        numbers.append(number)
        return run_split(plan, number, *rest)

    monkeypatch.setattr(_run, "run_split", spy)
    return numbers


def test_the_numbers_are_the_same_for_any_jobs(blobs, timeless):
    data, options = blobs((70, 70, 70)), OPTIONS | {"splits": 2}  # a BLAS would use threads
    one, two = (timeless(vars(compare(data, jobs=jobs, **options))) for jobs in (1, 2))
    assert one == two


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_joblibs_multiprocessing_backend_gives_the_same_numbers_and_resumes(
    blobs, timeless, tmp_path
):
    with parallel_config(backend="multiprocessing"):
        with pytest.raises(KeyboardInterrupt):
            compare(blobs(), jobs=3, out=tmp_path, progress=stop_after(1), **OPTIONS)
        assert len(list((tmp_path / "splits").rglob("*.json.gz"))) == 1
        results = compare(blobs(), jobs=2, out=tmp_path, **OPTIONS)
    assert timeless(vars(results)) == timeless(vars(compare(blobs(), **OPTIONS)))


def test_the_documented_dask_recipe_gives_the_same_numbers(blobs, timeless):
    distributed = pytest.importorskip("distributed")
    psutil = pytest.importorskip("psutil")  # which comes with Dask
    page = (Path(__file__).parents[2] / "docs" / "experiments.md").read_text(encoding="utf-8")
    (recipe,) = [code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "dask" in code]
    names, options = {"__name__": "recipe"}, OPTIONS | {"methods": ["dense", "omp", "svm"]}
    exec(recipe, names)
    with (
        distributed.LocalCluster(**names["LOCAL"]) as cluster,
        distributed.Client(cluster) as client,
    ):
        results = names["compare_on"](client, blobs(), **options)
        ran = client.run(lambda dask_worker: dask_worker.state.executed_count)
        listening = {
            connection.laddr.ip
            for process in [psutil.Process(), *psutil.Process().children(recursive=True)]
            for connection in process.net_connections()
            if connection.status == psutil.CONN_LISTEN
        }
    assert listening == {"127.0.0.1"}
    assert sum(ran.values()) == OPTIONS["splits"]  # and the SVM's search adds no tasks
    assert timeless(vars(results)) == timeless(vars(compare(blobs(), **options)))


def test_a_rerun_goes_on_from_the_finished_splits(blobs, timeless, tmp_path, started):
    with pytest.raises(KeyboardInterrupt):
        compare(blobs(), out=tmp_path, progress=stop_after(2), **OPTIONS)
    assert not (tmp_path / "results.json").exists()
    resumed = compare(blobs(), out=tmp_path, **OPTIONS)
    assert started == [0, 1, 2, 3]
    assert resumed == load_results(tmp_path)
    assert timeless(vars(resumed)) == timeless(vars(compare(blobs(), **OPTIONS)))


def test_another_margin_judges_the_finished_splits_again(blobs, tmp_path, started):
    strict, lax = (compare(blobs(), out=tmp_path, margin=each, **OPTIONS) for each in (1, 90))
    assert (strict[3]["within_margin"], lax[3]["within_margin"]) == (False, True)
    assert started == [0, 1, 2, 3]


@pytest.mark.parametrize("damage", ["cut", "edited"])
def test_a_damaged_split_is_run_again(blobs, timeless, tmp_path, started, damage):
    first = compare(blobs(), out=tmp_path, **OPTIONS)
    file = next((tmp_path / "splits").rglob("*.json.gz"))
    whole = file.read_bytes()
    file.write_bytes(whole[:100] if damage == "cut" else whole[:100] + b"edit" + whole[104:])
    second = compare(blobs(), out=tmp_path, **OPTIONS)
    assert len(started) == 5
    assert timeless(vars(second)) == timeless(vars(first))


def test_a_failed_write_leaves_the_earlier_files(blobs, tmp_path, monkeypatch):
    compare(blobs(), out=tmp_path, **OPTIONS)
    before, written = files(tmp_path), []

    def fill_the_disk(descriptor):
        written.append(descriptor)
        if len(written) == 3:  # after experiment.json and results.json
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fill_the_disk)
    with pytest.raises(OSError, match=r"No space left.*results\.csv"):
        compare(blobs(), out=tmp_path, margin=50, **OPTIONS)
    assert files(tmp_path) == before


def test_another_experiments_folder_is_refused_and_left_alone(blobs, tmp_path, started):
    compare(blobs(), out=tmp_path, **OPTIONS)
    before = files(tmp_path)
    with pytest.raises(ValueError, match=r"another experiment, which differs in: k, seed\."):
        compare(blobs(), out=tmp_path, **OPTIONS | {"k": 3, "seed": 1})
    with pytest.raises(ValueError, match=r"differs in: the data\."):
        compare(blobs(seed=1), out=tmp_path, **OPTIONS)
    assert files(tmp_path) == before
    assert len(started) == 4


@pytest.mark.parametrize("seed", [0, 5])
def test_a_folder_in_use_is_refused_from_the_start_to_the_end(blobs, tmp_path, seed):
    def start_another(done, total):
        with pytest.raises(ValueError, match=r"in use by another run|another experiment"):
            compare(blobs(), out=tmp_path, seed=seed, **OPTIONS)

    results = compare(blobs(), out=tmp_path, progress=start_another, **OPTIONS)
    assert results == load_results(tmp_path)


def test_a_folder_in_which_no_split_was_finished_is_free(blobs, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        compare(blobs(), out=tmp_path, progress=stop_after(0), **OPTIONS)
    assert compare(blobs(), out=tmp_path, methods="knn", splits=1) == load_results(tmp_path)


@pytest.mark.parametrize(
    "name", ["results.json", "results.csv", "errors.pdf", "experiment.json", "splits/mine.json"]
)
def test_a_users_file_is_never_overwritten(blobs, tmp_path, started, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match=name.split("/")[0] + ".*another folder"):
        compare(blobs(), out=tmp_path, **OPTIONS)
    assert files(tmp_path) == {tmp_path / name: b"mine"}
    assert not started


def test_other_files_may_share_the_folder(blobs, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    compare(blobs(), out=tmp_path, methods="knn", splits=1)
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("out", "cause"), [("file", "is a file"), ("file/in", "cannot be written")]
)
def test_an_unwritable_folder_is_refused_before_the_work(blobs, tmp_path, started, out, cause):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match=cause):
        compare(blobs(), out=tmp_path / out, **OPTIONS)
    assert not started
