defaults:
  - data: pictures
  - trainer: one_gpu
  - _self_

seed: 1
