format: 1
about: MMSegmentation's tools/train.py and tools/test.py, with a Python config

training:
  optimizer: sgd-momentum
  weight_decay: true
  autotune: on
  zero_grad: after-step
  holds: loss-only
  validation: as-test
  parallel: ddp
  sync_norm: true
  checkpointing: {config_key: activation_checkpointing, reentrant: true}  # MMEngine's, from 0.9.
testing:
  image: 1024x2048
  autocast: false  # AmpOptimWrapper wraps the training step alone.
  scales_are_optional: true  # They are for --tta,
  passes: 2  # which also runs each mirror image,
  keeps_passes: true  # and merges the predictions only when it has them all.

config:  # Keys under `data`, `runner` and `optimizer_config` are those of MMSegmentation 0.x.
  merges: true
  whole_paths: true
  complete_with: model.type
  total_in_name: xb
  recognised_by: [[model.decode_head], [model.backbone, train_dataloader, crop_size]]
  settings:
    batch_per_gpu: [train_dataloader.batch_size, data.samples_per_gpu]
    input_size:
      - train_dataloader.dataset.**.pipeline.*[type=RandomCrop].crop_size
      - data.train.**.pipeline.*[type=RandomCrop].crop_size
      - train_pipeline.*[type=RandomCrop].crop_size unless train_dataloader|data.dataset|train.**.pipeline
      - crop_size unless train_dataloader|data.dataset|train.**.pipeline
    padded_size: [model.data_preprocessor.size, "data.train.**.pipeline.*[type=Pad].size"]
    test_bound_wh:
      - val_dataloader.dataset.**.pipeline.*[type=Resize,keep_ratio=True].scale
      - test_dataloader.dataset.**.pipeline.*[type=Resize,keep_ratio=True].scale
      - data.val.**.pipeline.*[type=MultiScaleFlipAug].img_scale
      - test_pipeline.*[type=Resize,keep_ratio=True].scale unless val_dataloader|test_dataloader|data.**.pipeline
    test_size_wh:
      - val_dataloader|test_dataloader.dataset.**.pipeline.*[type=Resize,keep_ratio=False].scale
      - val_dataloader|test_dataloader.dataset.**.pipeline.*[type=Resize,keep_ratio=].scale
    test_batch: {key: [val_dataloader.batch_size, test_dataloader.batch_size], read_only: true}
    test_scales:
      - tta_pipeline.*[type=TestTimeAug].transforms.*.*[type=Resize].scale_factor
      - data.test.**.pipeline.*[type=MultiScaleFlipAug].img_ratios
      - img_ratios unless tta_pipeline
    test_passes: tta_pipeline.*[type=TestTimeAug].transforms.*.*[type=RandomFlip].type
    learning_rate: [optim_wrapper.optimizer.lr, optimizer.lr unless optim_wrapper]
    schedule:
      - train_cfg.max_iters
      - runner.max_iters
      - param_scheduler[by_epoch=False].begin|end|milestones|T_max|step_size|total_steps|periods
      - param_scheduler.*[by_epoch=False].begin|end|milestones|T_max|step_size|total_steps|periods
      - param_scheduler.*[by_epoch=].begin|end|milestones|T_max|step_size|total_steps|periods if train_cfg.max_iters
      - lr_config.warmup_iters
    written_for: auto_scale_lr.base_batch_size
    autotune: {key: [env_cfg.cudnn_benchmark, cudnn_benchmark unless env_cfg], default: "off"}
    precision:
      - key: optim_wrapper.dtype if optim_wrapper.type is AmpOptimWrapper
        values: {float16: amp-fp16, bfloat16: amp-bf16}
      - key: optim_wrapper.type
        values: {OptimWrapper: fp32, AmpOptimWrapper: amp-fp16}
      - key: optimizer_config.type
        values: {"*Fp16OptimizerHook": amp-fp16, "*": fp32}
    optimizer:
      key: [optim_wrapper.optimizer.type, optimizer.type unless optim_wrapper]
      values: {SGD: sgd-momentum, Adam: adam, AdamW: adamw, RMSprop: rmsprop, Adagrad: adagrad}
      read_only: true  # Each takes other arguments.
    ema: {key: "custom_hooks.*[type=EMAHook].type", values: {"*": "on"}, read_only: true}
    optimizer_step:
      read_only: true
      key:
        - {key: optim_wrapper.optimizer.fused if optim_wrapper.optimizer.fused, values: {"*": fused}}
        - {key: optim_wrapper.optimizer.foreach, values: {"false": loop, "*": foreach}}
    accumulate: [optim_wrapper.accumulative_counts, optimizer_config.cumulative_iters]
    checkpoint: activation_checkpointing
  parameters:
    with_cp: {key: model.backbone.with_cp, default: false}
    depth: model.backbone.depth
    deep_stem: {key: model.backbone.type, values: {ResNetV1c: true, ResNet: false, "*": true}}
    strides: {key: model.backbone.strides, default: [1, 2, 2, 2]}
    dilations: {key: model.backbone.dilations, default: [1, 1, 1, 1]}
    contract_dilation: {key: model.backbone.contract_dilation, default: false}
    classes: {key: model.decode_head.num_classes, also: model.auxiliary_head.num_classes}
    head_channels: model.decode_head.channels
    rates: model.decode_head.dilations
    low_channels: model.decode_head.c1_channels
    auxiliary_head: {key: model.auxiliary_head.type, values: {"*": true}, default: false, read_only: true}
    auxiliary_channels: model.auxiliary_head.channels
    window_size: {key: model.test_cfg.crop_size if model.test_cfg.mode is slide, read_only: true}
  network:
    keys: model.**
    command: python tools/train.py {config}
    importer: "mmseg:"
  ignored:
    - model.pretrained
    - model.**.init_cfg.**
    - model.**.align_corners|dropout_ratio|loss_weight|loss_name|class_weight|avg_non_ignore|ignore_index|zero_init_residual
    - model.**.class_weight.*
    - model.**.norm_cfg.requires_grad|eps|momentum
    - model.data_preprocessor.type|mean|std|bgr_to_rgb|rgb_to_bgr|to_rgb|pad_val|seg_pad_val|size
    - model.test_cfg.mode|stride|crop_size
    # The pipelines are read where they run, and the rest are variables that they and the model are made from.
    - "*_pipeline.**"
    - "*_dataloader|data.**.pipeline.**.*[type=RandomResize|RandomChoiceResize|ResizeShortestEdge].*"
    - data_preprocessor|tta_model|vis_backends|visualizer|default_hooks|log_processor.**
    - img_scale|*_dataloader_*|custom_keys|depths
    - optim_wrapper.paramwise_cfg.**
    - auto_scale_lr.**
  unmodelled:
    - model.**.with_cp|norm_eval|frozen_stages
    - model.*_head.sampler.**
    - model.data_preprocessor.size_divisor
    - model.data_preprocessor.test_cfg.*
    - val_cfg|test_cfg.fp16
    - model_wrapper_cfg.type
    - train_dataloader.dataset.**.pipeline.*[type=RandomMosaic].img_scale
    - train_dataloader.dataset.**.pipeline.*[type=Resize].scale unless train_dataloader.dataset.**.pipeline.*[type=RandomCrop]
    - val_dataloader|test_dataloader.dataset.**.pipeline.*[type=*Resize*].scale|scale_factor|size_divisor
