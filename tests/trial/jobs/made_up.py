"""Data that costs nothing to load."""

import torch


class Images(torch.utils.data.Dataset):
    def __init__(self, side, count=100_000, classes=10):
        self.image, self.count, self.classes = torch.rand(3, side, side), count, classes

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.image, index % self.classes


class Scenes(Images):
    """Each image has from one to five objects, with their masks."""

    def __getitem__(self, index):
        side, count = self.image.shape[-1], 1 + index % 5
        corners = torch.rand(count, 2) * side / 2
        boxes = torch.cat([corners, corners + side / 8 + torch.rand(count, 2) * side / 4], dim=1)
        masks = torch.zeros(count, side, side, dtype=torch.uint8)
        for mask, (left, top, right, bottom) in zip(masks, boxes.int(), strict=True):
            mask[top:bottom, left:right] = 1
        return self.image, {"boxes": boxes, "labels": torch.arange(count) + 1, "masks": masks}
