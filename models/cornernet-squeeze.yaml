format: 1
name: cornernet-squeeze
about: CornerNet-Squeeze (princeton-vl/CornerNet-Lite)
include: parts/keypoints.yaml
parameters: {classes: 80}

blocks:
  output_stride():
    - return 8
  fire(x, c, stride=1):
    - squeezed = conv(x, c / 2, 1)
    - y = batch_norm(squeezed)
    - expanded = concat([conv(y, c / 2, 1, stride), conv(y, c / 2, 3, stride, groups=c / 2)])
    - z = batch_norm(expanded)
    - return relu(z + x if stride == 1 and x.channels == c else z, inplace=true)
  stem(x):
    - return x -> conv_bn_relu(128, 7, 2) -> residual(256, 2) -> residual(256, 2)
  level(x, depth=0):
    - c = [256, 384, 384, 512][depth]
    - upper = x -> fire(x.channels) -> fire(x.channels)
    - down = x -> fire(c, 2) -> fire(c)
    - inner = level(down, depth + 1) if depth < 3 else down -> fire(c) -> fire(c) -> fire(c) -> fire(c)
    - up = inner -> fire(c) -> fire(x.channels)
    - return upper + conv(up, x.channels, 4, 2, padding=1, bias=true, transposed=true)
  head(x, c):
    - return x -> conv(256, 1, bias=true) -> relu(inplace=true) -> conv(c, 1, bias=true)

training: {framework: pytorch-1.0, batch: 55, whole_batch_on_first: always}
sizes: {output_stride: 8}
testing: {batch: 1}
config: {expects: {name: CornerNet_Squeeze*}}
