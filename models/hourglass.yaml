format: 1
name: hourglass
about: Stacked hourglass for pose estimation (princeton-vl/pytorch_stacked_hourglass)
parameters: {stacks: 8, channels: 256, joints: 16, increase: 0}

inputs:
  image: tensor([batch, height, width, 3])
targets:
  heatmaps: tensor([batch, joints, height / 4, width / 4])

blocks:
  residual(x, c):
    - if x.channels == c:
        - unused(conv(x, c, 1, bias=true))  # It owns this convolution even where it does not use it.
    - skip = x if x.channels == c else conv(x, c, 1, bias=true)
    - y = x -> batch_norm -> relu -> conv(c / 2, 1, bias=true)
    - y = y -> batch_norm -> relu -> conv(c / 2, 3, bias=true)
    - y = y -> batch_norm -> relu -> conv(c, 1, bias=true)
    - y += skip
    - return y
  level(x, depth):
    - upper = residual(x, x.channels)
    - pooled = max_pool(x, 2)
    - down = residual(pooled, x.channels + increase)
    - inner = level(down, depth - 1) if depth > 1 else residual(down, down.channels)
    - up = residual(inner, x.channels)
    - return upper + upsample(up, 2)

network:
  - x = image -> permute([0, 3, 1, 2]) -> conv(64, 7, stride=2, bias=true) -> batch_norm -> relu
  - x = x -> residual(128) -> max_pool(2) -> residual(128) -> residual(channels)
  - predictions = []
  - for i in range(stacks):
      - y = level(x, 4)
      - features = y -> residual(channels) -> conv(channels, 1, bias=true) -> batch_norm -> relu
      - prediction = conv(features, joints, 1, bias=true)
      - predictions += [prediction]
      - if i < stacks - 1:
          - x = x + conv(prediction, channels, 1, bias=true) + conv(features, channels, 1, bias=true)
  - return stack(predictions, 1)

loss:
  - errors = [((select(outputs, 1, i) - heatmaps) ** 2) -> mean(3) -> mean(2) -> mean(1) for i in range(stacks)]
  - return mean(stack(errors, 1))

training:
  framework: pytorch-1.5
  batch: 16
  input: 256x256
  optimizer: adam
  learning_rate: 0.001
  zero_grad: before-backward
  autotune: on
  validation: autograd
  parallel: dp
  whole_batch_on_first: always
  loss_on_first: true
sizes: {multiple: 64, square: true, output_stride: 4}
testing: {autograd: true, autotune: on}

config:  # task/pose.py
  settings:
    batch: train.batchsize
    input_size: train.input_res
    output_size: train.output_res
    learning_rate: [train.learning_rate, train.decay_lr]
    schedule: train.decay_iters
    stacks: inference.nstack
    channels: inference.inp_dim
    joints: inference.oup_dim
    increase: inference.increase
