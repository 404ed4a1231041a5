"""The rows of compare, against models that are built by hand."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from kvq_ref import (
    DistanceConversion,
    DistanceKernel,
    ExemplarClassifier,
    KernelGLVQ,
    KernelRSLVQ,
    SpectrumCorrection,
    distil,
    sparse,
    sparsify,
)
from kvq_ref.data import Dataset
from kvq_ref.experiments import CORRECTIONS, METHOD_NAMES, compare, dense_model, front, tables
from kvq_ref.experiments._methods import RULES
from kvq_ref.training import DivergenceError

QUICK = [method for method in METHOD_NAMES if method not in ("sparse_training", "svm")]


@pytest.fixture(scope="module")
def data(blobs):
    return blobs((15, 15, 15), "distances")


@pytest.fixture(scope="module")
def results(data):
    return compare(data, k=[1, 3, 10], splits=2, width="linear")


def by_step(rows):
    return {(row["method"], row["k"]): row for row in rows}


def cells(results):
    """Return each row's cells in the two full tables, by their headers."""
    found = {}
    for table in tables(results)[1:3]:
        for line in (line for section in table.sections for line in section):
            found.setdefault(tuple(line[:2]), {}).update(zip(table.header, line, strict=True))
    return found


def test_the_figures_are_those_of_a_pipeline_built_by_hand(data, results):
    for record in results.splits:
        found, test = by_step(record["figures"]), record["test"]
        train = np.setdiff1d(np.arange(45), test)
        front = make_pipeline(DistanceConversion(), SpectrumCorrection("clip"))
        gram = front.fit_transform(data.matrix[np.ix_(train, train)])
        rows = front.transform(data.matrix[np.ix_(test, train)])
        y, truth = data.labels[train], data.labels[test]
        dense = KernelRSLVQ(
            kernel="precomputed", batch_size=16, random_state=record["model_seed"]
        ).fit(gram, y)
        assert found["dense", None]["test_error"] == pytest.approx(1 - dense.score(rows, truth))

        greedy, figures = sparsify(dense, "omp", 3), found["omp", 3]
        shifts = greedy.coef_ - dense.coef_
        error = np.trace(shifts @ gram @ shifts.T) / 3 / (np.trace(gram) / 36)
        assert figures["approximation_error"] == pytest.approx(error)
        assert figures["test_error"] == pytest.approx(1 - greedy.score(rows, truth))
        diagonal = np.vecdot(rows @ np.linalg.pinv(gram, 1e-10), rows)
        assert figures["certified"] == sparse.certify(dense, greedy, rows, diagonal).mean()

        assert (figures["exemplars"], figures["proximities"]) == (greedy.coef_.any(0).sum(), 36)

        small = distil(make_pipeline(front, dense), data.matrix[np.ix_(train, train)], 3)
        wrong = small.predict(data.matrix[np.ix_(test, train[small.exemplars])]) != truth
        assert found["distil", 1]["test_error"] == wrong.mean()
        assert found["distil", 1]["exemplars"] == found["distil", 1]["proximities"] == 3
        if record["split"] == 0:
            listed = [each for each in results.exemplars if each["method"] == "distil"]
            assert {each["point"] for each in listed if each["k"] == 1} == {*train[small.exemplars]}

        svm = SVC(C=found["svm", None]["tuned"], kernel="precomputed").fit(gram / gram.max(), y)
        assert found["svm", None]["exemplars"] == svm.n_support_.sum()
        expected = 1 - svm.score(rows / gram.max(), truth)
        assert found["svm", None]["test_error"] == pytest.approx(expected)
        features = np.linalg.pinv(gram, 1e-10, hermitian=True)
        values, vectors = np.linalg.eigh(features)
        embedding = vectors * np.sqrt(values.clip(0))
        knn = KNeighborsClassifier(found["knn", None]["tuned"]).fit(gram @ embedding, y)
        expected = 1 - knn.score(rows @ embedding, truth)
        assert found["knn", None]["test_error"] == pytest.approx(expected)

        alone = sparse.sparse_training(dense.set_params(convex=True), gram, y, k=10)
        assert found["sparse_training", 10]["tuned"] == alone.l1
        assert found["sparse_training", 10]["nonzeros"] == np.count_nonzero(alone.coef_) / 3


@pytest.mark.parametrize(("width", "kind"), [("auto", "distances"), (3.0, "squared-distances")])
def test_distances_get_the_kernel_and_the_baselines_get_the_distances(blobs, width, kind):
    given, D = blobs((15, 15, 15), kind), blobs((15, 15, 15), "distances").matrix
    methods = ["dense", "distil", "knn", "svm"]
    for record in compare(given, methods=methods, k=2, splits=2, width=width).splits:
        found, train, test = by_step(record["figures"]), record["train"], np.array(record["test"])
        block, rows, y = D[np.ix_(train, train)], D[np.ix_(test, train)], given.labels[train]
        model = KernelRSLVQ(kernel="precomputed", batch_size=16, random_state=record["model_seed"])
        dense = make_pipeline(DistanceKernel(width), SpectrumCorrection(), model).fit(block, y)
        small = distil(dense, block, 6)
        knn = KNeighborsClassifier(found["knn", None]["tuned"], metric="precomputed").fit(block, y)
        assert record["width"] == pytest.approx(dense[0].width_)
        for step, predicted in [
            (("dense", None), dense.predict(rows)),
            (("distil", 2), small.predict(rows[:, small.exemplars])),
            (("knn", None), knn.predict(rows)),
        ]:
            assert found[step]["wrong"] == test[predicted != given.labels[test]].tolist()
        assert found["svm", None]["proximities"] == found["svm", None]["exemplars"]


@pytest.mark.parametrize("kind", ["distances", "vectors"])
def test_scikit_learns_pandas_output_changes_nothing(blobs, timeless, kind):
    methods = ["dense", "distil", "knn", "svm", *["nystroem_glvq"] * (kind == "vectors")]
    options = {"methods": methods, "k": 2, "splits": 1}
    with config_context(transform_output="pandas"):
        found = compare(blobs(kind=kind), **options)
    assert timeless(vars(found)) == timeless(vars(compare(blobs(kind=kind), **options)))


def test_each_step_is_announced_before_its_split_ends(blobs):
    said = []
    options = {"methods": ["dense", "omp"], "k": 2, "splits": 1, "on_step": said.append}
    compare(blobs(), progress=lambda *counts: said.append(counts), **options)
    steps = ["preparing the matrix", "step 1 of 2, dense", "step 2 of 2, omp at k = 2"]
    assert said == [(0, 1), *(f"blobs, clip, split 1: {step}" for step in steps), (1, 1)]


def test_a_row_is_the_mean_of_its_splits(results):
    errors = [by_step(record["figures"])["omp", 1]["test_error"] for record in results.splits]
    row = by_step(results)["omp", 1]
    assert row["test_error"] == pytest.approx(np.mean(errors))
    assert row["test_error_sd"] == pytest.approx(abs(errors[0] - errors[1]) / 2**0.5)
    assert row["test_error_se"] == pytest.approx(abs(errors[0] - errors[1]) / 2)


@pytest.mark.parametrize(
    ("method", "optimum"),
    [
        ("truncated_hull", "exact_hull"),
        ("greedy_hull", "exact_hull"),
        ("exchange_hull", "exact_hull"),
        ("exchange", "best_subset"),
        ("omp", "best_subset"),
        ("exact_l1", "best_subset"),
        ("exact_l1_refit", "best_subset"),
    ],
)
def test_a_ratio_is_to_the_optimum_of_the_same_family(results, method, optimum):
    rows = by_step(results)
    ratio = rows[method, 3]["approximation_error"] / rows[optimum, 3]["approximation_error"]
    assert rows[method, 3]["ratio"] == ratio >= 1 - 1e-9
    assert rows[method, 10]["ratio"] is None
    assert rows[optimum, 10]["test_error"] is None
    assert cells(results)[optimum, "10"]["test error %"] == "not computed"
    assert rows[method, 10]["ratio_at_least"] >= 1
    bound = f"at least {rows[method, 10]['ratio_at_least']:.2f}"
    assert cells(results)[method, "10"]["ratio"] == bound


def test_what_does_not_apply_stays_blank(results):
    table = cells(results)
    assert table["dense", ""]["difference"] == table["dense", ""]["interval"] == ""
    for step in ("sparse_training", "3"), ("nearest_exemplars", "3"):
        assert table[step]["approx. error"] == table[step]["ratio"] == ""
    assert table["nearest_exemplars", "1"]["ratio"] == "1.00"


def test_a_truncation_that_leaves_the_hull_has_no_ratio(blobs):
    results = compare(blobs((5, 5)), methods=["truncated_hull", "exact_hull"], k=7, splits=1)
    assert min(each["weight"] for each in results.exemplars) < 0
    assert (results[0]["ratio"], results[0]["no_ratio"]) == (None, "outside the hull")


def test_a_ratio_says_that_its_optimum_was_not_asked_for(blobs):
    results = compare(blobs(), methods="omp", k=2, splits=1)
    assert results[0]["ratio"] is None
    assert "--methods" in tables(results)[2].remarks[-1]


def test_max_subsets_decides_what_is_out_of_reach(blobs):
    def reason(limit):
        return compare(blobs(), methods="best_subset", k=2, splits=1, max_subsets=limit)[0]

    assert reason(24 * 23 // 2)["not_computed"] is None
    assert reason(24 * 23 // 2 - 1)["not_computed"] == "search too large"


def test_exemplars_name_training_points_of_the_whole_matrix(blobs):
    names = [f"item {point}" for point in range(30)]
    data = blobs(names=names, labels=np.repeat(["z", "a", "m"], 10))
    results = compare(data, methods="truncated_hull", k=2, splits=1)
    for label in "zam":
        own = [each for each in results.exemplars if each["class"] == label]
        assert sum(each["weight"] for each in own) == pytest.approx(1)
        for each in own:
            assert each["name"] == names[each["point"]]
            assert each["label"] == data.labels[each["point"]] == label
            assert each["point"] not in results.splits[0]["test"]


def test_the_spelling_of_the_classes_changes_nothing(blobs, timeless):
    options = {"methods": ["dense", "omp", "knn", "svm"], "k": 2, "splits": 2}
    named = blobs(labels=np.repeat(["z", "a", "m"], 10))
    expected = timeless(compare(blobs(), **options).rows)
    assert timeless(compare(named, **options).rows) == [*map(pytest.approx, expected)]


@pytest.mark.parametrize("kind", ["similarities", "distances", "vectors"])
def test_the_unit_of_the_input_changes_nothing(blobs, timeless, kind):
    data, options = blobs(kind=kind), {"methods": ["omp", "distil"], "k": 2, "splits": 1}
    expected = timeless(compare(data, **options).rows)
    for unit in 2.0**-300, 2.0**300:
        scaled = Dataset("blobs", data.matrix * unit, data.labels, kind)
        assert timeless(compare(scaled, **options).rows) == [*map(pytest.approx, expected)]


def test_squared_distances_give_the_result_of_the_distances(blobs):
    plain, squared = (
        compare(blobs(kind=kind), methods="omp", k=2, splits=1)[0]["approximation_error"]
        for kind in ("distances", "squared-distances")
    )
    assert plain == pytest.approx(squared)


def test_only_an_indefinite_raw_matrix_stops_the_sparsifiers(blobs):
    results = compare(blobs(), corrections=CORRECTIONS, methods=QUICK, k=2, splits=1, convex=True)
    stopped = [row for row in results if row["not_computed"]]
    assert {(row["correction"], row["not_computed"]) for row in stopped} == {
        ("raw", "indefinite matrix")
    }
    assert len(stopped) == 9
    assert any("--correction clip" in note for table in tables(results) for note in table.remarks)
    uncertified = {
        row["correction"] for row in results if row["method"] == "omp" and row["certified"] is None
    }
    assert uncertified == {"raw", "shift"}


def test_divergence_on_one_split_leaves_no_mean_of_the_survivors(blobs, monkeypatch):
    fits = []

    class DivergesOnce(KernelRSLVQ):
        def fit(self, X, y):
            fits.append(self)
            if len(fits) == 2:
                raise DivergenceError
            return super().fit(X, y)

    monkeypatch.setitem(RULES, "rslvq", DivergesOnce)
    results = compare(blobs(), methods=["dense", "omp", "knn"], k=2, splits=3)
    assert [row["not_computed"] for row in results] == ["training diverged"] * 2 + [None]
    assert [row["test_error"] is None for row in results] == [True, True, False]
    assert len(fits) == 3
    assert "--convex" in tables(results)[1].remarks[-1]


@pytest.mark.parametrize(
    ("matrix", "labels"),
    [
        (np.eye(3) + 1, [0, 0, 1]),
        (np.kron(np.diag([1, 2, 0, 3]), np.ones((2, 2))), np.repeat(["a", "b"], 4)),
        (np.eye(6) + 1, [0.5, 0.5, 0.5, 1.5, 1.5, 1.5]),
    ],
    ids=["three points", "duplicates and zero rows", "fractional labels"],
)
def test_degenerate_data_with_k_above_n_is_ordinary(matrix, labels):
    results = compare(Dataset("odd", matrix, labels), k=[1, 50], splits=1)
    assert all(0 <= row["test_error"] <= 1 for row in results)
    assert all(row["ratio"] >= 1 - 1e-6 for row in results if row["ratio"] is not None)
    assert "NaN" not in results.to_json()


def test_a_class_of_one_point_trains_and_is_named(blobs):
    results = compare(blobs((8, 8, 1)), methods="dense", splits=3)
    assert all(16 not in record["test"] for record in results.splits)
    assert "In blobs, no split tests the classes 2." in tables(results)[0].notes


@pytest.mark.parametrize("kind", ["similarities", "distances", "vectors"])
def test_distil_is_the_model_that_fit_would_save(blobs, kind):
    data = blobs((20, 20, 20), kind, labels=np.arange(60) // 10 % 3, groups=np.arange(60) // 2)
    results = compare(data, methods="distil", k=1, prototypes_per_class=2, splits=1)
    (record,) = results.splits
    train, test = np.array(record["train"]), np.array(record["test"])
    X = data.matrix if kind == "vectors" else data.matrix[:, train]
    dense = dense_model(kind, prototypes_per_class=2, seed=record["model_seed"])
    saved = ExemplarClassifier(dense, 6).fit(X[train], data.labels[train], data.groups[train])
    assert {each["point"] for each in results.exemplars} == {*train[saved.exemplars_]}
    wrong = test[saved.predict(X[test]) != data.labels[test]]
    assert record["figures"][0]["wrong"] == wrong.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be a whole number"),
        ({"k": [2.5]}, "k must be a whole number"),
        ({"k": []}, "at least one k"),
        ({"splits": 0}, "splits must be"),
        ({"splits": 10**9}, "at most 10,000"),
        ({"seed": -1}, "seed must be"),
        ({"seed": 2**32}, "seed must be below"),
        ({"jobs": 0}, "jobs must be"),
        ({"methods": ["lasso"]}, "an estimator, must be one of"),
        ({"corrections": "flop"}, "correction must be one of"),
        ({"rule": "som"}, "rule must be one of"),
        ({"methods": "glvq"}, "glvq needs vectors"),
        ({"margin": -1}, "margin, in percentage points, must be"),
        ({"width": "wide"}, 'unless it is "auto" or "linear"'),
        ({"width": 2.0}, "is for distances, not similarities"),
        ({"dataset": Dataset("bare", np.eye(3), None)}, "has no labels"),
        ({"dataset": Dataset("flat", np.zeros((4, 2)), [0, 0, 1, 1], "vectors")}, "is constant"),
        ({"dataset": Dataset("same", np.ones((20, 20)), [0, 1] * 10)}, "column is constant"),
        ({"dataset": Dataset("none", np.zeros((4, 4)), [0, 1] * 2, "distances")}, "is constant"),
        ({"dataset": Dataset("same", np.ones((4, 4)), [0, 0, 1, 1])}, "column is constant"),
        ({"dataset": Dataset("two", np.tile(np.eye(2), (2, 2)), [0, 1] * 2)}, "none can be tested"),
        ({"dataset": Dataset("tiny", 1e-200 * np.eye(4), [0, 0, 1, 1])}, "Divide the matrix"),
        ({"max_subsets": 0}, "max_subsets must be"),
        ({"prototypes_per_class": 99}, "more than there are points"),
        ({"dataset": np.eye(3)}, "must be a Dataset"),
        ({"dataset": Dataset("names", np.eye(3), ["a", "b", "c"])}, "class of its own"),
    ],
)
def test_bad_input_is_refused_before_the_folder_is_made(blobs, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        compare(**{"dataset": blobs(), "out": tmp_path / "out", **options})
    assert not (tmp_path / "out").exists()


def test_kernel_glvq_can_take_rslvqs_place(data):
    results = compare(data, rule="glvq", k=2, splits=1)
    (record,), found = results.splits, by_step(results)
    train = np.setdiff1d(np.arange(45), record["test"])
    glvq = KernelGLVQ(kernel="precomputed", batch_size=16, random_state=record["model_seed"])
    dense = make_pipeline(DistanceKernel(), SpectrumCorrection("clip"), glvq)
    coef = sparsify(dense.fit(data.matrix[np.ix_(train, train)], data.labels[train]), "omp", 2)[
        -1
    ].coef_
    weights = [each["weight"] for each in results.exemplars if each["method"] == "omp"]
    assert sorted(weights) == pytest.approx(np.sort(coef[coef != 0]))
    assert {row["method"] for row in found.values() if not row["not_computed"]} == set(METHOD_NAMES)


@pytest.mark.parametrize(
    ("kind", "correction", "width", "needs_all"),
    [
        ("similarities", "clip", "auto", True),
        ("similarities", "shift", "auto", False),
        ("similarities", "square", "auto", True),
        ("distances", "shift", "linear", True),
        ("distances", "shift", "auto", False),
    ],
)
def test_a_prediction_needs_the_proximities_that_move_its_scores(
    blobs, kind, correction, width, needs_all
):
    data = blobs(kind=kind)
    results = compare(data, corrections=correction, width=width, methods="omp", k=2, splits=1)
    (record,), steps = results.splits, front(kind, width, correction)
    (figures,), train = record["figures"], record["train"]
    steps = make_pipeline(*steps).fit(data.matrix[np.ix_(train, train)], data.labels[train])
    coef = np.zeros((3, 24))
    for each in results.exemplars:
        coef[each["prototype"], train.index(each["point"])] = each["weight"]
    row = data.matrix[record["test"][0], train]
    seen = steps.transform(np.vstack([row, row + np.eye(24)]))
    scores = (seen[1:] - seen[0]) @ coef.T
    assert figures["proximities"] == np.sum(np.ptp(scores, axis=1) > 1e-9)
    assert figures["proximities"] == (24 if needs_all else figures["exemplars"])


def test_the_whole_hull_is_the_floor_of_the_hull_methods(results):
    floor = by_step(results)["whole_hull", None]["approximation_error"]
    hull = [row for row in results if row["method"] in ("greedy_hull", "exchange_hull")]
    assert 0 < floor <= min(row["approximation_error"] for row in hull) + 1e-9
