format: 1
name: scnn
about: Spatial CNN for lane detection, in Torch7 (XingangPan/SCNN)
parameters: {lanes: 4}

inputs:
  image: tensor([batch, 3, height, width])
targets:
  labels: tensor([batch, height, width], "int64")
  present: tensor([batch, lanes])

blocks:
  convs(x, c, count, dilation=1):
    - for i in range(count):
        - x = x -> conv(c, 3, dilation=dilation) -> batch_norm -> relu(inplace=true)
    - return x
  sweep(slices, kernel):  # Each slice gets a message from the one before, through one shared kernel.
    - passed = [slices[0]]
    - for i in range(1, len(slices)):
        - passed += [slices[i] + relu(conv(passed[-1], 128, kernel, name="conv"), inplace=true)]
    - return reversed(passed)
  pass_messages(x, axis, kernel):
    - slices = [contiguous(part) for part in split(x, 1, axis)]
    - slices = sweep(slices, kernel)
    - slices = sweep(slices, kernel)
    - return concat(slices, axis)

network:
  - x = image -> convs(64, 2) -> max_pool(2) -> convs(128, 2) -> max_pool(2) -> convs(256, 3) -> max_pool(2)
  - x = x -> convs(512, 3) -> convs(512, 3, dilation=2) -> convs(1024, 1, dilation=4)
  - x = x -> conv(128, 1) -> batch_norm -> relu(inplace=true)
  - x = x -> pass_messages(2, [1, 9]) -> pass_messages(3, [9, 1])
  - x = x -> dropout(0.1, channels=true) -> conv(lanes + 1, 1, bias=true)
  - scores = upsample(x, 8)
  - return [scores, x -> softmax -> avg_pool(2) -> flatten -> linear(128) -> relu -> linear(lanes) -> sigmoid]

loss:
  - return cross_entropy(outputs[0], labels) + 0.1 * binary_cross_entropy(outputs[1], present)

training:
  framework: torch7
  batch: 12
  input: 288x800
  optimizer: sgd-momentum
  learning_rate: 0.01
  autotune: on
  shares_gradients: true
  parallel: dp
  loss_on_first: true
sizes: {fixed: true}  # In the loader, the slice counts and the first linear layer.
testing: {autotune: on}

config:  # experiments/train.sh
  prints_flags: true
  settings:
    batch: -batchSize
    gpu_count: -nGPU
    learning_rate: -LR
    schedule: -maxIter
    shares_gradients: -shareGradInput
    autotune: {key: -cudnn, values: {fastest: "on", default: "off", deterministic: "off"}}
