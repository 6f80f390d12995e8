"""MONAI's U-Net, which trains on patches and validates on whole volumes, window by window."""

import argparse

import torch
from monai.data import DataLoader, Dataset, decollate_batch
from monai.inferers import sliding_window_inference
from monai.losses import DiceLoss
from monai.metrics import DiceMetric
from monai.networks.nets import UNet
from monai.transforms import AsDiscrete

parser = argparse.ArgumentParser()
parser.add_argument("--batch", type=int, default=2)
parser.add_argument("--patch", type=int, default=96)
parser.add_argument("--volume", type=int, default=160)
parser.add_argument("--classes", type=int, default=2)
parser.add_argument("--windows", type=int, default=4)
parser.add_argument("--output-device", default="cuda")
arguments = parser.parse_args()


def volumes(side, count):
    shape = (1, side, side, side)
    return Dataset([{"image": torch.zeros(shape), "label": torch.zeros(shape, dtype=torch.uint8)}] * count)


model = UNet(3, 1, arguments.classes, (16, 32, 64, 128, 256), (2, 2, 2, 2), num_res_units=2).cuda()
optimizer = torch.optim.Adam(model.parameters())
dice_loss, dice = DiceLoss(to_onehot_y=True, softmax=True), DiceMetric(num_classes=arguments.classes)
training = DataLoader(volumes(arguments.patch, 1000), batch_size=arguments.batch, shuffle=True)
validation = DataLoader(volumes(arguments.volume, 2), batch_size=1)

for epoch in range(600):
    model.train()
    for batch in training:
        optimizer.zero_grad()
        dice_loss(model(batch["image"].cuda()), batch["label"].cuda()).backward()
        optimizer.step()
    if (epoch + 1) % 20 == 0:
        model.eval()
        with torch.no_grad():
            for batch in validation:
                scores = sliding_window_inference(
                    batch["image"].cuda(), arguments.patch, arguments.windows, model, device=arguments.output_device
                )
                found = [AsDiscrete(argmax=True)(each) for each in decollate_batch(scores)]
                dice(found, list(batch["label"].to(scores.device)))
                del scores, found
