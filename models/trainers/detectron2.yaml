format: 1
about: The keys of Detectron2's yacs configs

training: {optimizer: sgd-momentum, weight_decay: true, zero_grad: before-backward, parallel: ddp}

config:  # The defaults are those of detectron2/config/defaults.py.
  whole_paths: true
  recognised_by: [[SOLVER.IMS_PER_BATCH], [MODEL.META_ARCHITECTURE]]
  settings:
    batch: {key: SOLVER.IMS_PER_BATCH, default: 16}
    learning_rate: {key: SOLVER.BASE_LR, default: 0.001}
    schedule: [SOLVER.MAX_ITER, SOLVER.STEPS, SOLVER.WARMUP_ITERS]
    precision: {key: SOLVER.AMP.ENABLED, values: {"True": amp-fp16, "False": fp32}, default: fp32}
    autotune: {key: CUDNN_BENCHMARK, default: "off"}
  network:
    name: {key: MODEL.META_ARCHITECTURE, default: GeneralizedRCNN}
    otherwise: plan has no description of Detectron2's networks or their losses. To plan a module of your own under these keys, use --model FILE.py:CALLABLE
