"""The run of the published T4 rows: ResNet-50 with AMP and AdamW, for two steps, after other work had used cuBLAS."""

import sys

import torch
import torchvision

batch = int(sys.argv[1])
square = torch.ones(256, 256, device="cuda", requires_grad=True)
torch.nn.functional.linear(square, square, square[0]).sum().backward()
del square
torch.cuda.empty_cache()

model = torchvision.models.resnet50().cuda()
optimizer = torch.optim.AdamW(model.parameters())
images, labels = torch.randn(batch, 3, 224, 224, device="cuda"), torch.randint(1000, [batch], device="cuda")


def step():
    optimizer.zero_grad()
    with torch.autocast("cuda"):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()


step()
step()
print(torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved())
