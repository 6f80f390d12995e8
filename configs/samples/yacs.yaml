# A yacs config in the manner of HRNet. No built-in model knows its keys, so they are named with --bind.
GPUS: (0,1,2,3)
TRAIN:
  IMAGE_SIZE:  # Width, then height.
  - 1024
  - 512
  BATCH_SIZE_PER_GPU: 3
  LR: 0.01
