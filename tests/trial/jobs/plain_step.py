"""The loop that plan assumes for an imported network. Arguments: its name in torchvision and the batch."""

import sys

import torch
import torchvision

batch = int(sys.argv[2])
model = torchvision.models.get_model(sys.argv[1]).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
for _ in range(4):
    images, labels = torch.empty(batch, 3, 224, 224, device="cuda"), torch.zeros(batch, dtype=int, device="cuda")
    optimizer.zero_grad()
    outputs = model(images)
    loss = torch.nn.functional.cross_entropy(outputs, labels)
    loss.backward()
    optimizer.step()
