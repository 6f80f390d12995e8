# CenterNet (objects as points) on any backbone. A model's network gives a list of heads(…), one for each stack.
# Without `keep_res`, test images are warped to a square of `test_res`, or else to the data set's own size.
format: 1
include: heatmaps.yaml
trainer: objects-as-points
parameters: {dataset: coco, classes: 80, keep_res: true, test_res: 0}

inputs:
  image: tensor([batch, 3, height, width])
targets:
  truth: tensor([batch, classes, ceil_div(height, 4), ceil_div(width, 4)])
  positions: tensor([batch, 128], "int64")
  boxes: tensor([batch, 2, 128, 2])

blocks:
  heads(x, hidden):
    - return [x -> conv(hidden, 3, bias=true) -> relu(inplace=true) -> conv(c, 1, bias=true) if hidden > 0 else conv(x, c, 1, bias=true)
        for c in [classes, 2, 2]]
  deformable(x, c):
    - shifts = conv(x, 27, 3, bias=true)
    - first, second, third = split(shifts, 9, 1)
    - offsets = concat([first, second])
    - return deform_conv(x, offsets, sigmoid(third), c)
  padding():  # Test images are padded to a multiple of one more than this.
    - return 31
  test_side(side, scale):
    - return bit_or(int(side * scale), padding()) + 1 if keep_res else test_res if test_res > 0 else 384 if dataset == "pascal" else 512
  focal_loss(p):
    - positive = cast(truth == 1)
    - negative = cast(truth < 1)
    - weights = (1 - truth) ** 4
    - hit_loss = log(p) * (1 - p) ** 2 * positive
    - miss_loss = log(1 - p) * p ** 2 * weights * negative
    - return (sum(hit_loss) + sum(miss_loss)) / sum(positive)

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

sizes: {multiple: 32, output_stride: 4}
testing:
  height: test_side(image_height, scale)
  width: test_side(image_width, scale)
config:
  expects: {main.py|test.py $1: ctdet, main.py --down_ratio: 4}
when:
  dataset == "pascal":
    training: {input: 384x384}
    testing: {image: 500x500}  # No PASCAL VOC image has a longer side.
