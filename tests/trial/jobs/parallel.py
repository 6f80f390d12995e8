"""Trains on every GPU: under DistributedDataParallel when torchrun starts it, and else under DataParallel."""

import os
import sys

import torch
import torch.distributed as distributed
from made_up import Images
from torch import nn

batch = int(sys.argv[1])
model = nn.Sequential(nn.Conv2d(3, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU(), nn.Conv2d(64, 10, 1))
data, sampler = Images(128), None
if "RANK" in os.environ:
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl")
    names = [f"run of rank {distributed.get_rank()}"]
    distributed.broadcast_object_list(names)
    assert names == ["run of rank 0"]
    distributed.gather_object(
        "score", scores := [None] * distributed.get_world_size() if os.environ["RANK"] == "0" else None
    )
    assert scores is None or set(scores) == {"score"}
    model = nn.parallel.DistributedDataParallel(nn.SyncBatchNorm.convert_sync_batchnorm(model).cuda())
    sampler = torch.utils.data.DistributedSampler(data)
    if "--total" in sys.argv:
        batch //= distributed.get_world_size()
else:
    model = nn.DataParallel(model.cuda())
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

for _ in range(100):
    model.train()
    for images, _ in torch.utils.data.DataLoader(data, batch, sampler=sampler):
        optimizer.zero_grad()
        model(images.cuda()).square().mean().backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        model(images.cuda())
    if sampler:
        distributed.barrier()
