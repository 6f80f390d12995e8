"""A quick part of run.py and speed.py, against regressions."""

import csv
import statistics

import pytest
import scoring
import speed
from harness import result
from runs import TABLE, card_of, driver_reserve_mib, read_rows

pytestmark = pytest.mark.skipif(
    not TABLE.exists(), reason="the published measurements are other people's data, and are not there"
)

CHOSEN = {
    "carma": ("resnet18", "mobilenet_v2", "vgg16"),
    "xmem": ("mobilenet_v2", "vgg16"),
    "milabench": ("resnet50",),
    "raschka": ("vit_l_16",),
}


@pytest.fixture(scope="module")
def rows():
    return scoring.evaluate(
        [r for r in read_rows() if r["model"] in CHOSEN.get(r["source"], ()) or r["model"].startswith("fcn")]
    )


@pytest.mark.parametrize("source", ["carma", "milabench", "mmseg", "raschka"])
def test_errors_stay_small(rows, source):
    median, ninetieth = scoring.summary(row["predicted_error"] for row in scoring.scored(rows, source))
    assert median <= 1.5
    assert ninetieth <= 6


@pytest.mark.parametrize("source", ["carma", "milabench"])
def test_the_default_context_is_not_below_the_published_runs(rows, source):
    for row in scoring.scored(rows, source):
        assert row["default_context"] >= row["predicted_overhead"] - driver_reserve_mib(row)


def test_milabench_counts_memory_that_cuda_never_has(rows):
    beyond = [row for row in rows if row["source"] == "milabench" and row["measured"] > row["budget"]]
    assert {card_of(row) for row in beyond} == {"L40S", "h100-sxm"}
    assert all(row["measured"] <= row["budget"] + driver_reserve_mib(row) for row in beyond)


def test_no_observed_failure_is_called_a_fit(rows):
    failures = [row for row in rows if row["oom"] == "1"]
    assert len(failures) >= 8
    assert not any(row["fits_by_default"] for row in failures)


@pytest.mark.skipif(not speed.SPEEDS.exists(), reason="the published speeds are not there")
def test_the_stored_constants_give_the_published_speeds_of_resnet50():
    with open(speed.SPEEDS, newline="") as file:
        # The last run stands for its source, card and layout.
        runs = {(r["source"], r["gpu"], r["layout"]): r for r in csv.DictReader(file) if r["model"] == "resnet50"}
    errors = []
    for job in map(speed.job_of, runs.values()):
        flags = {key: job[key] for key in ("model", "gpu", "mode", "framework", "batch", "input")} | job["options"]
        words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        report = result("estimate", *words, "--cudnn=none", "--no-advice", status=None)
        errors.append(abs(job["seconds"] / report["gpus"][0]["step_seconds"] - 1))
    assert len(errors) == 13 and statistics.median(errors) < speed.MOST_MEDIAN_ERROR
