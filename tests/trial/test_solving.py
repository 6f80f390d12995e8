"""`plan try` searches, on the simulated card. scripts/try-trainers has the slower jobs."""

import json
import sys
from pathlib import Path

import pytest
import yaml
from harness import MIB, codes, message, result, run, saved
from trying import SMALL_CARD, assert_solved, job, script


def test_a_plain_script_with_amp_an_average_and_checkpoints(cold_start):
    """One batch only. The README's example searches on a script like it, and scripts/try-trainers on this one."""
    report = result("try", *SMALL_CARD, "--batch", 16, *job("classifier.py", "--model=resnet18", "--batch={batch}"))
    assert report["trial"]["phases"] == ["setup", "forward", "loss", "backward", "optimizer", "validation"]
    assert (report["trial"]["card"], report["input_size"], report["findings"]) == ("simulated", [224, 224], [])
    assert (report["assumed"]["precision"], report["assumed"]["optimizer"]) == ("amp-fp16", "adamw")
    assert report["assumed"]["zero_grad"] is None
    assert report["model"]["parameters"] == 11_181_642  # torchvision's 11,689,512, with 10 classes for 1000.
    gpu = report["gpus"][0]
    assert gpu["expected_bytes"] <= gpu["budget_bytes"] - gpu["margin_bytes"]
    assert gpu["workspace_source"] == "queried" and "measured" not in json.dumps(report)
    assert list(Path().iterdir()) == []


def test_a_script_whose_validation_is_the_peak():
    report, larger = assert_solved(SMALL_CARD, job("whole_images.py", "{batch}"))
    # Each image takes 3 MiB, and 64 MiB before and after the ReLU. 1 GiB less margin and context is 797 MiB.
    assert (report["batch_size"], report["gpus"][0]["peak_phase"]) == (6, "validation")
    assert report["per_image_bytes"] == 131 * MIB
    assert larger["obstacle"] == "validation" and "in validation" in message(larger, "out-of-memory")


def test_the_size_is_solved_in_steps_of_32():
    command = script("""
        for _ in range(9):
            step(torch.zeros(8, 1, batch, batch))
    """)
    report = result("try", *SMALL_CARD, "--solve", "scale", *command, "{size}")
    # The peak is one output of 64 floats and the input's one, for each pixel of 8 images: 2080 bytes a pixel.
    assert report["input_size"] == [608, 608] and 608**2 * 2080 < 797 * MIB < 640**2 * 2080
    assert report["trial"]["command"][-1] == "608"


def test_a_config_is_solved_in_a_copy_and_then_corrected(cold_start):
    before = "# As it came.\r\ntrain:\r\n  per_step: 64  # images\r\n  lr: 0.64\r\ninput_size: [3, 9, 9]\r\n"
    Path("config.yaml").write_bytes(before.encode())
    command = script("""
        import yaml
        batch = yaml.safe_load(open(sys.argv[2]))["train"]["per_step"]
        train()
    """)
    flags = ["--config=config.yaml", "--bind=batch=per_step", "--bind=learning_rate=lr", "--rescale", "--max-batch=16"]
    done = run("try", *SMALL_CARD, *flags, "--in-place", "--html=page.html", *command, 1, "{config}")
    assert done.stdout.startswith("Largest batch: 16 at 256x256 on 1 x Tesla T4 (simulated).")
    assert done.stderr.startswith("Launch 1: batch 2\n")
    assert Path("config.yaml").read_bytes() == before.replace("64", "16").encode()
    assert Path("config.yaml.bak").read_bytes() == before.encode()
    page = Path("page.html").read_text()
    assert all(f'id="{part}"' in page for part in ("timeline", "gpus", "command", "config", "layers"))


def test_a_batch_is_never_larger_than_the_data_could_show():
    command = script("""
        for _ in range(1000):
            for inputs in DataLoader(images(11), batch):
                step(inputs)
    """)
    report = result("try", *SMALL_CARD, "--output=plan.yaml", *command, "{batch}")
    assert report["batch_size"] == yaml.safe_load(Path("plan.yaml").read_text())["batch_size"] == 11
    assert "small-data" in codes(report)
    assert "has only 11 images" in run("try", *SMALL_CARD, "--batch=40", *command, "{batch}", status=2).stderr


def test_a_value_that_the_command_ignores_gets_no_verdict_and_no_config():
    config = saved("config.yaml", "batch_size: 64\n")
    # Its memory is never quite the same twice, as with real labels.
    command = (*script("labels = torch.zeros(1000 + 200 * (os.getpid() % 100)).cuda(); train()"), 4)
    done = run("try", *SMALL_CARD, "--config", config, "--in-place", *command, "{config}", status=2)
    assert "does not seem to use that value" in done.stderr
    assert config.read_text() == "batch_size: 64\n"


def test_ranks_take_their_own_batch_or_a_share_of_the_total():
    torchrun = ["--", sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    command = [*torchrun, job("parallel.py")[-1], "{batch}"]
    each = result("try", "--gpu=2xt4", "--batch=8", *command)
    total = result("try", "--gpu=2xt4", "--batch=16", *command, "--total")
    assert each["chunk_sizes"] == total["chunk_sizes"] == [8, 8] and each["assumed"]["parallel"] == "ddp"
    # An image takes 4 MiB in each of two activations and of their gradients.
    for gpu in each["gpus"] + total["gpus"]:
        assert gpu["peak_tensor_bytes"] == pytest.approx(8 * 16 * MIB, rel=0.02)
    assert each["findings"] == []


def test_data_parallel_is_short_where_the_small_card_is():
    report = result("try", "--gpu=3090,t4:1GiB", "--batch=200", *job("parallel.py", "{batch}"), status=1)
    assert report["chunk_sizes"] == [100, 100]
    assert [gpu["missing_bytes"] > 0 for gpu in report["gpus"]] == [False, True]
