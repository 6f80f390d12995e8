#!/bin/sh
# Trains SCNN on four GPUs.
th main.lua -dataset lane -data "$CULANE" \
  -nGPU 4 \
  -batchSize 12 \
  -shareGradInput true \
  -LR 0.01 -maxIter 60000
