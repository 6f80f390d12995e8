format: 1
about: HRNet-Semantic-Segmentation's tools/train.py, with a yacs config

training:
  optimizer: sgd-momentum
  weight_decay: true
  autotune: on
  zero_grad: before-backward
  holds: until-next-step
  validation: as-test
  parallel: ddp
  sync_norm: true
testing:
  image: 1024x2048
  scales_are_optional: true  # They are for TEST.MULTI_SCALE.
  validates_whole_chunk: true  # Its loader takes the batch of training.

config:  # The defaults are those of lib/config/default.py.
  whole_paths: true
  recognised_by: [[TRAIN.BATCH_SIZE_PER_GPU, TRAIN.IMAGE_SIZE]]
  settings:
    batch_per_gpu: {key: TRAIN.BATCH_SIZE_PER_GPU, default: 32}
    gpu_list: {key: GPUS, default: 0}
    input_size_wh: {key: TRAIN.IMAGE_SIZE, default: [1024, 512]}
    test_size_wh: {key: TEST.IMAGE_SIZE, default: [2048, 1024]}
    test_scales: TEST.SCALE_LIST
    learning_rate: {key: TRAIN.LR, default: 0.01}
    autotune: {key: CUDNN.BENCHMARK, default: "on"}
    optimizer: {key: TRAIN.OPTIMIZER, values: {sgd: sgd-momentum}}
  parameters:
    classes: {key: DATASET.NUM_CLASSES, default: 19}
  network:
    name: {key: MODEL.NAME, default: seg_hrnet}
    otherwise: Give plan a function that builds it, with --model FILE.py:CALLABLE
  ignored: [TRAIN|TEST.BASE_SIZE, TRAIN.MULTI_SCALE, TEST.BATCH_SIZE_PER_GPU]  # Crops keep their size, and no loader takes that batch.
  unmodelled: [LOSS.USE_OHEM, TRAIN.FREEZE_LAYERS]
