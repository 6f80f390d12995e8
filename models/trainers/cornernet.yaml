format: 1
about: CornerNet, CornerNet-Lite and CenterNet (keypoint triplets), with config/MODEL.json

training:
  framework: pytorch-0.4
  optimizer: adam
  learning_rate: 0.00025
  autotune: on
  holds: loss-only
  parallel: dp
  split: free
  checkpointing: {model: nnet.model.module}  # In train.py, once nnet has been made.
testing:
  image: 640x640  # No COCO image has a longer side.
  batch: 2  # The image and its mirror.
  height: bit_or(int(image_height * scale), 127)
  width: bit_or(int(image_width * scale), 127)

config:
  name_selects_model: true
  complete_with: system.batch_size
  recognised_by: [[system.batch_size, system.chunk_sizes, db.input_size]]
  settings:
    batch: system.batch_size
    chunks: system.chunk_sizes
    learning_rate: system.learning_rate
    schedule: [system.max_iter, system.stepsize]
    optimizer: {key: system.opt_algo, values: {sgd: sgd-momentum, adam: adam}}
    input_size: db.input_size
    output_size: db.output_sizes
    test_scales: db.test_scales
    test_batch: {key: db.test_flipped, values: {"true": 2, "false": 1}, default: 2}
  parameters:
    classes: db.categories
  network:
    file_names: [CornerNet, CornerNet-*, CornerNet_Squeeze*, CornerNet_Saccade*, CenterNet-104*, CenterNet-52*, ExtremeNet*, LSTR*]
    keys: [db.att_sizes, system.attn_dim]  # Only CornerNet-Saccade and LSTR have these.
  ignored: [db.rand_scales, db.init_sizes]
