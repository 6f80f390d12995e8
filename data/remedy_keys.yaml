# What each trainer calls the remedies of a trial. A trainer is known by the functions that led to the network, each with
# its module. For each remedy, the first trainer here that has a line for it wins. {batch} and {passes} are filled in.

- functions: monai.inferers.utils.sliding_window_inference
  lines:
    validation-batch: "sliding_window_inference(..., sw_batch_size={batch})"
    output-on-host: "sliding_window_inference(..., sw_device='cuda', device='cpu')"

- functions: transformers.trainer.*
  lines:
    results-on-host: "TrainingArguments(..., eval_accumulation_steps=1)"
    validation-batch: "TrainingArguments(..., per_device_eval_batch_size={batch})"
    mixed-precision: "TrainingArguments(..., fp16=True)"
    checkpointing: "TrainingArguments(..., gradient_checkpointing=True)  # if the model supports it"
    accumulation: "TrainingArguments(..., per_device_train_batch_size={batch}, gradient_accumulation_steps={passes})"

- functions: accelerate.accelerator.backward
  lines:
    mixed-precision: "Accelerator(mixed_precision='fp16')"
    accumulation: "Accelerator(gradient_accumulation_steps={passes})  # with each step in accelerator.accumulate(model)"

- functions: [lightning.pytorch.*, pytorch_lightning.*]
  lines:
    mixed-precision: "Trainer(precision='16-mixed')"
    accumulation: "Trainer(accumulate_grad_batches={passes})"

- functions: mmengine.runner.*
  lines:
    validation-batch: "val_dataloader = dict(batch_size={batch})"
    mixed-precision: "optim_wrapper = dict(type='AmpOptimWrapper')"
    checkpointing: "model = dict(backbone=dict(with_cp=True))"
    accumulation: "optim_wrapper = dict(accumulative_counts={passes})"

- functions: detectron2.engine.*
  lines:
    mixed-precision: "SOLVER.AMP.ENABLED True"

- functions: ultralytics.engine.*
  lines:
    mixed-precision: "amp=True"
    accumulation: "batch={batch}  # it accumulates up to nbs by itself"
