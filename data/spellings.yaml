# How configs of any trainer spell what decides memory. A key of one of these kinds that was not used is a doubt.
#
# `names` are patterns for the last part of a key, in lower case and with '_' for '-'. There is no doubt when the
# value is one of its `neutral` ones or what is planned anyway, or when its run `option` was given as a flag. With `numbers`, a word is something
# else, such as a path. With `sections`, a whole map of that name turns it on.
# `numbered` has the words for the option's values in a file whose own value starts with a number.
kinds:
  batch:
    decides: a batch size
    numbers: true
    names: ["*batch_size*", "*batchsize*", batch, "*_batch", "batch_per_*", "*_batch_per_*", batch_images, bs, "*_bs", "bs_*",
            b, vb, bsz, "*_bsz", samples_per_gpu, imgs_per_gpu, images_per_gpu, chunk_sizes]
  size:
    decides: the size of the input
    numbers: true
    names: ["*input_size*", "*img_size*", "*image_size*", "*im_size*", "*crop_size*", imgsz, imsize, imagesize, cropsize, inputsize,
            img, "*input_shape", "*image_shape", "*img_shape", "*resolution", input_res, img_scale, crop, size, "*_size_train",
            "*_size_test", train_size, test_size, load_size, fine_size, base_size, patch_size, roi_size, resize, "resize_*", min_size,
            max_size, height, width, "input_[hw]", "train_[hw]", "test_[hw]", "img_[hw]", "crop_[hw]", "*_height", "*_width",
            "*num_frames", clip_len, "*seq_len*", "*seq_length"]
  scales:
    decides: the test scales
    numbers: true
    neutral: ["1"]
    names: [scales, "*_scales", scale_list, img_ratios, scale_search]
  multi_scale:
    decides: the size of the input
    names: [multi_scale, multiscale, "*_multi_scale"]
  model:
    decides: the network
    names: [model, "*model_name", model_type, "model_name_*", model_size, model_kwargs, arch, "*architecture", a, net, network,
            "*backbone", backbone_name, encoder, encoder_name, decoder, "*decode_head", "*teacher*", kd_model_name, depth,
            num_layers, output_stride, out_stride]
  precision:
    decides: the precision
    option: precision
    sections: true
    neutral: ["32", 32-true, fp32, float32, torch.float32, o0]
    numbered: {fp32: "32", amp-fp16: 16-mixed, amp-bf16: bf16-mixed, fp16: 16-true, bf16: bf16-true}  # As Lightning has them.
    names: [precision, "*_precision", amp, "amp_*", "*_amp", "*fp16*", "*bf16*", half, use_half, "*autocast*", dtype, "*_dtype",
            opt_level, apex]
  layout:
    decides: the memory format
    option: layout
    names: ["*channels_last", memory_format]
  autotune:
    decides: cuDNN's autotuning
    option: autotune
    names: [benchmark, "*cudnn_benchmark", "*cuda_benchmark"]
  deterministic:
    decides: which algorithms may run
    option: deterministic
    names: ["*deterministic", full_determinism]
  optimizer:
    decides: the optimizer
    option: optimizer
    training: true
    names: [optimizer, optim, opt, optimizer_name, optimizer_type, opt_algo, amsgrad]
  ema:
    decides: an averaged copy of the weights
    option: ema
    training: true
    sections: true
    names: [ema, "ema_*", "*_ema", swa, "use_swa"]
  accumulation:
    decides: gradient accumulation
    option: accumulate
    training: true
    neutral: ["1"]
    names: ["*accum*", update_freq, iter_size]
  checkpointing:
    decides: activation checkpointing
    option: checkpoint
    training: true
    names: ["*checkpointing", with_cp, use_checkpoint, "grad_checkpoint*", "grad_ckpt", "checkpoint_activations", "*recompute*"]
  optimizer_step:
    decides: the optimizer's temporaries
    option: optimizer_step
    training: true
    names: [fused, fused_optimizer, fused_adam, fused_adamw]
  allocator:
    decides: PyTorch's allocator
    option: allocator
    names: [pytorch_cuda_alloc_conf, pytorch_alloc_conf]
  processes:
    decides: how many GPUs or processes share the batch
    training: true
    names: [gpus, "*_gpus", gpu_ids, gpu_list, train_gpu, "n*gpu", "ngpus*", devices, "*_devices", device_ids, "nproc*", world_size,
            num_processes, strategy, distributed, "*_distributed", ddp, "fsdp*", deepspeed]
  compilation:
    decides: compiled kernels
    names: [compile, "*_compile", torchcompile, compile_model]
  includes:
    decides: further settings in another file or on the command line
    names: [defaults, include, includes, extends, inherit, inherit_from, base_config, _base_, cfg, config, config_file, cfg_options]

# Any kind is off with one of these.
neutral: ["false", "0", "no", "off", none, "null", "", "-1"]
# Under such a last part, the part before it says what the key is about.
attributes: [enabled, enable, type, name, class_path, _target_]

# With one number under such a key, a script that no launcher starts takes that GPU. Under `gpu_counts`, 1 says one GPU.
gpu_numbers: [device, gpu, gpu_id, gpuid, gpu_idx, gpu_index, device_id, cuda_device, gpu_ids, gpu_list, device_ids, cuda_visible_devices]
gpu_counts: [gpus, num_gpus, "n*gpu", "ngpus*", devices, num_devices]

# An input size is the width of a layer, and not that of an image, in such a section or beside such a key.
layer_sections: ["*lstm*", "*gru", "*rnn*", "*mlp*", linear, dense, "fc*", "embedding*"]
layer_keys: ["hidden_size*", "hidden_dim*", hidden_units, num_hidden, n_hidden, bidirectional]

learning_rates: [lr, "*_lr", lr0, "*learning_rate"]

# Words of a key, or of a script's name, which say when it counts.
training: [train, training, trainer]
validation: [val, valid, validation, validate, eval, evaluate, evaluation, vb, sample]
testing: [test, testing, tta, infer, inference, predict, demo]

batch:
  # A file's only candidate is taken for the batch of training if it has such a name. Underscores do not count.
  certain: [batchsize, batch, trainbatchsize, trainbatch, perdevicetrainbatchsize, pergputrainbatchsize, batchsizepergpu, batchpergpu,
            samplespergpu, imgspergpu, imagespergpu, totalbatchsize]
  of_each_gpu: ["*per_gpu*", "*per_device*", "*micro_batch*"]
  of_all_gpus: ["total_*", "global_*", ims_per_batch]
  # Lightning gives each device the batch of the loader. These keys are its Trainer's.
  lightning_signs: [trainer.devices, trainer.accelerator, trainer.num_nodes, trainer.strategy]
  lightning_devices: [trainer.devices, trainer.gpus]
  lightning_machines: [trainer.num_nodes]
  # A line of the script that a launcher starts, which shares the batch out among the processes.
  division: '^[^#]*batch_?size["'']?]?\)? *//?=? *[][a-z_.("'']*(world_?size|n_?gpus?|num_(gpus|processes|replicas|tasks|devices))'

# Programs that start a script once for each GPU, with their flags for the processes and the machines. `usual` is how many
# they start unless told. A scheduler also has flags for the GPUs that it grants.
launchers:
  - names: [torchrun, torch.distributed.launch, torch.distributed.run]
    on_each_machine: [--nproc_per_node, --nproc-per-node, --nproc]
    machines: [--nnodes, --nnode]
    usual: 1
  - {names: [fabric, lightning], on_each_machine: [--devices], machines: [--num_nodes, --num-nodes], usual: 1}
  - {names: [accelerate, accelerate.commands.launch], in_all: [--num_processes, --num-processes], machines: [--num_machines, --num-machines]}
  - {names: [deepspeed], on_each_machine: [--num_gpus, --num_accelerators], machines: [--num_nodes]}
  - {names: [colossalai], on_each_machine: [--nproc_per_node], machines: [--num_nodes]}
  - {names: [mpirun, mpiexec], on_each_machine: [-npernode, --npernode, -N, -ppn], in_all: [-np, --np, -n]}
  - {names: [horovodrun, torchpack], in_all: [-np, --num-proc]}
  - names: [srun, sbatch]
    on_each_machine: [--ntasks-per-node, --tasks-per-node]
    in_all: [--ntasks, -n]
    machines: [--nodes, -N]
    gpus_on_each_machine: [--gres, --gpus-per-node]
    gpus_in_all: [--gpus, -G]

shell:
  shells: [bash, sh, /bin/bash, /bin/sh, sbatch]
  # These and the launchers run the first script among their arguments. A variable in a command's place is taken for one.
  interpreters: ["python*", ipython, th, luajit, bash, sh, uv, "$*"]
  wrappers: [nohup, time, exec, env, sudo, nice, setsid]
  # Their flags and arguments are never a trainer's.
  utilities: [echo, printf, cp, mv, rm, ln, ls, mkdir, cat, tee, grep, sed, awk, tar, git, rsync, scp, wget, curl, pip, pip3, find,
              chmod, touch, sleep, date, cut, sort, head, tail, wc, du, top, unzip, zip, kill, pkill, trap, ulimit, shopt, wait, which,
              module, ml, nvidia-smi, scontrol, hostname, pwd, alias]
  # What `source` or `eval` is given to set up an environment. It is taken to leave the script's own variables alone.
  environment_setups: [activate, deactivate, "*/activate", "*/conda.sh", "*/mamba.sh", "*.bashrc", "*.bash_profile", "*/.profile",
                       "/etc/profile*", "*conda shell.*", "*mamba shell*"]
  # The shell or a scheduler sets these, so ${NAME:-default} need not give the default.
  outside_variables: ["SLURM_*", "PBS_*", "OMPI_*", "BASH*", RANDOM, SRANDOM, SECONDS, LINENO, PPID, UID, EUID, OPTIND, PWD, OLDPWD,
                      SHLVL, HOSTNAME, PIPESTATUS, FUNCNAME, "_"]
  # An unknown variable of such a name is taken for further flags, and not for the value of the flag before it.
  flag_variables: ["*args", "*opts", "*flags", "*options", "*params", "*extra*", "*overrides"]
  # They name the config that the script reads,
  config_flags: [--cfg, --config, --config-file, --config_file, --cfg_file, --cfg-file, -c, cfg]
  # and these are followed by values that override it.
  override_flags: [--cfg-options, --cfg_options, --options, --opts, --set, --override, --overrides]
