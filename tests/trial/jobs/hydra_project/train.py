"""A Lightning project that Hydra configures. It validates in every fifth epoch, and stops early by that loss."""

import hydra
import lightning
import torch
import torchvision
from torch.utils.data import DataLoader


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = torchvision.models.resnet34(num_classes=10)

    def loss(self, batch):
        return torch.nn.functional.cross_entropy(self.network(batch[0]), batch[1])

    def training_step(self, batch, index):
        return self.loss(batch)

    def validation_step(self, batch, index):
        self.log("validation_loss", self.loss(batch))

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


@hydra.main(config_path="conf", config_name="config", version_base="1.3")
def main(config):
    data = [(torch.zeros(3, config.data.side, config.data.side), 0)] * 50_000
    loaders = [DataLoader(data, config.data.batch_size) for _ in ("training", "validation")]
    hydra.utils.instantiate(config.trainer).fit(Classifier(), *loaders)


main()
