"""A LightningModule whose own training_step sends two views of each image through the network."""

import sys

import lightning
import torch
import torchvision
from made_up import Images
from torch.utils.data import DataLoader


class TwoViews(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = torchvision.models.resnet50(num_classes=10)

    def forward(self, images):
        return self.network(images)

    def training_step(self, batch, index):
        images, labels = batch
        scores, mirrored = self(images), self(images.flip(3))
        loss = torch.nn.functional.cross_entropy(scores, labels) + (scores - mirrored).square().mean()
        self.log("loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch, index):
        images, labels = batch
        self.log("accuracy", (self(images).argmax(1) == labels).float().mean())

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


batch = int(sys.argv[1])
trainer = lightning.Trainer(max_epochs=100, val_check_interval=200, precision="16-mixed")
trainer.fit(TwoViews(), DataLoader(Images(224), batch), DataLoader(Images(224), batch))
