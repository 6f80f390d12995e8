"""What one launch sees, and what it says of what it could not."""

import ast
from pathlib import Path

import pytest
from harness import MIB, ROOT, codes, message, result, run, saved
from trying import SMALL_CARD, job, line_of, output_of, script
from warming import warm_python


def test_an_error_that_the_script_catches_is_still_no_fit():
    command = script("""
        while True:
            try:
                train()
            except RuntimeError:
                batch //= 2
    """)
    report = result("try", *SMALL_CARD, "--batch=64", "--no-advice", *command, "{batch}", status=1)
    assert (report["obstacle"], report["trial"]["launches"]) == ("memory", 2)
    assert "in the forward pass, at 'Sequential.0'" in message(report, "out-of-memory")


def test_a_first_tensor_that_is_too_large_is_no_fit():
    report = result(
        "try", *SMALL_CARD, *script("import torch; torch.empty(1 << 30, device='cuda')", prelude=""), status=1
    )
    assert "in setup" in message(report, "out-of-memory") and report["gpus"][0]["missing_bytes"] > 3 << 30


def test_a_setting_inside_the_margin_is_told_from_one_that_runs_out():
    # 50 images take 812.5 MiB. The card has 848 MiB beside its context, and 797 MiB with the margin held back.
    report = result("try", *SMALL_CARD, "--no-advice", *script("train()"), 50, status=1)
    assert (report["obstacle"], report["batch_size"], report["trial"]["launches"]) == ("margin", 50, 3)


def test_modules_phases_and_the_users_own_sitecustomize(cold_start):
    saved("site/sitecustomize.py", "import builtins\nbuiltins.MINE = 'my own ran'\n")
    command = script("""
        import sitecustomize
        print(MINE, sitecustomize.__file__)
        teacher = nn.Conv2d(1, 1, 1).cuda().eval()
        for _ in range(1000):
            with torch.no_grad():
                teacher(images(1).cuda())
            step(images(3))
            torch.cuda.reset_peak_memory_stats()
    """)
    report = result("try", *SMALL_CARD, *command, PYTHONPATH="site")
    assert "my own ran" in output_of(report) and "site/sitecustomize.py" in output_of(report)
    layers = {layer["name"]: (layer["op"], layer["activation_bytes"]) for layer in report["layers"]}
    assert layers["Sequential.0"] == ("Conv2d", 48 * MIB)
    assert report["trial"]["peaks"]["forward"]["allocated_bytes"] > 48 * MIB
    assert codes(report) == {"no-validation"} and "validation" not in report["trial"]["phases"]


def test_values_from_the_host_reach_the_script_and_sizes_from_data_are_named():
    command = script("""
        labels = torch.tensor([[3, 0, 3], [1, 0, 7]], device="cuda")
        table = torch.zeros(4, 3, dtype=torch.int64).cuda()
        table[1:3] += labels
        table[3, [0, 2]] = 5
        assert table.sum(0).tolist() == [9, 0, 15] and table.max().item() == 7
        kept = table[table > 0]
        assert kept.tolist() == [3, 3, 1, 7, 5, 5] and labels.unique().tolist() == [0, 1, 3, 7]
        assert torch.arange(3, device="cuda").repeat_interleave(labels[0]).tolist() == [0, 0, 0, 2, 2, 2]
        assert torch.multinomial(torch.tensor([0.0, 0.0, 1.0]).cuda(), 1).item() == 2
        with torch.inference_mode():
            assert labels.float().flatten().argsort(descending=True)[0].cpu() == 5
        torch.lgamma(labels.float())  # PyTorch compiles this one as it runs.
        for side in range(32, 1000):
            step(torch.zeros(2, 1, side, 32))
    """)
    report = result("try", *SMALL_CARD, *command)
    lines = [finding["line"] for finding in report["findings"] if finding["code"] == "data-dependent"]
    assert lines == [line_of("kept = "), line_of("model(inputs")]


def test_accumulation_rare_optimizers_and_results_that_pile_up():
    command = script("""
        head = nn.Linear(1024, 1024).cuda()
        rare, never = torch.optim.Adam(head.parameters()), torch.optim.Adam(head.parameters())
        for _ in range(1000):
            model.train()
            for number, inputs in enumerate(DataLoader(images(), batch), 1):
                (model(inputs.cuda()).sum() + head.weight.sum()).backward()
                if number % 2 == 0:
                    optimizer.step()
                if number % 10 == 0:
                    rare.step()
            model.eval()
            with torch.no_grad():
                kept = [model[0](inputs.cuda()) for inputs in DataLoader(images(104))]
            del kept
    """)
    report = result("try", "--gpu=t4", *command, status=4)
    assert codes(report) == {"idle-optimizer", "piles-up"}
    assert "rose by 16 MiB with each batch of this loop, which is 1.62 GiB over its 104" in message(report, "piles-up")
    assert report["gpus"][0]["breakdown_bytes"]["optimizer"] == 8 * MIB  # Adam's two copies of the head's weight.


def test_a_script_that_takes_its_own_batches_never_finds_the_loader_empty():
    command = script("""
        batches = iter(DataLoader(images(), batch, num_workers=1, pin_memory=True))
        for _ in range(1000):
            step(next(batches))
    """)
    report = result("try", *SMALL_CARD, *command, PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True")
    assert (report["batch_size"], report["assumed"]["allocator"]) == (2, "expandable")


def test_a_size_or_a_binding_that_has_no_effect_is_named():
    config = saved("config.yaml", "batch_size: 2\ninput_size: 256\namp: fp32\n")
    flags = ["--config", config, "--batch=2", "--input=512", "--bind=precision=amp"]
    report = result("try", *SMALL_CARD, *flags, *script("train()"), 2, "{config}", status=4)
    assert "got images of 256x256" in message(report, "unread-setting")
    assert message(report, "unused-flag").startswith("--bind precision was not used")


def test_a_binding_of_test_scales_is_named():
    config = saved("config.yaml", "batch_size: 2\nratios: [1.0, 2.0]\n")
    flags = ["--config", config, "--batch=2", "--bind=test_scales=ratios"]
    report = result("try", *SMALL_CARD, *flags, *script("train()"), 2, "{config}")
    assert message(report, "unused-flag").startswith("--bind test_scales was not used")


def test_a_setting_that_is_both_a_run_option_and_for_testing_is_named_once():
    config = saved("config.yaml", "batch_size: 2\nviews: 2\n")
    flags = ["--config", config, "--batch=2", "--bind=test_batch=views"]
    report = result("try", *SMALL_CARD, *flags, *script("train()"), 2, "{config}")
    assert [finding["code"] for finding in report["findings"]].count("unused-flag") == 1


def test_a_gan_has_both_optimizers_counted():
    report = result("try", "--gpu=3060-12gb", *job("gan.py", 4))
    parts = report["gpus"][0]["breakdown_bytes"]
    assert parts["optimizer"] == pytest.approx(2 * 4 * report["model"]["parameters"], rel=0.01)
    assert codes(report) == {"no-validation"}


def test_a_detector_trains_with_its_own_losses():
    report = result("try", "--gpu=t4", *job("detector.py", "fasterrcnn_mobilenet_v3_large_320_fpn", 2))
    assert codes(report) == {"data-dependent"} and "torchvision" in report["findings"][0]["file"]
    layers = {layer["name"]: layer["activation_bytes"] for layer in report["layers"]}
    assert layers["FasterRCNN.roi_heads.box_head.fc6"] == 2 * 512 * 1024 * 4  # 512 regions an image are sampled.


def test_autotuning_takes_the_hungriest_engine_as_the_replay_does():
    saved(
        "net.py",
        "import torch\nnet = torch.nn.Sequential(torch.nn.Conv2d(3, 64, 1), torch.nn.Conv2d(64, 64, 3, padding=1))\n",
    )
    command = script("""
        from net import net as model
        torch.backends.cudnn.benchmark = True
        optimizer = torch.optim.SGD(model.cuda().parameters())
        for _ in range(3):
            step(torch.zeros(8, 3, 64, 64))
    """)
    tried = result("try", "--gpu=3090", *command)["layers"][1]["workspace_bytes"]
    flags = ["--model=net.py:net", "--gpu=3090", "--batch=8", "--input=64", "--python", warm_python()]
    replayed = [layer for layer in result("estimate", *flags, "--autotune=on")["layers"] if layer["op"] == "conv"]
    assert tried == pytest.approx(replayed[1]["workspace_bytes"], abs=512) and min(tried.values()) > MIB


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("torch.fft.rfft(torch.zeros(8).cuda())", "does not have Fourier transforms"),
        ("raise ValueError('no such data')", "  | ValueError: no such data\nIts log is in"),
        ("model(images(2).cuda())", "ended without a training step"),
    ],
    ids=["unsimulated", "crash", "no step"],
)
def test_what_shows_nothing_about_the_job_is_an_error(body, words):
    done = run("try", *SMALL_CARD, *script(body), status=2)
    assert words in done.stderr and done.stdout == ""


def test_a_start_script_that_sets_its_own_path_is_still_watched(cold_start):
    _, python, name = script("train()")
    _, _, crashing = script("step(images(2)); step(images(2)); 1 / 0", "crashing.py")
    assert "crashed" in run("try", *SMALL_CARD, "--", "sh", "-c", f"{python} {crashing} | cat", status=2).stderr
    report = result(
        "try", *SMALL_CARD, "--", "bash", saved("start.sh", f"export PYTHONPATH=.\n{python} {name} | tee log")
    )
    assert report["batch_size"] == 2 and not Path("log").exists()


def test_a_script_on_the_cpu_is_not_left_to_run():
    body = "import torch\noptimizer = torch.optim.SGD([torch.ones(1)])\nwhile True: optimizer.step()\n"
    assert "trains on the CPU" in run("try", *SMALL_CARD, *script(body, prelude=""), status=2).stderr


def test_a_pytorch_without_cuda_is_named(cold_start):
    saved("torch/__init__.py", "__version__ = '2.9.0+cpu'\nclass version: cuda = None\n")
    assert "2.9.0+cpu" in (said := run("try", *SMALL_CARD, *script("import torch", prelude=""), status=2).stderr)
    assert "is CPU-only" in said


def test_the_hook_has_no_generic_type_that_python_3_8_would_evaluate():
    """PyTorch 2.4 has builds for it, and ruff checks only the syntax."""
    generics = {"Callable", "Iterable", "Iterator", "Mapping", "defaultdict", "deque", "dict", "list", "set", "tuple"}
    for file in (ROOT / "python/gpuplan/hook").glob("*.py"):
        tree = ast.parse(file.read_text())
        for node in ast.walk(tree):
            node.annotation = node.returns = None
        used = {getattr(node.value, "id", "") for node in ast.walk(tree) if isinstance(node, ast.Subscript)}
        assert not used & generics, file


@pytest.mark.parametrize(
    "layer",
    [
        "nn.Conv2d(256, 256, 3); model.norm = nn.Identity()",
        "nn.Module(); model.weight = nn.Parameter(torch.zeros(256, 256, 3, 3)); model.forward = convolve",
    ],
    ids=["with a child", "functional"],
)
def test_a_convolution_that_is_no_plain_layer_has_the_same_workspace(layer):
    def workspace_bytes(made):
        command = script(f"""
            convolve = lambda inputs: nn.functional.conv2d(inputs, model.weight)
            model = {made}
            optimizer = torch.optim.SGD(model.cuda().parameters())
            for _ in range(3):
                step(torch.zeros(16, 256, 32, 32))
        """)
        return result("try", "--gpu=t4", *command)["gpus"][0]["breakdown_bytes"]["workspace"]

    assert workspace_bytes(layer) == workspace_bytes("nn.Conv2d(256, 256, 3)") > MIB
