format: 1
about: ademxapp, with a script that runs issegm/voc.py

training:
  framework: mxnet-0.10
  optimizer: sgd-momentum
  autotune: on
  validation: none
  frees_at_last_use: true
  workspace_limit: 1650MiB
  parallel: dp
testing:
  unit: pixels  # The longer side.
  one_scale: true
  image: 1024x2048
  scales: [2048]
  autotune: on
  workspace_limit: 8000MiB
  height: round_up(int(scale * image_height / max(image_height, image_width) + 0.5), 8)
  width: round_up(int(scale * image_width / max(image_height, image_width) + 0.5), 8)

config:  # The command that has --batch-images is the one that trains.
  prints_flags: true
  recognised_by: [[voc.py --batch-images|--test-scales]]
  settings:
    batch: --batch-images
    gpu_list: {key: --batch-images --gpus, default: 0}
    input_size: --batch-images --crop-size
    learning_rate: --base-lr
    test_scales: --test-scales
  parameters:
    classes: {key: --batch-images --model, values: {"*_cls19*": 19, "*_cls21*": 21, "*_cls150*": 150}, hint: true}
  ignored: [--origin-size, --scale-rate-range]
