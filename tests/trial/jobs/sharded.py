"""Eight layers of 16 MiB under FSDP, for torchrun. The argument is FSDP's generation, 1 or 2."""

import os
import sys

import torch
from torch import nn
from torch.distributed import fsdp

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
torch.distributed.init_process_group("nccl")
layers = [nn.Linear(2048, 2048, bias=False, device="cuda") for _ in range(8)]
shard = fsdp.FullyShardedDataParallel if sys.argv[1] == "1" else fsdp.fully_shard
model = shard(nn.Sequential(*map(shard, layers)))
optimizer = torch.optim.Adam(model.parameters(), fused=True)
for _ in range(3):
    optimizer.zero_grad()
    model(torch.zeros(4, 2048, device="cuda")).sum().backward()
    optimizer.step()
