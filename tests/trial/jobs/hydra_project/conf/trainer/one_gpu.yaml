_target_: lightning.Trainer
max_epochs: 90
check_val_every_n_epoch: 5
precision: 16-mixed
callbacks:
  - _target_: lightning.pytorch.callbacks.EarlyStopping
    monitor: validation_loss
