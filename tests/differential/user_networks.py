"""Networks as their users would write them."""

import runpy
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint, checkpoint_sequential


def double_convolution(axes, before, after):
    conv, norm = (nn.Conv2d, nn.BatchNorm2d) if axes == 2 else (nn.Conv3d, nn.InstanceNorm3d)
    return nn.Sequential(
        *(conv(before, after, 3, padding=1), norm(after), nn.ReLU(True)),
        *(conv(after, after, 3, padding=1), norm(after), nn.ReLU(True)),
    )


class Up(nn.Module):
    def __init__(self, axes, width, stride):
        super().__init__()
        self.enlarge = (nn.ConvTranspose2d if axes == 2 else nn.ConvTranspose3d)(2 * width, width, stride, stride)
        self.convolve = double_convolution(axes, 2 * width, width)

    def forward(self, x, skip):
        return self.convolve(torch.cat([skip, self.enlarge(x)], 1))


class UNet(nn.Module):
    """For volumes, the first step down leaves the depth alone, as for scans with thick slices."""

    def __init__(self, axes, widths=(32, 64, 128)):
        super().__init__()
        self.strides = [(1, 2, 2)[-axes:], *[(2,) * axes] * (len(widths) - 1)]
        self.down = nn.ModuleList(double_convolution(axes, *pair) for pair in zip((1, *widths), widths, strict=False))
        self.bottom = double_convolution(axes, widths[-1], 2 * widths[-1])
        self.up = nn.ModuleList(Up(axes, *pair) for pair in zip(widths[::-1], self.strides[::-1], strict=True))
        self.head = (nn.Conv2d if axes == 2 else nn.Conv3d)(widths[0], 4, 1)

    def forward(self, x):
        skips = []
        for block, stride in zip(self.down, self.strides, strict=True):
            skips.append(block(x))
            x = (functional.max_pool2d if x.dim() == 4 else functional.max_pool3d)(skips[-1], stride)
        x = self.bottom(x)
        for block in self.up:
            x = block(x, skips.pop())
        return self.head(x)


def unet(axes=2):
    return UNet(axes), functional.cross_entropy


class Recomputing(nn.Module):
    def __init__(self, form):
        super().__init__()
        self.form = form
        self.stem = nn.Conv2d(3, 32, 3, padding=1)
        self.blocks = nn.Sequential(*(double_convolution(2, 32, 32) for _ in range(6)))

    def run(self, blocks, x, reentrant):
        for block in blocks:
            x = checkpoint(block, x, use_reentrant=reentrant)
        return x

    def forward(self, image):
        x = self.stem(image)
        reentrant = "reentrant" in self.form
        if "nested" in self.form:
            for half in (self.blocks[:3], self.blocks[3:]):
                x = checkpoint(self.run, half, x, reentrant, use_reentrant=reentrant)
        elif "sequential" in self.form:
            x = checkpoint_sequential(self.blocks, 3, x, use_reentrant=reentrant)
        elif x.requires_grad:  # As OpenMMLab's blocks ask.
            x = self.run(self.blocks, x, reentrant)
        else:
            x = self.blocks(x)
        return x.mean()


class OwnAutocast(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(*(double_convolution(2, width, 32) for width in (3, 32, 32)))
        self.head = double_convolution(2, 32, 32)

    @torch.autocast("cuda", dtype=torch.bfloat16)
    def forward(self, image):
        x = self.body(image)
        with torch.autocast(x.device.type, enabled=False):
            return self.head(x.float()).mean()


class Wide(nn.Module):
    """Nearly all its memory is the weights, and what the optimizer makes of them."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 64, 8, 8)
        self.layers = nn.Sequential(nn.Linear(64, 1024), *(nn.Linear(1024, 1024) for _ in range(6)))

    def forward(self, image):
        return self.layers(self.stem(image).flatten(2).transpose(1, 2)).mean()


class Thin(nn.Module):
    """Nearly all its memory is the input."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 8, 8)

    def forward(self, image):
        return self.stem(image).mean()


class Enlarging(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 32, 4, 4)
        self.head = nn.Conv2d(32, 32, 1)

    def forward(self, image):
        return self.head(functional.interpolate(self.stem(image), scale_factor=4, mode="bilinear")).mean()


def casts_inputs():
    """A custom function that autocast runs in float32. The mean of the scores is its loss."""
    network = runpy.run_path(str(Path(__file__).parents[1] / "data/cases/modules/casts_inputs.py"))["Cast"]()
    network.register_forward_hook(lambda _module, _inputs, scores: scores.mean())
    return network


class AsksAboutAutocast(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(width, 32, 3, padding=1) for width in (3, 32, 32, 32))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
            if torch.is_autocast_enabled():
                x = x.float().sigmoid()
        return x.mean()


def wide_volume():
    """For its second layer, cuDNN puts first an engine that PyTorch does not take."""
    return nn.Sequential(nn.Conv3d(4, 256, 1), nn.Conv3d(256, 256, 3, padding=1))
