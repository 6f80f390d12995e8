"""`--checkpoint`: the blocks that it takes, what it says of them, and what it refuses."""

import pytest
from harness import GIB, SMALL, codes, message, result, run, saved

QUICK = ("--cudnn", "none", "--no-advice")
BLOCKS = """format: 1
name: blocks
inputs:
  image: tensor([batch, 8, height, width])
blocks:
  unit(x):
    - return x -> conv(8, 3, bias=false) -> sigmoid -> sigmoid
network:
  - x = conv(image, 8, 3, bias=false)
  - x = unit(x, module="body.first")
  - x = unit(x, module="body.second")
  - module("head"):
      - x = x -> conv(8, 3, bias=false) -> batch_norm
  - module("rectifier"):
      - x = x -> relu(inplace=true) -> conv(8, 3, bias=false)
  - return x
loss:
  - return mean(outputs)
training: {input: 64x64, validation: none}
"""


def estimate(*flags, text=BLOCKS):
    return ("estimate", "--model", saved("net.yaml", text), "--gpu", "t4", "--batch", 16, *QUICK, *flags)


def test_names_and_patterns_choose_blocks():
    for names in ("body.*", "body.second,body.first", "body.first,body.*"):
        assert result(*estimate("--checkpoint", names))["checkpoint"]["blocks"] == ["body.first", "body.second"]


def test_the_share_is_counted_in_arithmetic():
    # For each value, a convolution is 2 x 8 x 9 = 144 operations, and each other layer is 1.
    share = result(*estimate("--checkpoint", "body.first"))["checkpoint"]["recomputed_share"]
    assert share == pytest.approx((144 + 2) / (5 * 144 + 7), rel=0.002)


def test_batch_norms_second_update_is_mentioned_only_where_there_is_one():
    assert "updated twice" in message(result(*estimate("--checkpoint", "head")), "recomputed")
    assert "updated twice" not in message(result(*estimate("--checkpoint", "body.*")), "recomputed")
    assert "recomputed" not in codes(result(*estimate()))


@pytest.mark.parametrize(
    ("names", "said"),
    [("body.frist", "the nearest is 'body.first'"), ("tail.*", "there is no block"), ("rectifier", "in place")],
)
def test_a_block_that_cannot_be_checkpointed_is_refused(names, said):
    assert said in " ".join(run(*estimate("--checkpoint", names), status=2).stderr.split())


def test_a_description_without_blocks_says_so():
    assert "has no blocks" in run(*estimate("--checkpoint", "*", text=SMALL.read_text()), status=2).stderr


def test_a_descriptions_own_checkpoint_needs_no_lines():
    own = result(*estimate(text=BLOCKS.replace('module("head")', 'checkpoint(name="head")')))
    asked = result(*estimate("--checkpoint", "head"))
    assert own["gpus"][0]["peak_allocated_bytes"] == asked["gpus"][0]["peak_allocated_bytes"]
    assert own["checkpoint"]["blocks"] == ["head"] and not own["checkpoint"]["lines"]


def test_auto_recomputes_nothing_where_the_batch_fits():
    report = result(*estimate("--checkpoint", "auto"))
    assert report["checkpoint"]["blocks"] == [] and "recomputed" not in codes(report)


def test_auto_says_so_where_no_block_can_help():
    report = result(*estimate("--checkpoint", "auto", "--input", 4096, text=SMALL.read_text()), status=1)
    assert "no block whose recomputation would help" in message(report, "unused-flag")


def test_auto_reaches_a_larger_input():
    common = ("--model", saved("net.yaml", BLOCKS), "--gpu", "t4:1GiB", "--batch", 4, "--solve", "scale", *QUICK)
    plain, chosen = result(*common), result(*common, "--checkpoint", "auto")
    assert chosen["fits"] and chosen["input_size"] > plain["input_size"]
    assert (
        result(*common, "--checkpoint", ",".join(chosen["checkpoint"]["blocks"]))["input_size"] == chosen["input_size"]
    )


def test_a_config_that_cannot_hold_the_checkpoints_is_said_to_need_the_lines():
    config = saved("train.yaml", "batch_size: 100000\n")
    common = ("--model", saved("net.yaml", BLOCKS), "--gpu", "t4:1GiB", *QUICK, "--config", config)
    assert "manual-edit" not in codes(result(*common))
    assert "added the lines" in message(result(*common, "--checkpoint", "auto", "--in-place"), "manual-edit")


def test_centernet_104_gets_a_way_to_train_in_6_gb():
    common = ("--model", "centernet-104", "--gpu", "1060", "--framework", "pytorch-2.10")
    best = result(*common, status=1)["advice"][0]
    assert best["code"] == "checkpointing" and "updated twice" in best["cost"]
    report = result(*common, "--checkpoint", "auto", "--no-advice")
    assert report["batch_size"] >= 2 and report["input_size"] == [511, 511]
    assert report["gpus"][0]["peak_reserved_bytes"] < 6 * GIB
    assert "nnet.model.module" in report["checkpoint"]["lines"]
