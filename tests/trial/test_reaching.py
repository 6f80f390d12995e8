"""A trial reaches the validation, however the script's loaders are built and whatever makes it due."""

import pytest
from harness import GIB, MIB, case, codes, doubts, result, run
from trying import SMALL_CARD, job, output_of, script
from warming import python

# 20 outputs of 16 MiB, where a training step has two.
VALIDATE = """
    import datetime, itertools, time, types
    def validate():
        model.eval()
        with torch.no_grad():
            model(images(20).cuda())
        model.train()
"""


def is_validated(body):
    report = result("try", *SMALL_CARD, *script(VALIDATE + body))
    return report["findings"] == [] and report["trial"]["peaks"]["validation"]["allocated_bytes"] > 320 * MIB


def endless(before, test, then="pass"):
    """Too slow to be waited for, since nothing is due within a million steps."""
    return f"""
    {before}
    for number in itertools.count(1):
        step(images(2))
        if {test}:
            validate()
            {then}
    """


SCHEDULES = {
    "a remainder": endless("", "number % 1_000_000 == 0"),
    "the last remainder": endless("", "number % 1_000_000 == 999_999"),
    "no remainder, after a start": endless("", "number > 2_000_000 and not number % 1_000_000"),
    "a threshold": endless("due = 1_000_000", "number >= due", "due += 1_000_000"),
    "a list of steps": endless("", "number in [1_000_000, 2_000_000]"),
    "the clock": endless("last = time.time()", "time.time() - last > 3600", "last = time.time()"),
    "a deadline": endless("due = time.monotonic() + 1800", "time.monotonic() > due", "due += 1800"),
    "a date": endless("now = datetime.datetime.now; last = now()", "(now() - last).total_seconds() > 900"),
    "an object's count": """
    state = types.SimpleNamespace(progress={"steps": 0})
    def is_due(period):
        return state.progress["steps"] % period == 0
    while state.progress["steps"] < 10_000_000:
        step(images(2))
        state.progress["steps"] += 1
        is_due(1_000_000) and validate()
    """,
    "before the step": """
    def main():
        for number in range(1, 10_000_000):
            if number % 1_000_000 == 0:
                validate()
            step(images(2))
    main()
    """,
    "a late epoch": """
    for epoch in range(1, 10_000):
        for inputs in DataLoader(images(), batch):
            step(inputs)
        if epoch >= 3000 and epoch % 1000 == 0:
            validate()
    """,
    "the last batch": """
    loader = DataLoader(images(), batch)
    for epoch in range(10):
        for index, inputs in enumerate(loader):
            step(inputs)
            if index + 1 == len(loader):
                validate()
    """,
    "an epoch with no loader": """
    for epoch in range(10):
        for _ in range(1_000_000):
            step(images(2))
        validate()
    """,
    "an epoch that counts its loader's batches": """
    loader = DataLoader(images(), batch)
    for epoch in range(10):
        batches = iter(loader)
        for _ in range(len(loader)):
            step(next(batches))
        validate()
    """,
    "batches that are gathered first": """
    for epoch in range(10):
        batches = iter(DataLoader(images(), batch))
        while gathered := [inputs.cuda() for inputs in itertools.islice(batches, 1)] + list(itertools.islice(batches, 5)):
            for inputs in gathered:
                model(inputs.cuda()).sum().backward()
            optimizer.step()
        validate()
    """,
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_validation_is_brought_forward(name):
    assert is_validated(SCHEDULES[name])


@pytest.mark.parametrize("name", ["lookahead_loader.py", "accelerate_loop.py"])
def test_a_loader_that_looks_ahead(name):
    report = result("try", "--gpu=t4", "--batch=2", "--", python(), case(name), "{batch}")
    # 256 floats for each pixel of 1024x1024, before and after the ReLU.
    assert report["trial"]["peaks"]["validation"]["allocated_bytes"] == pytest.approx(2 * GIB, rel=0.02)
    assert report["findings"] == []


def test_single_images_that_are_grouped_later():
    report = result("try", "--gpu=t4", "--batch=12", *job("grouped.py", "{batch}"))
    assert (report["batch_size"], report["trial"]["launches"], codes(report)) == (12, 1, {"data-dependent"})
    assert "validation" in report["trial"]["phases"] and sorted(report["input_size"]) == [192, 256]


def test_a_script_sees_its_loaders_true_length():
    report = result("try", "--gpu=t4", "--", python(), case("uses_length.py"))
    assert (report["batch_size"], report["trial"]["launches"]) == (8, 1)


def test_a_job_with_no_validation_is_still_established():
    report = result("try", "--gpu=t4", "--batch=8", "--", python(), case("plain.py"), "{batch}")
    assert [(each["code"], each["severity"]) for each in report["findings"]] == [("no-validation", "risk")]


def test_counters_keep_their_values_and_hold_no_tensor():
    command = script("""
        import json, pickle
        def main():
            for number in range(1000):
                scratch = images(40).contiguous().cuda()
                step(images(2))
                del scratch
                print(json.dumps([number, number % 7 + 0, type(pickle.loads(pickle.dumps(number))) is int]),
                      torch.cuda.memory_allocated() >> 20)
        main()
    """)
    lines = [line for line in output_of(result("try", *SMALL_CARD, *command)).splitlines() if line.startswith("[")]
    assert len(lines) > 40 and lines == [f"[{number}, {number % 7}, true] 0" for number in range(len(lines))]


def test_a_flush_that_is_brought_forward_does_not_hide_a_pile():
    command = script("""
        kept = []
        for number, inputs in enumerate(DataLoader(images(), batch), 1):
            step(inputs)
            kept.append(inputs.cuda())
            if number % 40_000 == 0:
                kept.clear()
    """)
    assert "piles-up" in codes(result("try", *SMALL_CARD, "--no-advice", *command, status=1))


def test_a_script_that_does_not_bear_hurrying_is_launched_again_without():
    body = """
    seen = []
    for epoch in range(10):
        for number, inputs in enumerate(DataLoader(images(40), batch), 1):
            step(inputs)
            seen.append(number)
            if number % 10 == 0:
                print(seen[-10])
        assert len(seen) % 20 == 0
        validate()
    """
    done = run("try", *SMALL_CARD, *script(VALIDATE + body))
    assert "Launch 3: the command as it is, with whole passes" in done.stderr and "validation 325 MiB" in done.stdout


def test_a_validation_that_fails_is_shown_and_not_passed_over():
    body = endless("def validate(): model.eval(); 1 / 0", "number % 1_000_000 == 0")
    done = run("try", *SMALL_CARD, "--timeout=8", *script(VALIDATE + body), status=2)
    assert "ZeroDivisionError" in done.stderr


def test_a_run_that_ends_because_it_was_hurried_is_not_taken_for_whole():
    body = """
    start = time.time()
    for number in range(100):
        step(images(2))
        if time.time() - start > 3600:
            break
        if number in {90}:
            validate()
    """
    assert is_validated(body)


def test_a_validation_that_nothing_brings_forward_is_a_doubt():
    body = endless("", "number in {1_000_000}").replace("validate()", "model.eval()")
    assert "never ran" in doubts(result("try", *SMALL_CARD, "--timeout=8", *script(VALIDATE + body), status=4))[0]
