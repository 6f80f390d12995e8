#!/bin/sh
# Trains ademxapp on four GPUs, then tests it on one.
python issegm/voc.py --gpus 0,1,2,3 --split train --batch-images 16 --crop-size 500 --base-lr 0.0016
python issegm/voc.py --gpus 0 --split val --phase val --test-scales=2048 --test-flipping
