format: 1
about: The keys of Ultralytics' yolo train, in a script or a YAML file

training: {optimizer: adamw, weight_decay: true, ema: on, zero_grad: after-step, parallel: ddp}

config:  # The defaults are those of ultralytics/cfg/default.yaml.
  command: yolo train|mode=train
  whole_paths: true
  recognised_by: [[model=|data=], [imgsz, batch, task|mode|epochs|data]]
  settings:
    batch: {key: [batch=, batch], default: 16}
    gpu_list: {key: ["device= if yolo device= is [0-9[]*", "device if device is [0-9]*", device= unless device=, device unless device], default: 0}
    input_side: {key: [imgsz=, imgsz], default: 640}
    precision: {key: [amp=, amp], values: {"True": amp-fp16, "False": fp32}, default: amp-fp16}
    optimizer:  # With `auto` it may be AdamW, which takes the most.
      key: [optimizer=, optimizer]
      values: {SGD: sgd-momentum, Adam: adam, AdamW: adamw, auto: adamw, "*adam*": adam, RMSProp: adam}
  network:
    name: [model=, model]
    otherwise: plan has no description of Ultralytics' networks or their loss. To plan a module of your own under these keys, use --model FILE.py:CALLABLE
