"""Trains on small crops, and validates on whole images at the same batch, which takes far more."""

import sys

import torch
from made_up import Images
from torch import nn
from torch.utils.data import DataLoader

batch = int(sys.argv[1])
model = nn.Sequential(nn.Conv2d(3, 64, 3, padding=1), nn.ReLU(), nn.Conv2d(64, 10, 1)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

for epoch in range(100):
    model.train()
    for crops, _ in DataLoader(Images(32), batch):
        optimizer.zero_grad()
        model(crops.cuda()).square().mean().backward()
        optimizer.step()
    if epoch % 5 == 4:
        model.eval()
        with torch.no_grad():
            for images, _ in DataLoader(Images(512), batch):
                model(images.cuda())
