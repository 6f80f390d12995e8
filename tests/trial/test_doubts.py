"""A trial settles what it can, and gives no verdict beside evidence that it judged another job."""

from pathlib import Path

import pytest
from harness import GIB, MIB, case, codes, doubts, message, result, run
from trying import SMALL_CARD, line_of, script, validating
from warming import python


@pytest.mark.parametrize(
    ("name", "pile_bytes", "copies"),
    [("keeps_outputs.py", 2000 * 19 * 512 * 512 * 4, 1), ("joins_outputs.py", 4000 * 19 * 256 * 256 * 4, 2)],
)
def test_a_validation_that_piles_up_does_not_fit(name, pile_bytes, copies):
    report = result(
        "try", "--gpu=t4", "--batch=2", "--output=plan.yaml", "--", python(), case(name), "{batch}", status=1
    )
    assert (report["obstacle"], Path("plan.yaml").exists()) == ("validation", False)
    assert f"{pile_bytes / GIB:.2f} GiB over" in message(report, "piles-up")
    assert report["gpus"][0]["peak_allocated_bytes"] == pytest.approx(copies * pile_bytes, rel=0.03)


def test_a_pile_without_a_loader_is_followed_past_512_calls():
    report = result(
        "try", "--gpu=t4", "--margin=0", "--batch=8", "--", python(), case("no_loader.py"), "{batch}", status=1
    )
    assert report["obstacle"] == "validation"


def validating_outputs(body, count=40):
    """Each output of `model[0]` is 16 MiB."""
    return validating(body, first=f"outputs = (model[0](inputs.cuda()) for inputs in DataLoader(images({count})))")


@pytest.mark.parametrize(
    ("body", "peak_mib"),
    [
        ("len(list(outputs))", 40 * 16),
        ("kept = list(outputs)", 2 * 40 * 16),  # The last epoch's list lives until the next is whole.
        ("len(torch.cat(list(outputs)))", 2 * 40 * 16),
        ("len(torch.stack(list(outputs)).double())", 3 * 40 * 16),
        ("len(__import__('functools').reduce(lambda a, b: torch.cat([a, b]), outputs))", 2 * 40 * 16),
    ],
    ids=["list", "list that stays", "joined afterwards", "joined and converted", "joined each time"],
)
def test_a_projected_pass_has_the_peak_of_the_whole_one(body, peak_mib):
    report = result("try", "--gpu=t4", *validating_outputs(body))
    whole = result("try", "--gpu=t4", "--steps=40", *validating_outputs(body))
    assert ("piles-up" in codes(report), "piles-up" in codes(whole)) == (True, False)
    assert report["gpus"][0]["peak_allocated_bytes"] == pytest.approx(
        whole["gpus"][0]["peak_allocated_bytes"], rel=0.02
    )
    assert report["gpus"][0]["peak_allocated_bytes"] == pytest.approx(peak_mib * MIB, rel=0.05)


@pytest.mark.parametrize(
    "body",
    [
        "len(__import__('collections').deque(outputs, maxlen=8))",
        "len(list(__import__('itertools').islice(outputs, 10)))",
        "[output.sum() for output in outputs]",
    ],
    ids=["queue", "loop that is left", "scalars"],
)
def test_what_only_looks_like_a_pile_fits(body):
    assert "piles-up" not in codes(result("try", *SMALL_CARD, *validating_outputs(body, count=5000)))


def test_a_pile_that_is_never_let_go_is_a_doubt():
    body = "globals().setdefault('every_epoch', []).extend(outputs)"
    report = result("try", "--gpu=t4", *validating_outputs(body, count=8), status=4)
    assert report["findings"][0]["code"] == "still-rising" and report["findings"][0]["line"] == line_of("outputs = ")


def test_a_rise_in_training_with_no_known_end_is_a_doubt_that_more_steps_settle():
    command = script("""
        history = []
        for _ in range(90):
            step(images(2))
            history.append(images(1).cuda())
    """)
    assert "by 256 KiB with each step" in doubts(result("try", *SMALL_CARD, *command, status=4))[0]
    assert result("try", *SMALL_CARD, "--steps=90", *command)["fits"]


def test_no_cut_off_is_silent():
    command = script("del optimizer\nwhile True: model(images(1).cuda())")
    assert "after 513 calls" in message(result("try", *SMALL_CARD, *command), "cut-off")
    assert "--steps 4" in message(result("try", *SMALL_CARD, "--steps=2", *script("train()")), "cut-off")


LATE = """
    {before}
    for number in range(1, 100_000):
        step(images(1))
        if number in {{{period}}}:
            model.eval()
            with torch.no_grad():
                model(images(20).cuda())
"""


def test_a_validation_that_is_known_of_is_waited_for():
    report = result("try", *SMALL_CARD, *script(LATE.format(before="", period=200)))
    assert report["gpus"][0]["peak_phase"] == "validation" and report["findings"] == []


@pytest.mark.parametrize(("before", "line"), [("", "model.eval()"), ("later = DataLoader(images())", "later = ")])
def test_one_that_is_not_reached_is_a_doubt(before, line):
    report = result("try", *SMALL_CARD, *script(LATE.format(before=before, period=50_000)), status=4)
    assert [(each["code"], each["line"]) for each in report["findings"]] == [("no-validation", line_of(line))]


def test_an_optimizer_that_never_steps_is_a_doubt():
    command = (*SMALL_CARD, *script("while True: model(images(1).cuda()).sum().backward()"))
    assert "never stepped its optimizer" in doubts(result("try", *command, status=4))[0]
    assert result("try", "--ignore=idle-optimizer", *command)["ignored"] == ["idle-optimizer"]


def test_a_batch_that_never_reached_the_network_is_not_written(cold_start):
    config = case("caps_batch.yaml")
    before = config.read_text()
    command = ("--config", config, "--in-place", "--batch=64", "--", python(), "caps_batch.py", "{config}")
    assert "its network got 8 images" in doubts(result("try", "--gpu=t4", *command, status=4))[0]
    assert config.read_text() == before


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("for inputs in DataLoader(images(), batch): step(inputs[:4])", 4),
        ("for inputs in DataLoader(images(), batch): [step(part) for part in inputs.split(4)]", 0),
        ("step(images(batch // 4))", 0),
        ("step(images(2 * batch))", 0),
        ("step(images(32))", 4),
    ],
    ids=["a part of it", "in parts", "a quarter", "two views", "a fixed multiple"],
)
def test_the_batch_counts_as_taken_if_the_networks_input_follows_it(body, status):
    run("try", *SMALL_CARD, "--batch=16", *script(f"for _ in range(8):\n    {body}"), "{batch}", status=status)


def test_a_command_that_takes_one_of_two_gpus_pays_for_no_nccl():
    command = (*script("train()"), 2)
    (alone,), (of_two,) = (result("try", "--gpu", cards, *command)["gpus"] for cards in ("t4", "2xt4"))
    assert of_two == alone


def test_a_card_that_the_commands_pytorch_has_no_kernels_for():
    assert "sm_61; it was built for sm_70" in doubts(result("try", "--gpu=1060", *script("train()"), status=4))[0]
