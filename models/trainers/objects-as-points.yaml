format: 1
about: CenterNet (objects as points), with a script that runs main.py and test.py

training:
  framework: pytorch-0.4
  batch: 32
  optimizer: adam
  learning_rate: 0.000125
  autotune: on
  zero_grad: before-backward
  holds: until-next-step
  validation: as-test
  parallel: dp
  split: first-plus-even
  whole_batch_on_first: always
testing:
  image: 640x640  # No COCO image has a longer side.
  autotune: off

config:  # The defaults are those of src/lib/opts.py.
  command: main.py
  prints_flags: true
  recognised_by: [[main.py|test.py $1 is ctdet|exdet|ddd|multi_pose]]
  settings:
    batch: {key: --batch_size, default: 32}
    first_chunk: --master_batch_size
    gpu_list: {key: --gpus, default: 0}
    input_size: --input_res
    input_height: --input_h
    input_width: --input_w
    learning_rate: {key: --lr, default: 1.25e-4}
    autotune: {key: --not_cuda_benchmark, values: {"true": "off"}}
    test_scales: test.py --test_scales
    test_batch: {key: test.py --flip_test, values: {"true": 2}}
  parameters:
    dataset: {key: [--dataset, test.py --dataset], default: coco, hint: true}
    classes: {key: [--dataset, test.py --dataset], values: {coco: 80, pascal: 20}, hint: true}
    head_conv: [--head_conv, test.py --head_conv]
    keep_res: {key: test.py --keep_res, values: {"true": true}, default: false}
    test_res: test.py --input_res
    depth:
      key: [--arch, test.py --arch]
      values: {"res*_18": 18, "res*_34": 34, "res*_50": 50, "res*_101": 101, "res*_152": 152}
      read_only: true
  network:
    name: {key: [--arch, test.py --arch], default: dla_34}
  ignored: [main.py|test.py --test|--flip|--scale|--lr_step]
  unmodelled: [--keep_res, --dataset, --dense_wh, --cat_spec_wh, --mse_loss, test.py --input_h|--input_w]
