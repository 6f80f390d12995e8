import py_compile
import runpy
from pathlib import Path

import gpuplan
import pytest
import torch
from gpuplan.importer.subject import subject_of
from gpuplan.importer.tracing import Tracer
from harness import ROOT, result, run
from reference import inference_peak, training_peak
from sweep import compare
from torch import nn
from warming import warm_python

UNET = ROOT / "tests/data/unet.py"
HERE = ("--python", warm_python())
CARD = {"gpus": "h200", "cudnn": "none", "framework": "pytorch-2.10"}


def peak(report):
    return report["gpus"][0]["peak_tensor_bytes"]


@pytest.mark.parametrize(
    "source",
    [
        *(
            f"torchvision:{name}"
            for name in ("resnet18", "regnet_x_400mf", "vit_b_32", "swin_t", "lraspp_mobilenet_v3_large")
        ),
        *(f"timm:{name}" for name in ("tf_efficientnet_lite0", "convnextv2_atto")),
    ],
)
def test_library_models_hold_at_another_batch_and_size(source):
    ratio, size = compare(source)
    assert ratio == pytest.approx(1, abs=0.02)
    assert (size == "fixed size") == ("vit" in source)


def test_a_users_file_imports_with_its_names_loss_and_autograd_function():
    run("import", f"{UNET}:build", *HERE, "--set", "classes=5", "--output", "unet.yaml")
    common = ("estimate", "--model", "unet.yaml", "--gpu", "t4", "--batch", 6, "--input")
    report = result(*common, "160x96")
    names = runpy.run_path(str(UNET))
    model = names["UNet"](5)
    assert report["model"]["parameters"] == sum(weight.numel() for weight in model.parameters())
    expected = training_peak(model, (6, 1, 160, 96), (6, 5, 160, 96), names["dice_loss"], target_dtype=torch.float32)
    assert peak(report) == pytest.approx(expected, rel=0.02)
    assert {"stem", "down.1", "up.0"} <= {layer["name"] for layer in report["layers"]}
    assert result(*common, "162x96", status=1)["findings"][0]["code"] == "input-size"


def test_a_users_file_plans_in_one_command_and_its_exception_is_shown():
    assert result("--model", f"{UNET}:build", *HERE, "--gpu", "t4")["batch_size"] > 10
    assert "ValueError: the depth must be even" in run("--model", f"{UNET}:broken", *HERE, status=2).stderr


def test_an_operator_without_a_rule_is_named_with_its_module():
    class Spectrum(nn.Module):
        def forward(self, x):
            return torch.fft.fft2(x).abs()

    with pytest.raises(gpuplan.PlanError, match=r"aten\..*fft.* in the module '1'|complex64 in the module '1'"):
        gpuplan.plan(nn.Sequential(nn.Conv2d(3, 4, 1), Spectrum()), 32, **CARD)


def small_network():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 8, 3),
        nn.BatchNorm2d(8),
        nn.SiLU(True),
        nn.AdaptiveAvgPool2d(4),
        nn.Flatten(),
        nn.Linear(128, 20000),
    )


@pytest.mark.parametrize("optimizer", ["sgd", "sgd-momentum", "adam", "adamw", "rmsprop", "adagrad"])
def test_optimizers_hold_against_pytorch(optimizer):
    report = gpuplan.estimate(small_network(), 32, batch=4, optimizer=optimizer, **CARD)
    assert peak(report) == pytest.approx(training_peak(small_network(), (4, 3, 32, 32), optimizer=optimizer), rel=0.01)


@pytest.mark.parametrize(("axes", "shape"), [(1, (5, 3, 64)), (3, (5, 3, 16, 64, 64))])
def test_one_and_three_axes(axes, shape):
    def make():
        conv, norm, pool = (getattr(nn, f"{kind}{axes}d") for kind in ("Conv", "BatchNorm", "MaxPool"))
        mean = getattr(nn, f"AdaptiveAvgPool{axes}d")(1)
        return nn.Sequential(
            conv(3, 16, 3), norm(16), nn.PReLU(), pool(2), conv(16, 16, 3, groups=16), mean, nn.Flatten()
        )

    assert peak(gpuplan.estimate(make(), shape[1:] if axes == 3 else 64, batch=5, **CARD)) == pytest.approx(
        training_peak(make(), shape), rel=0.02
    )


def test_inference_holds_tensors_as_long_as_python_does():
    import torchvision

    report = gpuplan.estimate(torchvision.models.resnet18(), (3, 128, 192), batch=16, mode="infer", **CARD)
    assert peak(report) == pytest.approx(inference_peak(torchvision.models.resnet18(), (16, 3, 128, 192)), rel=0.02)


def test_the_api_leaves_the_module_alone_and_takes_the_command_lines_options():
    model = small_network().eval()
    before = [weight.clone() for weight in model.parameters()]
    plain = gpuplan.plan(model, (3, 224, 224), ["1060"], cudnn="none")
    mixed = gpuplan.plan(
        model, (3, 224, 224), ["1060"], cudnn="none", precision="amp-fp16", layout="nhwc", allocator="expandable"
    )
    assert mixed["batch_size"] > 1.4 * plain["batch_size"]
    assert not model.training
    assert all(map(torch.equal, before, model.parameters()))
    assert gpuplan.estimate("hourglass", gpus="980ti", batch=64, set={"stacks": 2}, no_advice=True)["fits"] is False
    with pytest.raises(gpuplan.PlanError, match="unknown card"):
        gpuplan.plan(Path("hourglass"), gpus="nothing")


def test_a_buffer_that_the_module_replaces_is_not_taken_for_a_later_tensor():
    class Replacing(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = nn.Conv2d(3, 4, 1)
            for number in range(50):
                self.register_buffer(f"table{number}", torch.zeros(1))

        def forward(self, x):
            for name, _ in list(self.named_buffers()):
                setattr(self, name, None)
            x = self.conv(x)
            return torch.cat([x.exp() for _ in range(200)], 1).mean((2, 3))

    tracer = Tracer(subject_of({"model": Replacing()}, "replacing", (8, 8), None), print)
    made = {name for step in tracer.run(2, (8, 8), True).steps() for name in step.outputs}
    assert not made & {step.outputs[0] for step in tracer.weights}


@pytest.mark.parametrize("target", ["parts.py", "width.txt"])
def test_nothing_that_the_module_loads_is_overwritten(target):
    Path("width.txt").write_text("8")
    Path("parts.py").write_text("import torch\ndef stem(width): return torch.nn.Conv2d(3, width, 3)\n")
    Path("net.py").write_text("import parts\ndef build(): return parts.stem(int(open('width.txt').read()))\n")
    py_compile.compile("parts.py")  # So that Python never opens the source.
    before = Path(target).read_text()
    assert "the module loads" in run("import", "net.py:build", *HERE, "--output", target, status=2).stderr
    assert Path(target).read_text() == before
