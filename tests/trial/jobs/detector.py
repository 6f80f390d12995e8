"""One of torchvision's detectors, with its own losses. Arguments: its name and the batch."""

import math
import sys

import torch
import torchvision
from made_up import Scenes

name, batch = sys.argv[1], int(sys.argv[2])
model = torchvision.models.get_model(name, weights_backbone=None, num_classes=6).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)


def loader(size):
    return torch.utils.data.DataLoader(Scenes(800), size, collate_fn=lambda items: list(zip(*items, strict=True)))


for _ in range(26):
    model.train()
    for images, targets in loader(batch):
        targets = [{key: value.cuda() for key, value in target.items()} for target in targets]
        loss = sum(model([image.cuda() for image in images], targets).values())
        assert math.isfinite(loss.item())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        for images, _ in loader(1):
            found = [result["boxes"].cpu() for result in model([image.cuda() for image in images])]
