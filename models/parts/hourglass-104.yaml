# The backbone of the keypoint detectors. Variables are kept as long as upstream keeps them, which sets the test peak.
format: 1
blocks:
  conv_bn_relu(x, c, kernel=3, stride=1):
    - y = conv(x, c, kernel, stride)
    - return y -> batch_norm -> relu(inplace=true)
  residual(x, c, stride=1):
    - first = conv(x, c, 3, stride)
    - middle = first -> batch_norm -> relu(inplace=true)
    - second = conv(middle, c, 3)
    - y = batch_norm(second)
    - skip = x if stride == 1 and x.channels == c else x -> conv(c, 1, stride) -> batch_norm
    - return relu(y + skip, inplace=true)
  stem(x):
    - return x -> conv_bn_relu(128, 7, 2) -> residual(256, 2)
  level(x, depth=0):
    - c = [256, 384, 384, 384, 512][depth]
    - upper = x -> residual(x.channels) -> residual(x.channels)
    - down = x -> residual(c, 2) -> residual(c)
    - inner = level(down, depth + 1) if depth < 4 else down -> residual(c) -> residual(c) -> residual(c) -> residual(c)
    - up = inner -> residual(c) -> residual(x.channels)
    - return upper + upsample(up, 2)
  between_stacks(x, features):
    - y = (x -> conv(256, 1) -> batch_norm) + (features -> conv(256, 1) -> batch_norm)
    - return y -> relu(inplace=true) -> residual(256)
  head(x, c):
    - return x -> conv(256, 3, bias=true) -> relu(inplace=true) -> conv(c, 1, bias=true)
  at_positions(x, positions):
    - rows = x -> permute([0, 2, 3, 1]) -> contiguous -> reshape([x.shape[0], -1, x.channels])
    - return gather(rows, positions -> unsqueeze(2) -> expand([-1, -1, x.channels]))
  probabilities(x):
    - return x -> sigmoid(inplace=true) -> clamp
  local_maxima(x):
    - highest = max_pool(x, 3, stride=1, padding=1)
    - keep = cast(highest == x)
    - return x * keep

training:
  framework: pytorch-0.4
  optimizer: adam
  autotune: on
  parallel: dp
  keeps_outputs: false
sizes: {multiple: 128, offsets: [-1, 0, -2, -3], output_stride: 4}
