# The settings that plan reads from Improved-Body-Parts' config/config.py.
class TrainingOpt:
    batch_size = 4  # For each process under train_distributed.py.
    learning_rate = 2.5e-5
    nstack = 4
    increase = 128


class CanonicalConfig:
    def __init__(self):
        self.width = 512
        self.height = 512
