"""A plain loop with mixed precision, an averaged copy, recomputed activations, a log and a checkpoint."""

import argparse
import math

import torch
import torchvision
from made_up import Images
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

parser = argparse.ArgumentParser()
parser.add_argument("--batch", type=int, default=8)
parser.add_argument("--size", type=int, default=224)
parser.add_argument("--model", default="resnet50")
parser.add_argument("--workers", type=int, default=0)
arguments = parser.parse_args()


class Recomputed(torch.nn.Sequential):
    def forward(self, features):
        for block in self:
            features = checkpoint(block, features, use_reentrant=False)
        return features


model = torchvision.models.get_model(arguments.model, num_classes=10)
model.layer2 = Recomputed(*model.layer2)
model.cuda()
average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.999))
optimizer = torch.optim.AdamW(model.parameters())
scaler = torch.amp.GradScaler()
training = DataLoader(Images(arguments.size), arguments.batch, shuffle=True, num_workers=arguments.workers)
validation = DataLoader(Images(arguments.size, 5000), arguments.batch)

for epoch in range(90):
    model.train()
    for images, labels in training:
        optimizer.zero_grad()
        with torch.autocast("cuda"):
            loss = torch.nn.functional.cross_entropy(model(images.cuda()), labels.cuda())
        assert math.isfinite(loss.item())
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        average.update_parameters(model)
    average.eval()
    with torch.inference_mode(), torch.autocast("cuda"):
        right = sum((average(images.cuda()).argmax(1) == labels.cuda()).sum().item() for images, labels in validation)
    with open("train.log", "a") as log:
        print(f"epoch {epoch}: {right} right", file=log)
    torch.save({"model": model.state_dict(), "epoch": epoch}, "last.pt")
