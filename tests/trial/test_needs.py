"""A job that does not fit is told all that it needs, and what would help."""

import pytest
from harness import MIB, message, result, run
from trying import SMALL_CARD, advice_of, script, segformer, validating, visible_card

# Twelve blocks, each of which keeps two outputs of 4 MiB for an image.
DEEP = """
    from torch.utils.checkpoint import checkpoint
    blocks = [nn.Sequential(nn.Conv2d(16, 16, 1), nn.GELU()) for _ in range(12)]
    model = nn.Sequential(nn.Conv2d(1, 16, 1), *blocks).cuda()
    optimizer = torch.optim.SGD(model.parameters())
    if "recompute" in sys.argv:
        for block in blocks:
            block.forward = lambda x, run=block.forward: checkpoint(run, x, use_reentrant=False)
    for _ in range(3):
        with torch.autocast("cuda", enabled="amp" in sys.argv):
            output = model(images(batch).cuda())
        output.sum().backward()
        optimizer.step()
        del output
"""


def needed_bytes(report):
    gpu = report["gpus"][0]
    return gpu["budget_bytes"] + gpu["missing_bytes"]


def test_the_need_is_that_of_the_whole_job_and_a_card_of_that_size_is_enough():
    flags, command = ("--context=176MiB", "--margin=0", "--no-advice"), (*script(DEEP), 32)
    report = result("try", "--gpu=t4:1GiB", *flags, *command, status=1)
    assert "in the forward pass" in message(report, "out-of-memory") and "least" not in message(report, "out-of-memory")
    needed_mib = -(-needed_bytes(report) // MIB)
    assert needed_mib > 32 * 12 * 8
    assert result("try", f"--gpu=t4:{needed_mib}MiB", *flags, *command)["fits"]
    assert "at least" not in run("try", f"--gpu=t4:{needed_mib * 98 // 100}MiB", *flags, *command, status=1).stdout


def test_each_remedy_that_is_said_to_fit_does():
    _, *command = script(DEEP)
    advice = advice_of(result("try", *SMALL_CARD, "--batch=10", "--", *command, "{batch}", status=1))
    assert list(advice) == ["mixed-precision", "checkpointing", "accumulation", "larger-card"]
    assert all(remedy["reaches_goal"] for remedy in advice.values())
    assert advice["accumulation"]["plan_flag"] == "--batch 5" and "each Sequential" in advice["checkpointing"]["line"]
    for words in ([10, "amp"], [10, "recompute"], [5]):
        run("try", *SMALL_CARD, "--", *command, *words)
    run("try", *advice["larger-card"]["plan_flag"].split(), "--", *command, 10)


def test_a_validation_is_given_a_smaller_batch():
    report = result("try", *SMALL_CARD, *validating("[model(x.cuda()) for x in DataLoader(images(), 128)]"), status=1)
    # At 16.25 MiB each, 32 fit in 797 MiB and 64 do not.
    assert (report["advice"][0]["code"], report["advice"][0]["title"]) == (
        "validation-batch",
        "Validating 32 at a time",
    )


def test_a_smaller_validation_batch_leaves_a_pile_as_large():
    # Each of 1000 images leaves 1 MiB. With those on the CPU, a batch of 64 still takes 1040 MiB.
    body = "[model[0](x.cuda())[:, :4].clone() for x in DataLoader(images(1000), 64)]"
    advice = advice_of(result("try", *SMALL_CARD, *validating(body), status=1))
    assert not advice["results-on-host"]["reaches_goal"] and not advice["validation-batch"]["reaches_goal"]


def test_transformers_keeps_every_logit_and_is_told_its_own_key():
    report = result("try", "--gpu=t4", "--batch=2", *segformer(), status=1, HF_HUB_OFFLINE="1")
    # The logits and the int64 labels of 2000 images. Joining the next batch holds the logits twice.
    kept_bytes = 2000 * (2 * 150 * 128**2 * 4 + 512**2 * 8)
    assert report["gpus"][0]["peak_allocated_bytes"] == pytest.approx(kept_bytes, rel=0.03)
    first = report["advice"][0]
    assert (report["obstacle"], first["code"], first["reaches_goal"]) == ("validation", "results-on-host", True)
    assert "eval_accumulation_steps" in first["line"]


def test_windows_are_stitched_on_the_host():
    command = validating("""
                for image in DataLoader(images(2)):
                    whole = None
                    for window in range(60):
                        scores = model[0](image.cuda())
                        whole = scores.new_zeros(60, 64, 256, 256) if whole is None else whole
                        whole[window] = scores[0]
                    del whole
    """)
    first = result("try", *SMALL_CARD, *command, status=1)["advice"][0]
    assert (first["code"], first["reaches_goal"]) == ("output-on-host", True)


def test_a_visible_card_cannot_be_given_more():
    done = run("try", *script(DEEP), 32, status=1, **visible_card("t4:1GiB"))
    assert "needs at least" in done.stdout and "all the memory" not in done.stderr


@pytest.mark.parametrize(
    ("body", "environment"),
    [
        ("torch.cuda.set_per_process_memory_fraction(0.05)", {}),
        ("", {"PYTORCH_CUDA_ALLOC_CONF": "per_process_memory_fraction:0.05"}),
    ],
    ids=["call", "environment"],
)
def test_the_scripts_own_memory_fraction_stands(body, environment):
    command = script(f"{body}\nassert abs(torch.cuda.get_per_process_memory_fraction() - 0.05) < 1e-6\ntrain()")
    report = result("try", "--gpu=t4", "--no-advice", *command, 64, status=1, **environment)
    gpu = report["gpus"][0]
    assert gpu["budget_bytes"] == pytest.approx(0.05 * 15_110 * MIB, rel=0.001)
    assert needed_bytes(report) - gpu["margin_bytes"] == pytest.approx(64 * 16.25 * MIB, rel=0.02)
