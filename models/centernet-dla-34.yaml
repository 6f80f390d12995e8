format: 1
name: centernet-dla-34
about: CenterNet (objects as points) with --arch dla_34, its default (xingyizhou/CenterNet)
include: parts/objects-as-points.yaml
parameters: {head_conv: -1}  # With -1, the usual 256.

blocks:
  basic(x, c, stride, skip):
    - y = conv_bn_relu(x, c, 3, stride)
    - y = conv(y, c, 3)
    - y = batch_norm(y)
    - y += skip
    - return relu(y, inplace=true)
  tree(x, levels, c, stride, children, is_level_root=false):
    - bottom = max_pool(x, stride) if stride > 1 else x
    # A tree of two levels computes this too, and then drops it.
    - skip = bottom if x.channels == c else bottom -> conv(c, 1) -> batch_norm
    - children = children + [bottom] if is_level_root else children
    - if levels > 1:
        - first = tree(x, levels - 1, c, stride, [])
        - return tree(first, levels - 1, c, 1, children + [first])
    - first = basic(x, c, stride, skip)
    - second = basic(first, c, 1, first)
    - return concat([second, first] + children) -> conv_bn_relu(c, 1)
  base(x):
    - x = x -> conv_bn_relu(16, 7)
    - levels = [conv_bn_relu(x, 16)]
    - x = levels[0]
    - levels += [conv_bn_relu(x, 32, 3, 2)]
    - for i in range(4):
        - levels += [tree(levels[-1], [1, 2, 2, 1][i], 64 * 2 ** i, 2, [], i > 0)]
    - unused(conv(levels[-1], 1000, 1, bias=true))  # Loading ImageNet's weights adds their classifier.
    - return levels
  deformable_module(x, c):
    - return x -> deformable(c) -> batch_norm -> relu(inplace=true)
  merge_up(x, finer):
    - f = finer.height / x.height
    - up = x -> deformable_module(finer.channels) -> conv(finer.channels, 2 * f, f, padding=f / 2, groups=finer.channels, transposed=true)
    - return deformable_module(up + finer, finer.channels)
  aggregate(maps):  # Brings each map to the size of the first.
    - merged = [maps[0]]
    - for i in range(1, len(maps)):
        - merged += [merge_up(maps[i], merged[-1])]
    - return [merged[i] for i in range(1, len(merged))]

network:
  - levels = base(image)
  - maps = [levels[5]]
  - tops = maps
  - for i in [4, 3, 2]:
      - maps = aggregate([levels[i]] + maps)
      - tops = [maps[-1]] + tops
  - drop levels, maps
  - maps = aggregate([copy(tops[i]) for i in range(3)])
  - return [heads(maps[-1], 256 if head_conv < 0 else head_conv)]

config: {expects: {name: dla_34}}
