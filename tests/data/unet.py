"""A user's own file: a U-Net with a custom autograd function, a frozen layer, tied weights and its own loss."""

import torch
from torch import nn


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        gate = torch.sigmoid(x)
        ctx.save_for_backward(x, gate)
        return x * gate

    @staticmethod
    def backward(ctx, grad):
        x, gate = ctx.saved_tensors
        return grad * (gate * (1 + x * (1 - gate)))


swish = Swish.apply


class UNet(nn.Module):
    def __init__(self, classes=3):
        super().__init__()
        self.stem = nn.Conv2d(1, 16, 3, padding=1).requires_grad_(False)
        self.down = nn.ModuleList(nn.Conv2d(c, 2 * c, 3, padding=1) for c in (16, 32))
        self.norms = nn.ModuleList([nn.GroupNorm(4, 32), nn.InstanceNorm2d(64, affine=True)])
        self.middle = nn.Conv2d(64, 64, 3, padding=1)
        self.up = nn.ModuleList([nn.ConvTranspose2d(64, 64, 2, 2), nn.ConvTranspose2d(128, 32, 2, 2)])
        self.head = nn.Conv2d(64, classes, 1)

    def forward(self, image):
        print("chatter that must stay out of the description")
        x, skips = self.stem(image), []
        for conv, norm in zip(self.down, self.norms, strict=True):
            skips.append(swish(norm(conv(x))))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = self.middle(self.middle(x).relu_())
        for conv in self.up:
            x = torch.cat([conv(x), skips.pop()], 1)
        return self.head(x)


def dice_loss(scores, truth):
    p = scores.sigmoid()
    return 1 - (2 * (p * truth).sum((2, 3)) / (p + truth).sum((2, 3))).mean()


def build(classes=3):
    return UNet(classes).cuda(), dice_loss


def broken():
    raise ValueError("the depth must be even")
