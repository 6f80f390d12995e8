"""The Cityscapes models against the same networks built in PyTorch, on torchvision's dilated ResNet."""

import pytest
import torch
import torchvision
from harness import result
from reference import inference_peak
from torch import nn
from torch.nn.functional import interpolate


def block(a, b, kernel, stride=1, dilation=1):
    return nn.Sequential(
        nn.Conv2d(a, b, kernel, stride, dilation * (kernel // 2), dilation, bias=False),
        nn.BatchNorm2d(b),
        nn.ReLU(True),
    )


class Segmenter(nn.Module):
    def __init__(self, kind, depth):
        super().__init__()
        resnet = torchvision.models.get_model(f"resnet{depth}")
        self.stem = nn.Sequential(block(3, 32, 3, 2), block(32, 32, 3), block(32, 64, 3), resnet.maxpool)
        self.stages = nn.ModuleList([resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4])
        for conv in self.stages[2:].modules():  # Dilating changes no shape, so removing the strides is enough.
            if isinstance(conv, nn.Conv2d):
                conv.stride = (1, 1)
        wide = resnet.fc.in_features
        c = wide // 4
        self.kind = kind
        pooled = {"fcn": [], "pspnet": [1, 2, 3, 6], "deeplabv3": [1]}[kind]
        self.pooled = nn.ModuleList(nn.Sequential(nn.AdaptiveAvgPool2d(n), block(wide, c, 1)) for n in pooled)
        self.dense = nn.ModuleList()
        if kind == "fcn":
            self.dense.append(nn.Sequential(block(wide, c, 3), block(c, c, 3)))
        if kind == "deeplabv3":
            self.dense.extend(block(wide, c, 1 if d == 1 else 3, dilation=d) for d in (1, 12, 24, 36))
        self.merge = block(c * (len(self.pooled) + len(self.dense)) + (0 if kind == "deeplabv3" else wide), c, 3)
        self.classify = nn.Conv2d(c, 19, 1)
        self.auxiliary = nn.Sequential(block(wide // 2, c // 2, 3), nn.Conv2d(c // 2, 19, 1))

    def decode(self, x):
        parts = [] if self.kind == "deeplabv3" else [x]
        parts += [interpolate(pool(x), x.shape[2:], mode="bilinear") for pool in self.pooled] + [
            branch(x) for branch in self.dense
        ]
        parts = torch.cat(parts, 1)
        return self.merge(parts)

    def forward(self, image):
        x, stages = self.stem(image), []
        for stage in self.stages:
            x = stage(x)
            stages.append(x)
        return interpolate(self.classify(self.decode(x)), image.shape[2:], mode="bilinear")


@pytest.mark.parametrize(
    ("kind", "depth"), [(kind, depth) for kind in ("fcn", "deeplabv3", "pspnet") for depth in (18, 50, 101)]
)
def test_parameters_and_inference_peaks(kind, depth):
    with torch.device("meta"):
        model = Segmenter(kind, depth)
    for scale in (1, 2):
        flags = f"--model {kind} --set depth={depth} --mode infer --input {1024 * scale}x{2048 * scale} --gpu h200 --cudnn none"
        report = result("estimate", *flags.split())
        assert report["model"]["parameters"] == sum(weight.numel() for weight in model.parameters())
        assert report["gpus"][0]["peak_tensor_bytes"] == pytest.approx(
            inference_peak(model, (1, 3, 1024 * scale, 2048 * scale)), rel=0.1
        )
