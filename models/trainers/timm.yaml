format: 1
about: timm's train.py, with a script that runs it or the YAML that it reads and saves

training:
  optimizer: sgd-momentum
  weight_decay: true
  autotune: on
  zero_grad: after-step
  validation: no-grad
  parallel: ddp

config:  # The defaults are those of train.py.
  command: train.py|distributed_train.sh
  whole_paths: true
  recognised_by:
    - [distributed_train.sh --model]
    - [--model, --sched|--aa|--reprob|--remode|--aug-repeats|--bce-loss|--lr-base]
    - [--model, -b|--img-size|--input-size, $1|--data-dir]
    - [model, batch_size, opt|sched|aa|reprob|model_ema|grad_checkpointing]
  settings:
    batch_per_gpu: {key: [--batch-size|-b, batch_size], default: 128}
    gpu_count: {key: [distributed_train.sh $1, --nproc_per_node|--nproc-per-node|--nproc], default: 1}
    input_size: [--input-size if --input-size, input_size if input_size]
    input_side: [--img-size, img_size]
    learning_rate: [--lr, lr]  # Without it, timm scales the rate itself.
    precision:
      default: fp32
      key:
        - key: [--amp-dtype if --amp, amp_dtype if amp]
          values: {float16: amp-fp16, bfloat16: amp-bf16}
        - key: [--amp, amp]
          values: {"true": amp-fp16, "false": fp32}
    layout: {key: [--channels-last, channels_last], values: {"true": nhwc, "false": nchw}, default: nchw}
    ema:
      key: [--model-ema unless --model-ema-force-cpu, model_ema unless model_ema_force_cpu]
      values: {"true": "on", "false": "off"}
      default: "off"
    accumulate: {key: [--grad-accum-steps, grad_accum_steps], default: 1}
    optimizer:  # Each is taken for the one that keeps as many tensors for each weight.
      key: [--opt, opt]
      values: {sgd: sgd-momentum, adam: adam, adamw: adamw, adagrad: adagrad, momentum: sgd-momentum, nesterov: sgd-momentum,
               "sgd*": sgd-momentum, "*lars": sgd-momentum, "*lion": sgd-momentum, "*adam": adam, "*adamw": adamw, "*lamb": adamw,
               "lamb*": adamw, "rmsprop*": adam}
  parameters:
    classes: [--num-classes, num_classes]
    grad_checkpointing: {key: [--grad-checkpointing, grad_checkpointing], values: {"true": "true", "false": "false"}}
    in_chans: [--in-chans, in_chans]
  network:
    name: {key: [--model, model], default: resnet50}
    command: python train.py --config {config}
    imports: "timm:"
  refused:
    -c|--config: this file's settings lie under the flags. Give plan that file, or the args.yaml that timm saves, which has both
  ignored:
    - --model-ema-*|--amp-impl|--no-*|--lr-*|--opt-*|--data|--crop-pct|--mean|--scale
    - model_ema_*|amp_impl|naflex_*
  unmodelled: [--aug-splits|--naflex-loader|--torchscript, aug_splits|naflex_loader|torchscript]
