"""What the built-in trainers do, by their own sources."""

import pytest
from harness import MIB, SAMPLES, SMALL, codes, message, result, saved

S = ("--model", SMALL, "--gpu", "a100-80gb", "--cudnn", "none", "--no-advice")


def peak(report):
    return report["gpus"][0]["peak_allocated_bytes"]


@pytest.mark.parametrize(("batch", "passes"), [(4, 16), (16, 4), (42, 2), (43, 1), (128, 1)])
def test_ultralytics_accumulates_up_to_its_nominal_batch(batch, passes):
    assumed = result("estimate", *S, "--trainer", "ultralytics", "--batch", batch)["assumed"]
    assert passes == max(round(64 / batch), 1) == assumed["accumulate"]
    assert (assumed["layout"], assumed["deterministic"]) == ("nhwc", True)


def test_ultralytics_validates_twice_the_batch_except_in_some_tasks():
    # Its loss is small, so that the images are nearly all of the memory.
    model = saved(
        "a.yaml",
        "format: 1\ninputs:\n  image: tensor([batch, 3, height, width])\nnetwork:\n  - return linear(mean(image, axes=[2, 3]), 10)\n",
    )

    def images_at_the_peak(words):
        script = saved("a.sh", f"yolo {words} batch=64 imgsz=1024 amp=False\n")
        report = result("check", "--model", model, *S[2:], "--config", script, "--ignore=model")
        return round(peak(report) / (12 * MIB) / 64)

    assert images_at_the_peak("train model=yolo11n.pt") == 1 + 2
    assert images_at_the_peak("obb train model=a.pt") == images_at_the_peak("train model=yolo11n-obb.pt") == 1 + 1


def test_hrnet_validates_with_the_larger_batch_unless_its_branch_is_known():
    def peak_with(lines):
        text = (SAMPLES / "yacs.yaml").read_text().replace("(0,1,2,3)", "(0,)") + lines
        return peak(result("check", *S, "--config", saved("a.yaml", text), "--ignore=seg_hrnet"))

    usual, more = peak_with(""), "TEST: {BATCH_SIZE_PER_GPU: 6}\n"
    assert peak_with(more) == pytest.approx(2 * usual, rel=0.1)
    assert peak_with(more + "MODEL: {NUM_OUTPUTS: 2}\n") == peak_with("TEST: {BATCH_SIZE_PER_GPU: 1}\n") == usual


def test_uneven_chunks_are_said_to_weigh_images_unequally():
    common = ("estimate", "--model", "centernet-52", "--gpu", "2x3090", *S[4:], "--chunks")
    assert "2.5 times" in message(result(*common, "2,5"), "unequal-weights")
    assert "unequal-weights" not in codes(result(*common, "4,4"))


def test_a_script_is_not_timms_for_having_a_model_and_an_input_size():
    def reads_as_timm(size):
        script = saved("a.sh", f"python train.py --data-dir d --model small --input-size {size} --batch-size 8\n")
        return result("check", *S, "--config", script, "--ignore=small", "--ignore=input-size")["assumed"]["prefetch"]

    assert reads_as_timm("3 64 64") and not reads_as_timm("769,769")
