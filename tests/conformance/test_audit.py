"""A quick, seeded part of the two sweeps."""

import subprocess
import sys
from pathlib import Path

import pytest
from audit.emulated import BITS
from audit.ours import OURS
from audit.planted import BUGS
from audit.sweeps import UNSEEN_BUGS, false_alarms, first_catch

from kvq_ref.conformance import check
from kvq_ref.conformance._adapters import ADAPTERS

DTYPES = ["float64", "float32"]


def test_every_adapter_has_a_planted_bug():
    assert {bug.adapter for bug in BUGS} == set(ADAPTERS)


# Those that need thousands of steps are left to the sweep, and to test_stateful.py.
QUICK = [bug for bug in BUGS if not (bug.trainer and "step " in bug.description)]


@pytest.mark.parametrize("bug", QUICK, ids=lambda bug: f"{bug.adapter}: {bug.description}")
def test_a_planted_bug_is_caught(bug):
    assert first_catch(bug, "float64", seed=0)
    assert bug.quiet or bug.trainer or first_catch(bug, "float32", seed=0)


# A bug for each of the rarer kinds of case and run.
RARE = (
    "mask of -1e4", "only 256 ranks", "stop at a pivot", "solver holds 8", "small negative",
    "bandwidth captured", "table kept until", "folding the scale", "the cached Gram row",
    "512 entries a row",
)  # fmt: skip


@pytest.mark.parametrize("start", RARE)
def test_a_bug_that_needs_a_rare_case_is_caught(start):
    (bug,) = (bug for bug in UNSEEN_BUGS if bug.description.startswith(start))
    assert first_catch(bug, bug.dtype, seed=0)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ADAPTERS)
def test_correct_implementations_raise_no_alarm(name, dtype):
    counts, _, failures = false_alarms(name, dtype, seed=1, cases=60)
    assert failures == []
    assert counts["passed"] >= 45


@pytest.mark.parametrize("dtype", BITS)
@pytest.mark.parametrize("name", ADAPTERS)
def test_nor_do_they_in_a_narrow_format(name, dtype):
    cases = 200 if name == "matrix_glvq_step" else 25  # of which it decides one in fifteen
    counts, _, failures = false_alarms(name, dtype, seed=1, cases=cases)
    assert failures == []
    assert counts["passed"] or dtype == "bfloat16"  # in which some adapters decide little


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ADAPTERS)
def test_our_own_fast_paths_pass(name, dtype):
    check(dtype=dtype, cases=30, **{name: OURS[name]}).raise_for_failures()


def test_the_sweep_writes_its_tables(tmp_path):
    options = [tmp_path, "--adapters", "truncated_hull", "--seeds", "2", "--cases", "20"]
    subprocess.run([sys.executable, Path(__file__).with_name("sweep.py"), *options], check=True)
    assert (
        b"truncated_hull,no rescaling,float32,2,2," in (tmp_path / "oracle-bugs.csv").read_bytes()
    )
    assert b"truncated_hull,float64,20,0," in (tmp_path / "oracle-alarms.csv").read_bytes()
