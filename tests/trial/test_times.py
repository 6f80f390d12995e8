"""The time of a trial's step, and trials that compare cards."""

import pytest
from harness import message, result, saved
from trying import SMALL_CARD, job, script
from warming import warm_python

NETWORK = """
import torch
def build():
    return torch.nn.Sequential(
        torch.nn.Conv2d(3, 64, 3, padding=1), torch.nn.BatchNorm2d(64), torch.nn.ReLU(),
        torch.nn.Conv2d(64, 128, 3, padding=1), torch.nn.MaxPool2d(2), torch.nn.Conv2d(128, 128, 1),
        torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(128, 10),
    )
"""
LOOP = """
model = build().cuda()
optimizer = torch.optim.Adam(model.parameters())
for number in range(1, 99):
    torch.nn.functional.cross_entropy(model(torch.zeros(32, 3, 128, 128).cuda()), torch.zeros(32).long().cuda()).backward()
    if number % PASSES == 0:
        optimizer.step()
        optimizer.zero_grad()
"""


def seconds_of(first_lines, gpu="3090"):
    (seen,) = result("try", "--gpu", gpu, *script(first_lines + LOOP, prelude=NETWORK))["gpus"]
    assert seen["step_source"] == "estimated"
    return seen["step_seconds"]


@pytest.mark.parametrize(
    ("first_lines", "flags"),
    [
        ("PASSES = 1", ()),
        ("PASSES = 3", ("--accumulate", 3)),
        ("PASSES = 1; torch.backends.cudnn.conv.fp32_precision = 'ieee'", ("--tf32", "off")),
    ],
    ids=["plain", "accumulating", "the newer switch for TF32"],
)
def test_the_operators_that_a_trial_saw_take_as_long_as_those_of_the_import(first_lines, flags):
    model = f"{saved('network.py', NETWORK)}:build"
    described = result(
        "estimate", "--model", model, "--gpu", "3090", "--batch", 32, "--input", 128, *flags, PLAN_PYTHON=warm_python()
    )
    assert seconds_of(first_lines) == pytest.approx(described["gpus"][0]["step_seconds"], rel=0.1)


def test_a_script_that_spoils_the_list_of_operators_keeps_its_verdict():
    spoiling = """
        for _ in range(4):
            step(images(2))
            open(f"{os.environ['PLAN_TRIAL_REPORTS']}/{os.getpid()}.trace", "a").write("]" * 10**5)
    """
    report = result("try", *SMALL_CARD, *script(spoiling))
    assert (report["verdict"], report["images_per_second"]) == ("fits", None)


def test_a_script_that_traces_itself_keeps_its_trace_and_its_verdict():
    tracing = """
        observer = torch.profiler.ExecutionTraceObserver().register_callback("own.json")
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], execution_trace_observer=observer):
            for _ in range(4):
                step(images(2))
    """
    report = result("try", *SMALL_CARD, *script(tracing))
    assert (report["verdict"], report["images_per_second"]) == ("fits", None)


def test_a_real_card_s_time_is_the_median_of_its_steady_steps():
    """The simulated card is given the meter of a real one, and a clock on which the first step takes a minute."""
    command = script("""
        import gc, importlib
        (steady,) = (each for each in gc.get_objects() if type(each).__name__ == "SteadyBatches")
        steady._meter = importlib.import_module("..stopwatch", type(steady).__module__).Stopwatch()
        now = 0
        torch.cuda.Event.record = lambda event: setattr(event, "milliseconds", now)
        torch.cuda.Event.elapsed_time = lambda start, end: end.milliseconds - start.milliseconds
        for inputs in DataLoader(images(), batch):
            step(inputs)
            now += 250 if now else 60_000
    """)
    report = result("try", *SMALL_CARD, *command)
    assert (report["gpus"][0]["step_seconds"], report["gpus"][0]["step_source"]) == (0.25, "measured")
    assert report["images_per_second"] == 2 / 0.25


def test_a_comparison_gives_each_card_its_own_answer_in_fewer_launches():
    command = job("whole_images.py", "{batch}")
    small, large = result("try", "--compare", "t4:1GiB,t4:2GiB", "--context", "176MiB", *command)["cards"]
    # Each image takes 131 MiB. Less margin and context, the cards have 797 and 1770 MiB.
    assert (small["batch_size"], large["batch_size"]) == (6, 13)
    assert large["trial"]["launches"] < small["trial"]["launches"]
    assert small["trial"]["log"] != large["trial"]["log"] and large["images_per_second"] > 0


def test_a_comparison_says_that_it_rescales_nothing():
    config = saved("job.yaml", "batch_size: 2\nlr: 0.1\n")
    flags = ("--compare", "t4", "--batch", 2, "--config", config, "--rescale")
    report = result("try", *flags, *job("whole_images.py", "{batch}"), status=None)
    assert "--rescale was not used" in message(report, "unused-flag")
