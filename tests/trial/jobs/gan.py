"""Two networks and two optimizers. The generator steps once for three steps of the critic, which has a penalty."""

import sys

import torch
from made_up import Images
from torch import nn

WIDTHS = [512, 256, 128, 64, 32]
PAIRS = list(zip(WIDTHS, WIDTHS[1:], strict=False))

generator = nn.Sequential(
    nn.ConvTranspose2d(100, WIDTHS[0], 4),
    *(nn.Sequential(nn.ConvTranspose2d(a, b, 4, 2, 1), nn.BatchNorm2d(b), nn.ReLU()) for a, b in PAIRS),
    nn.ConvTranspose2d(WIDTHS[-1], 3, 4, 2, 1),
).cuda()
critic = nn.Sequential(
    nn.Conv2d(3, WIDTHS[-1], 4, 2, 1),
    *(nn.Sequential(nn.Conv2d(b, a, 4, 2, 1), nn.LeakyReLU(0.2)) for a, b in reversed(PAIRS)),
    nn.Conv2d(WIDTHS[0], 1, 4),
).cuda()
generator_optimizer = torch.optim.Adam(generator.parameters())
critic_optimizer = torch.optim.Adam(critic.parameters())

for _ in range(100):
    for step, (real, _) in enumerate(torch.utils.data.DataLoader(Images(128), int(sys.argv[1]))):
        real = real.cuda().requires_grad_()
        noise = torch.randn(len(real), 100, 1, 1, device="cuda")
        scores = critic(real)
        (slope,) = torch.autograd.grad(scores.sum(), real, create_graph=True)
        critic_optimizer.zero_grad()
        (critic(generator(noise).detach()).mean() - scores.mean() + slope.square().mean()).backward()
        critic_optimizer.step()
        if step % 3 == 2:
            generator_optimizer.zero_grad()
            (-critic(generator(noise)).mean()).backward()
            generator_optimizer.step()
