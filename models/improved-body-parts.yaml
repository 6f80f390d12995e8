format: 1
name: improved-body-parts
about: >
  SimplePose (hellojialee/Improved-Body-Parts). With bn it is train_distributed.py, in float32 unless you add
  --precision amp-fp16 for Apex; without, train.py
parameters: {bn: true, stacks: 4, increase: 128, maps: 50}

inputs:
  image: tensor([batch, height, width, 3])
targets:
  mask: tensor([batch, 1, height / 4, width / 4])
  heatmaps: tensor([batch, maps, height / 4, width / 4])

blocks:
  leaky(x):
    - return leaky_relu(x, inplace=true)
  convolve(x, c, kernel):
    - return x -> conv(c, kernel) -> batch_norm if bn else conv(x, c, kernel, bias=true)
  residual(x, c):
    - y = x -> conv(c / 2, 1) -> batch_norm -> leaky -> conv(c / 2, 3) -> batch_norm -> leaky -> conv(c, 1) -> batch_norm
    - y += x if x.channels == c else x -> conv(c, 1) -> batch_norm
    - return leaky(y)
  stem(x):
    - x = x -> conv(64, 7, stride=2) -> batch_norm -> leaky -> residual(128) -> max_pool(2) -> residual(128)
    - y = x
    - for d in [3, 3, 4, 4, 5, 5]:
        - y = y -> conv(128, 3, dilation=d) -> batch_norm -> leaky
    - return concat([x, y])
  level(x, depth):  # Gives its own output, then those of the levels inside it.
    - upper = residual(x, x.channels)
    - down = x -> max_pool(2) -> residual(x.channels + increase)
    - inner = level(down, depth - 1) if depth > 1 else [residual(down, down.channels)]
    - up = residual(inner[0], x.channels)
    - wide = upsample(up, 2)
    - y = wide -> convolve(x.channels, 3) -> leaky
    - return [upper + y] + inner
  squeeze_excite(x):
    - gate = x -> adaptive_avg_pool(1) -> flatten -> linear(16) -> leaky -> linear(x.channels) -> sigmoid
    - return x * reshape(gate, [-1, x.channels, 1, 1])
  refine(x):
    - return x -> convolve(256, 3) -> leaky -> convolve(256, 3) -> leaky -> squeeze_excite

  focal_l2_loss(prediction):
    - size = [prediction.height, prediction.width]
    - truth = adaptive_avg_pool(heatmaps, size)
    - weights = mask -> upsample(size=size) -> expand(truth.shape) -> copy
    - agreement = where(truth >= 0.01, prediction - 0, 1 - prediction - 0)
    - factor = abs(1 - agreement)
    - errors = (prediction - truth) ** 2 * factor * weights
    - return sum(errors)

network:
  - x = image -> permute([0, 3, 1, 2]) -> stem
  - predictions = []
  - for i in range(stacks):
      - scales = level(x, 4)
      - if i == 0:
          - carries = [tensor(like=scale) for scale in scales]
      - else:
          - scales = [scales[j] + carries[j] for j in range(5)]
      - features = [refine(scale) for scale in scales]
      - here = [conv(feature, maps, 1, bias=true) for feature in features]
      - predictions += [here]
      - if i < stacks - 1:
          # The first carry is computed twice with the same weights: for the next input, and with the others.
          - from_maps = ["carry_" + i + "_" + j + "_maps" for j in range(5)]
          - from_features = ["carry_" + i + "_" + j + "_features" for j in range(5)]
          - x = x + convolve(here[0], 256, 1, name=from_maps[0]) + convolve(features[0], 256, 1, name=from_features[0])
          - carries = [convolve(here[j], scales[j].channels, 1, name=from_maps[j])
              + convolve(features[j], scales[j].channels, 1, name=from_features[j]) for j in range(5)]
  - return predictions

loss:
  - by_scale = [stack([prediction[j] for prediction in outputs]) for j in range(5)]
  - total = 0
  - for prediction in by_scale:
      - total = total + focal_l2_loss(prediction)
  - return total

training:
  framework: pytorch-1.1
  batch: 4
  input: 512x512
  optimizer: sgd-momentum
  weight_decay: true
  learning_rate: 0.000025
  autotune: on
sizes: {multiple: 64, output_stride: 4}
testing:  # The height becomes scale x 640, within 2600 x 3800, and each side is padded.
  image: 480x640
  batch: 2
  autotune: on
  height: round_up(int(min(scale * 640, min(2600, 3800 * image_height / image_width))), 64)
  width: round_up(int(min(scale * 640, min(2600, 3800 * image_height / image_width)) * image_width / image_height), 64)

config:  # config/config.py for training, utils/config for testing
  list_needs_comma: true  # ConfigObj reads a lone value character by character.
  settings:
    learning_rate: TrainingOpt.learning_rate
    stacks: TrainingOpt.nstack
    increase: TrainingOpt.increase
    input_height: CanonicalConfig.height
    input_width: CanonicalConfig.width
    test_scales: param.scale_search

when:
  bn:
    training: {parallel: ddp, distributed_alone: true, sync_norm: true, keeps_outputs: false}
    config:
      rate_is_per_gpu: true
      settings: {batch_per_gpu: TrainingOpt.batch_size}
  not bn:
    training: {parallel: dp, whole_batch_on_first: always, loss_on_first: true}
    config:
      settings: {batch: TrainingOpt.batch_size}
