"""As Detectron2 trains: an endless loader of single images, which are grouped by their shape, and a test by step count."""

import itertools
import operator
import sys

import torch
import torchvision
from torch.utils.data import DataLoader, IterableDataset


class Records(IterableDataset):
    def __iter__(self):
        wide, tall = torch.zeros(3, 192, 256, dtype=torch.uint8), torch.zeros(3, 256, 192, dtype=torch.uint8)
        return ({"image": image} for image in itertools.cycle([wide, wide, tall]))


def grouped(loader, batch):
    buckets = {}
    for record in loader:
        bucket = buckets.setdefault(record["image"].shape, [])
        bucket.append(record)
        if len(bucket) == batch:
            yield buckets.pop(record["image"].shape)


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = torchvision.models.resnet18()

    def forward(self, records):
        return self.backbone(torch.stack([record["image"].cuda() for record in records]) / 255).mean()


class Trainer:
    def __init__(self, batch):
        self.network = Network().cuda()
        self.optimizer = torch.optim.SGD(self.network.parameters(), lr=0.1, momentum=0.9)
        self.batches = grouped(DataLoader(Records(), collate_fn=operator.itemgetter(0)), batch)

    def train(self):
        for self.iteration in range(90_000):  # noqa: B020
            self.optimizer.zero_grad()
            self.network(next(self.batches)).backward()
            self.optimizer.step()
            if self.is_due(5000):
                self.test()

    def is_due(self, period):
        return (self.iteration + 1) % period == 0

    @torch.no_grad()
    def test(self):
        self.network.eval()
        for records in DataLoader([{"image": torch.zeros(3, 800, 1344)}] * 5000, collate_fn=list):
            self.network(records)
        self.network.train()


Trainer(int(sys.argv[1])).train()
