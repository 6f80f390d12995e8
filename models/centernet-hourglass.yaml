format: 1
name: centernet-hourglass
about: CenterNet (objects as points) with --arch hourglass (xingyizhou/CenterNet)
include: parts/hourglass-104.yaml
parameters: {classes: 80, stacks: 2, keep_res: true}

inputs:
  image: tensor([batch, 3, height, width])
targets:
  truth: tensor([batch, classes, ceil_div(height, 4), ceil_div(width, 4)])
  positions: tensor([batch, 128], "int64")
  boxes: tensor([batch, 2, 128, 2])

blocks:
  focal_loss(p):
    - positive = cast(truth == 1)
    - negative = cast(truth < 1)
    - weights = (1 - truth) ** 4
    - hit_loss = log(p) * (1 - p) ** 2 * positive
    - miss_loss = log(1 - p) * p ** 2 * weights * negative
    - return (sum(hit_loss) + sum(miss_loss)) / sum(positive)

network:
  - x = stem(image)
  - results = []
  - for i in range(stacks):
      - y = level(x)
      - features = conv_bn_relu(y, 256)
      - results += [[head(features, classes), head(features, 2), head(features, 2)]]
      - if i < stacks - 1:
          - x = between_stacks(x, features)
  - return results

test:
  - last = network(image)[-1]
  - return last[0] -> sigmoid(inplace=true) -> local_maxima -> flatten(2) -> top(100)

loss:
  - total = 0
  - for heat, sizes, shifts in outputs:
      - p = probabilities(heat)
      - total = total + focal_loss(p)
      - total = total + sum(abs(at_positions(sizes, positions) - select(boxes, 1, 0)))
      - total = total + sum(abs(at_positions(shifts, positions) - select(boxes, 1, 1)))
  - return [total, p, sizes, shifts]  # The last stack's outputs are gathered on the first GPU.

training:
  batch: 24
  input: 512x512
  learning_rate: 0.00025
  zero_grad: before-backward
  validation: as-test
  split: first-plus-even
  whole_batch_on_first: always
sizes: {offsets: [0, -1, -2, -3]}
testing:
  image: 640x640
  autotune: off
  height: bit_or(int(image_height * scale), 127) + 1 if keep_res else 512
  width: bit_or(int(image_width * scale), 127) + 1 if keep_res else 512

config:  # experiments/*.sh
  prints_flags: true
  settings:
    batch: main.py --batch_size
    first_chunk: main.py --master_batch_size
    gpu_list: main.py --gpus
    input_size: main.py --input_res
    input_height: main.py --input_h
    input_width: main.py --input_w
    learning_rate: main.py --lr
    autotune: {key: main.py --not_cuda_benchmark, values: {"true": "off"}}
    test_scales: test.py --test_scales
    test_batch: {key: test.py --flip_test, values: {"true": 2}}
