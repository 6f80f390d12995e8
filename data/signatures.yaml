# What `plan explain` knows. Phrases match in any letter case and across line breaks.
#
# A signature applies where the log has one of `any`, or one of `words` whole and in that letter case. With `after`,
# one of those must be in the traceback that leads there, and with `with`, one of those anywhere. The first signature
# that applies takes the line, and the lines of the next `length` characters. A `last_resort` one applies only when no
# failure has been found. A `catchable` one is no failure if it has no exception's name before it, and one of
# `signs_of_life` after it. The first failure gives the next command.
#
# In `next`, DESCRIBED is the model and any config, and CONFIGURED insists on the config. JOB is DESCRIBED, or without
# either, `try` with the logged command. GPU is the logged card, and SHARE is what other programs leave of it. LIMIT and
# EXPANDABLE are the allocator's flags.
signatures:
  - name: cudnn-plan-warning
    any: [Plan failed with a cudnnException, Plan failed with a CuDNNError, Plan failed with an OutOfMemoryError]
    length: 125
    harmless: true
    code: not-memory
    title: A harmless warning of PyTorch 2.3.0
    memory: "No"
    smaller_batch: "No"
    cause: >
      One of cuDNN's engines failed on a layer, and PyTorch went on with the next. Only 2.3.0 prints this
      (pytorch/pytorch#121834). Ignore it, or install 2.3.1 or later.

  - name: cpu-fall-back
    any: [to CPU due to CUDA OOM]
    harmless: true
    code: out-of-memory
    title: One operation did not fit on the GPU, and was moved to the CPU
    memory: "Yes"
    smaller_batch: Perhaps
    cause: >
      Detectron2 and MMDetection do this and go on, so it only costs time and the host's RAM. The operation usually
      grows with the number of boxes or masks in one image.

  - name: cpu-fall-back
    any: [Prediction on device was unsuccessful, Moving results arrays to CPU, Falling back to perform_everything_on_gpu=False]
    harmless: true
    code: out-of-memory
    title: A prediction did not fit on the GPU, and was moved to the CPU
    memory: "Yes"
    smaller_batch: "No"
    cause: >
      nnU-Net does this and goes on, so it is not what ended the run. The scores of the whole volume are then in the
      host's RAM, which takes time and makes that the likelier to run out.

  - name: indivisible-batch
    any: [divisible by the number of gpus, divisible by the number of workers, divisible by number of gpus, divisible by num_gpus,
          divisible by the number of devices, divisible by the number of processes, divisible by world_size, divisible by world size,
          divisible by the world size, multiple of WORLD_SIZE, multiple of GPU count, multiple of CUDA device count,
          round multiple of the number of processes, train_batch_size is not equal to micro_batch_per_gpu]
    with: [batch]
    code: chunk-split
    title: The batch does not divide over the GPUs
    memory: "No"
    smaller_batch: Only one that divides
    cause: >
      Every process takes the same number of images, so the total has to be a multiple of the number of GPUs. Change
      the total, or start the job on a number of GPUs that divides it.

  - name: chunk-sum
    any: [given chunk sizes don't sum up, chunk sizes do not sum, split_with_sizes expects split_sizes to sum]
    code: chunk-sum
    title: The chunk sizes do not add up to the batch
    memory: "No"
    smaller_batch: "No"
    cause: batch_size was changed and chunk_sizes was not, or the reverse. The chunks must sum to the batch.
    next: plan CONFIGURED GPU

  - name: missing-gpu
    any: [invalid device ordinal, invalid device id, device index must be -1 or non-negative,
          device index must not be negative, expected devices and chunk_sizes to be of same length]
    code: chunk-count
    title: The config asks for more GPUs than are visible
    memory: "No"
    smaller_batch: "No"
    cause: >
      chunk_sizes, or the list of GPUs, has more entries than the machine has GPUs. Give one chunk for each GPU, and
      then a batch that fits: putting the whole old batch on one card usually runs out of memory next.
    next: plan CONFIGURED GPU

  - name: batch-norm-at-test
    any: [expected more than 1 value per channel]
    after: [in inference, in simple_test, in forward_test, in aug_test, "in test ", in test_step, in val_step,
            in validat, in evaluate, "in eval ", in predict, "in infer ", in summary, in export]
    code: chunk-too-small
    title: The network is being tested in training mode
    memory: "No"
    smaller_batch: "No"
    cause: >
      Call model.eval() first. In training mode batch norm wants more than one value per channel, which a single
      image does not give where the map is 1x1. A larger batch would only hide this, and give wrong predictions.

  - name: batch-norm-single
    any: [expected more than 1 value per channel]
    code: chunk-too-small
    title: Batch norm got one value per channel
    memory: "No"
    smaller_batch: "No"
    cause: >
      One GPU had a single image where the map is 1x1, as after global pooling. If this is a test, call model.eval()
      first. In training, give each GPU at least 2 images, and drop the last partial batch. If 2 do not fit, something
      other than the batch has to give.
    next: plan JOB GPU --advise

  - name: chunk-of-one
    any: [dimension out of range]
    with: [_ae_loss, tag_mean]
    code: chunk-too-small
    title: A GPU got a chunk of one image
    memory: "No"
    smaller_batch: "No"
    cause: The tag loss squeezes away the batch axis of a single image. Every chunk must be at least 2.
    next: plan CONFIGURED GPU

  - name: torch7-search
    any: [cudnnFindConvolutionForwardAlgorithm failed, cudnnFindConvolutionBackwardDataAlgorithm failed,
          cudnnFindConvolutionBackwardFilterAlgorithm failed]
    code: out-of-memory
    title: The GPU ran out of memory in cuDNN's algorithm search
    memory: "Yes"
    smaller_batch: "Yes"
    cause: >
      Status 2 is a failed allocation. The convolution named is only where the card filled up: Torch7 keeps every
      module's output. Use a smaller -batchSize; it is the total, so a batch meant for four GPUs is too much for one.
    next: plan JOB GPU

  - name: max-pool-bug
    any: [max_pool2d_with_indices]
    with: [failed with error code, invalid configuration argument, too many resources requested]
    code: not-memory
    title: A bug in PyTorch's channels-last max-pool kernel
    memory: "No"
    smaller_batch: "No"
    cause: >
      A permuted input makes the activations channels-last, and PyTorch 1.3 and 1.4 then ask for too much shared memory
      in the pooling kernel (pytorch/pytorch#34083). Use another PyTorch version, or call .contiguous() on the input
      after the permute.
    next: plan JOB GPU

  - name: mxnet-search
    any: [CUDNN_STATUS_INTERNAL_ERROR]
    with: [mxnet, cudnn_convolution-inl.h, cudnn_deconvolution-inl.h, e == CUDNN_STATUS_SUCCESS]
    code: autotune
    title: cuDNN's algorithm search failed in MXNet
    memory: Probably not the tensors
    smaller_batch: Perhaps
    cause: >
      With autotune on, MXNet tries every algorithm in buffers of its own, whatever the workspace limit. A trial that is
      too large is the likely cause, though not a proven one. Set MXNET_CUDNN_AUTOTUNE_DEFAULT=0 before shrinking the image.
    next: plan DESCRIBED GPU --mode infer --solve scale --autotune off

  # The host's memory. These come before the GPU's, since several of them say "out of memory" too.
  - name: pinned-memory
    any: ["CUDA error: out of memory", "cuda runtime error (2)", cudaErrorMemoryAllocation, CUDA_ERROR_OUT_OF_MEMORY,
          "CUDA driver error: out of memory", "'out of memory'"]
    after: [.pin_memory(, pin memory thread, in pin_memory, in _pin_memory_loop, cudaHostAlloc, cudaHostRegister,
            cudaMallocHost, "pin_memory=True) RuntimeError", "pin_memory=True) torch.AcceleratorError"]
    code: not-memory
    title: The host ran out of pinned memory, not the GPU
    memory: Not the GPU's
    smaller_batch: Only by making the pinned batches smaller
    cause: &pinned >
      The failed request was for pinned host memory, of which WSL and Windows allow little (microsoft/WSL#8447). Give
      the DataLoader pin_memory=False, or fewer workers. If it fails at the very first batch, also look at whether
      another program has filled GPU 0, where pinning needs a context.
    next: free -h

  - name: pinned-memory
    any: [THCCachingHostAllocator, Failed to CUDA host alloc,
          cudaHostAlloc failed, cudaMallocHost failed, failed to allocate pinned, HOST_ALLOCATION_FAILED]
    code: not-memory
    title: The host ran out of memory, not the GPU
    memory: Not the GPU's
    smaller_batch: Only by making the pinned batches smaller
    cause: *pinned
    next: free -h

  - name: shared-memory
    any: [unable to allocate shared memory, insufficient shared memory, "killed by signal: Bus error",
          unable to write to file </torch_, unable to open shared memory object, unable to mmap,
          Error while creating shared memory segment]
    code: not-memory
    title: The host's shared memory is full, not the GPU
    memory: Not the GPU's
    smaller_batch: Only by making the queued batches smaller
    cause: >
      Data-loading workers hand over their batches through /dev/shm, which has 64 MiB in a container unless told
      otherwise. Start it with --shm-size=8g or --ipc=host, or use fewer workers.
    next: df -h /dev/shm

  - name: slurm-memory
    any: [oom-kill event, oom_kill event, Exceeded job memory limit, Exceeded step memory limit,
          killed by the cgroup out-of-memory handler, "State: OUT_OF_MEMORY"]
    code: not-memory
    title: Slurm ended the job for taking too much of the host's RAM
    memory: Not the GPU's
    smaller_batch: Hardly
    cause: >
      The job went past the RAM that it asked for. Ask for more with --mem, or use fewer data-loading workers, each of
      which holds a copy of the data set's index and a few batches.
    next: sacct --format=JobID,State,ReqMem,MaxRSS

  - name: host-memory
    any: [DefaultCPUAllocator, "Out of memory: Killed process", "Out of memory: Kill process", "oom-kill:",
          invoked oom-killer, "Reason: OOMKilled", "OOMKilled\": true", node running low on memory, _ArrayMemoryError,
          "std::bad_alloc", "[Errno 12] Cannot allocate memory", paging file is too small, "(-4:Insufficient memory)"]
    code: not-memory
    title: The host ran out of RAM, not the GPU
    memory: Not the GPU's
    smaller_batch: Hardly
    cause: &ram >
      Use fewer data-loading workers, cache less of the data, and do not keep every prediction of a validation. In a
      container or a job, raise its memory limit.
    next: free -h

  # The GPU's memory.
  - name: nccl-memory
    any: ["Cuda failure 2 'out of memory'", "Cuda failure 'out of memory'", Failed to CUDA calloc]
    code: out-of-memory
    title: NCCL found no GPU memory for its buffers
    memory: Usually
    smaller_batch: Usually
    cause: >
      This is usually a failed GPU allocation. NCCL allocates outside PyTorch's cache, at the first use of each kind
      of message, and by then the cache or another process had the card (pytorch/pytorch#152302). Call
      torch.cuda.empty_cache() before that collective, or leave more room. If it fails at the start, see that each
      process calls torch.cuda.set_device, so that they do not all use GPU 0.
    next: plan JOB GPU --advise

  - name: absurd-request
    any: [Tried to allocate more than 1EB]
    code: not-memory
    title: A tensor's size is nonsense
    memory: "No"
    smaller_batch: "No"
    cause: >
      The request was for over an exabyte, so its size was negative, overflowed or came from damaged data. After a
      collective, it usually means that the processes called different ones.

  - name: gpu-memory
    any: [CUDA out of memory, HIP out of memory, torch.OutOfMemoryError, torch.cuda.OutOfMemoryError,
          would exceed allowed memory]
    has_arithmetic: true
    catchable: true
    code: out-of-memory
    title: The GPU ran out of memory
    memory: "Yes"
    smaller_batch: Usually
    cause: >
      The request that failed is only the last straw. The message lacks the figures that would tell a full card from a
      fragmented or a shared one, so look at whether nvidia-smi lists another process.
    next: plan JOB GPU --advise

  - name: gpu-memory-outside
    any: ["CUDA error: out of memory", "CUDA driver error: out of memory", "cuda runtime error (2)",
          "error=2 : out of memory", "cudaMalloc failed: out of memory", "cudaMalloc retry failed",
          cudaErrorMemoryAllocation, CUDA_ERROR_OUT_OF_MEMORY, "CUDA: out of memory", OOM when allocating tensor,
          Out of memory error on GPU, cupy.cuda.memory.OutOfMemoryError]
    catchable: true
    code: out-of-memory
    title: The GPU ran out of memory
    memory: "Yes"
    smaller_batch: Yes, unless it fails before the first step
    cause: >
      The driver refused a request, and the message has no figures. If this happens at the start, another process has
      the card, which nvidia-smi shows. Later on, the job itself has left no room.
    next: plan JOB GPU --advise

  - name: nvml-assertion
    any: [NVML_SUCCESS == r INTERNAL ASSERT FAILED, "NVML_SUCCESS == DriverAPI::get()"]
    catchable: true
    code: out-of-memory
    title: The GPU ran out of memory, and PyTorch failed to say so
    memory: Usually
    smaller_batch: Usually
    cause: >
      This is usually a failed GPU allocation. PyTorch asks NVML who holds the card in order to word its error, and on
      a MIG slice in a container or on a Jetson that question fails (pytorch/pytorch#112377). If it happens at the first
      tensor with expandable segments on, switch those off.
    next: plan JOB GPU --advise

  - name: device-assertion
    any: [device-side assert triggered, "Assertion `srcIndex < srcSelectDimSize`", "Assertion `t >= 0 && t < n_classes`"]
    code: not-memory
    title: A kernel got an index that is out of range
    memory: "No"
    smaller_batch: "No"
    cause: >
      Most often a label is not below the number of classes. Whatever CUDA reports after this is a consequence. Run
      with CUDA_LAUNCH_BLOCKING=1 to see the line.

  - name: no-engine
    any: [unable to find an engine, unable to find a valid cuDNN algorithm]
    catchable: true
    code: out-of-memory
    title: No cuDNN engine could run a convolution
    memory: Usually
    smaller_batch: Usually
    cause: >
      PyTorch swallows each engine's failure to get its workspace and reports this when none is left. If it also happens
      at the least batch on an empty card, it is not memory but a cuDNN that does not match PyTorch or the card.
    next: plan JOB GPU --advise

  - name: library-memory
    any: [CUBLAS_STATUS_ALLOC_FAILED, CUDNN_STATUS_ALLOC_FAILED, DEVICE_ALLOCATION_FAILED, CUFFT_ALLOC_FAILED,
          CUSOLVER_STATUS_ALLOC_FAILED, CUSPARSE_STATUS_ALLOC_FAILED, CURAND_STATUS_ALLOCATION_FAILED,
          CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate, CUBLAS_STATUS_NOT_INITIALIZED when calling cublasCreate,
          CUBLAS_STATUS_NOT_INITIALIZED when calling 'cublasCreate,
          when calling `cusolverDnCreate]
    catchable: true
    code: out-of-memory
    title: A library found no memory outside the allocator
    memory: Usually
    smaller_batch: Usually
    cause: >
      cuBLAS and cuDNN allocate for themselves, and the framework's cache or another process had taken the card. If
      nvidia-smi shows plenty free, an earlier kernel has failed: run with CUDA_LAUNCH_BLOCKING=1.
    next: plan JOB GPU

  - name: index-limit
    any: [32BitIndexMath, 32-bit index, less than INT_MAX, more than INT_MAX, "< INT_MAX", "<= INT_MAX",
          "std::numeric_limits<int32_t>::max()", "std::numeric_limits<int>::max()"]
    catchable: true
    code: index-limit
    title: A tensor has 2^31 elements or more
    memory: "No"
    smaller_batch: "Yes"
    cause: The kernel indexes with 32 bits, so more memory would not help. Use a smaller batch or input.
    next: plan JOB GPU

  # The installation and the machine.
  - name: old-driver
    any: [driver on your system is too old, CUDA driver version is insufficient, NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER,
          forward compatibility was attempted, Driver/library version mismatch]
    code: not-memory
    title: The driver does not suit this build's CUDA
    memory: "No"
    smaller_batch: "No"
    cause: >
      Update the driver, or install a build of the framework for a CUDA no newer than the one at the top of nvidia-smi.
      If the driver has just been updated, restart the machine.
    next: nvidia-smi

  - name: unsupported-card
    any: [no kernel image is available, ARCH_MISMATCH, is not compatible with the current PyTorch installation]
    code: not-memory
    title: This build does not support the card
    memory: "No"
    smaller_batch: "No"
    cause: >
      The framework, an extension or cuDNN has no kernels for this card's compute capability. The RTX 50 series needs a
      build for CUDA 12.8 or later, and cuDNN dropped the cards before Turing after 9.10.
    next: plan gpus

  - name: mixed-cudnn
    any: [SUBLIBRARY_VERSION_MISMATCH, SUBLIBRARY_LOADING_FAILED, CUDNN_STATUS_VERSION_MISMATCH,
          cuDNN version incompatibility, Could not load library libcudnn]
    code: not-memory
    title: The parts of cuDNN do not match
    memory: "No"
    smaller_batch: "No"
    cause: >
      A part of cuDNN is missing, or comes from another installation. PyTorch brings its own, so take any other out of
      LD_LIBRARY_PATH, and unload the cluster's cudnn module.
    next: printenv LD_LIBRARY_PATH

  - name: busy-gpu
    any: [busy or unavailable, cudaErrorDevicesUnavailable, CUDA_ERROR_DEVICE_UNAVAILABLE]
    code: not-memory
    title: The GPU would not take another process
    memory: "No"
    smaller_batch: "No"
    cause: >
      Usually it is in exclusive mode and another process has it, which may be one of this job's own that did not choose
      its GPU. Otherwise it is prohibited, or has not recovered from a fault. Choose another with CUDA_VISIBLE_DEVICES.
    next: plan gpus

  - name: no-gpu
    any: [No CUDA GPUs are available, no CUDA-capable device is detected, Found no NVIDIA driver,
          Torch not compiled with CUDA enabled]
    code: not-memory
    title: The job sees no GPU
    memory: "No"
    smaller_batch: "No"
    cause: >
      CUDA_VISIBLE_DEVICES hides them, the job or container was given none, or this build of PyTorch is for the CPU.
    next: plan gpus

  - name: time-limit
    any: [DUE TO TIME LIMIT, DUE TO PREEMPTION]
    code: not-memory
    title: Slurm ended the job, and not for its memory
    memory: "No"
    smaller_batch: "No"
    cause: It ran past its time limit, or had to give way to another job.

  - name: cudnn-refusal
    any: [CUDNN_STATUS_NOT_SUPPORTED]
    code: not-memory
    title: cuDNN refused a layer's shape or layout
    memory: Probably not
    smaller_batch: Only if a tensor has 2^31 elements
    cause: >
      The cause cannot be proven from this message. PyTorch 1.4 gives it for a permuted, non-contiguous input
      (pytorch/pytorch#32395): try .contiguous() on the input, or another PyTorch version. Tensors of 2^31 elements give
      it too, which the command below checks.
    next: plan JOB GPU

  - name: size-mismatch
    any: [must match the size of tensor, the shape of the mask, sizes of tensors must match]
    last_resort: true
    code: input-size
    title: Two tensors disagree in size
    memory: "No"
    smaller_batch: "No"
    cause: >
      In the network, this usually means an input size that its skip connections reject. In the loss, it means that the
      input size was changed and the output size was not.
    next: plan check CONFIGURED GPU

  - name: illegal-access
    any: [illegal memory access, CUDA_ERROR_ILLEGAL_ADDRESS, misaligned address]
    last_resort: true
    code: not-memory
    title: A kernel read or wrote outside its tensors
    memory: Probably not
    smaller_batch: Only if a tensor has 2^31 elements
    cause: >
      This is a bug in a kernel or its arguments, and not a lack of memory. Some kernels do it to tensors of 2^31
      elements. Run with CUDA_LAUNCH_BLOCKING=1 to see which one it is.

  - name: library-failure
    any: [CUDNN_STATUS_INTERNAL_ERROR, CUDNN_STATUS_EXECUTION_FAILED, CUDNN_STATUS_NOT_INITIALIZED,
          CUBLAS_STATUS_NOT_INITIALIZED, CUBLAS_STATUS_EXECUTION_FAILED, CUBLAS_STATUS_INTERNAL_ERROR]
    last_resort: true
    code: unknown
    title: cuDNN or cuBLAS failed without saying why
    memory: Cannot be told
    smaller_batch: Cannot be told
    cause: >
      A full card gives this, but so does a cuDNN or CUDA that does not match the card, or an earlier kernel's fault.
      If the command below says that your batch fits with room to spare, look at the versions.
    next: plan JOB GPU

  - name: host-memory
    any: [Cannot allocate memory, "task 0: Out Of Memory"]
    words: [MemoryError, OOMKilled]
    last_resort: true
    code: not-memory
    title: The host ran out of RAM, not the GPU
    memory: Not the GPU's
    smaller_batch: Hardly
    cause: *ram
    next: free -h

  - name: library-memory
    any: [out of memory, OutOfMemory, out_of_memory, failed with OOM, CUDA OOM]
    with: [cuda, gpu, nccl, triton, tensorrt, nvidia, vram]
    last_resort: true
    catchable: true
    code: out-of-memory
    title: A library ran out of memory, most likely on the GPU
    memory: Usually
    smaller_batch: Usually
    cause: >
      This is usually a failed GPU allocation. A library that allocates for itself cannot use what PyTorch has cached,
      so call torch.cuda.empty_cache() before it, or leave more room.
    next: plan JOB GPU --advise

  - name: nccl-failure
    any: [ncclUnhandledCudaError, unhandled cuda error]
    last_resort: true
    code: unknown
    title: A CUDA call failed inside NCCL
    memory: Often
    smaller_batch: Cannot be told
    cause: A full card is a common cause. Run with NCCL_DEBUG=WARN, which names the call and its error.
    next: plan JOB GPU

  - name: killed
    any: ["exitcode: -9", "exitcode : -9", exit code -9, exit code 137, exit status 137, exited with code 137,
          return code = -9, "zsh: killed", Signal 9 (SIGKILL), with signal SIGKILL, "died with <Signals.SIGKILL",
          exited on signal 9]
    words: [Killed]
    last_resort: true
    code: not-memory
    title: The process was killed, most likely for taking too much of the host's RAM
    memory: Not the GPU's
    smaller_batch: Hardly
    cause: >
      A full GPU raises an error and kills nothing. When the host's RAM runs out, or a container's or a job's share of
      it, the kernel kills the largest process without a word; the command below shows whether it did. Use fewer
      data-loading workers, do not keep every prediction of a validation, or raise the limit. On a Jetson or a GB10,
      the GPU's tensors take that RAM too.
    next: dmesg -T | grep -i 'killed process'

  - name: worker-died
    any: [is killed by signal, exited unexpectedly]
    with: [DataLoader worker]
    last_resort: true
    code: not-memory
    title: A data-loading worker died
    memory: Not the GPU's
    smaller_batch: Hardly
    cause: >
      The host's RAM or shared memory may have run out, or the data set's code crashed. With num_workers=0 the real
      error shows.
    next: free -h

  - name: worker-died
    any: [background workers are no longer alive, Background workers died, export worker died, BrokenProcessPool,
          process in the process pool was terminated abruptly, TerminatedWorkerError]
    last_resort: true
    code: not-memory
    title: A worker process died, most likely for want of the host's RAM
    memory: Not the GPU's
    smaller_batch: Hardly
    cause: >
      A worker that ends without an error of its own was usually killed by the kernel, when the host's RAM ran out. Use
      fewer workers, which in nnU-Net's prediction are -npp and -nps, or ask for more RAM. If a worker did print an
      error, it is further up in the log.
    next: dmesg -T | grep -i 'killed process'

  - name: some-memory
    any: [out of memory]
    last_resort: true
    code: unknown
    title: Something ran out of memory
    memory: Yes, but the log does not say whose
    smaller_batch: Cannot be told
    cause: Nothing here names a GPU. Watch nvidia-smi and free -h while the job runs, to see which of the two fills.
    next: plan JOB GPU

# What shows that a job was still running: a search for its batch that ended, a progress bar that reached its end, a
# trainer's step, or its being killed.
signs_of_life:
  any: ["AutoBatch: Using", "100%|", "100% ━", Epoch(train), Iter(train), " eta: ", "failed (exitcode: -9)", oom-kill event,
        Moving results arrays to CPU, sending off prediction]
  words: [Killed]

unknown:
  code: unknown
  title: No known error is in this log
  memory: Cannot be told
  smaller_batch: Cannot be told
  cause: Include the last lines of the traceback if they are missing. The command below finds faults in a config.
  next: plan check CONFIGURED GPU

# What the figures in PyTorch's out-of-memory message can show. planner/explain/allocator_message.cpp chooses.
arithmetic:
  larger-than-card:
    title: One request is larger than the whole card
    memory: "Yes"
    smaller_batch: Only if that one tensor grows with the batch
    cause: >
      A single request of {request} exceeds the card's {capacity}; it is {times} times as much. Freeing memory cannot
      help. Look at the shapes in the line that failed: such a tensor usually comes from a very large input, attention
      or distances between all pairs, or a broadcast that was not meant.
    next: plan JOB GPU --advise
  spilled:
    title: The job filled the card and spilled into the host's memory
    memory: "Yes"
    smaller_batch: Yes, but it has to be much smaller
    cause: >
      PyTorch held {reserved} on a card of {capacity}. Windows and WSL hand out host memory when the card is full, so
      the job was far too large, and slow, long before this error.
    next: plan JOB GPU --advise
  allocator-limit:
    title: The script's own memory limit was reached
    memory: "Yes"
    smaller_batch: "Yes"
    cause: >
      PyTorch is allowed only {allowed} of the card's {capacity}. It held {reserved} and asked for {request} more, with
      {free} free on the card. Raise or remove the cap, which comes from torch.cuda.set_per_process_memory_fraction or
      from per_process_memory_fraction in PYTORCH_CUDA_ALLOC_CONF.
    next: plan JOB GPU LIMIT --advise
  card-had-room:
    title: The request was refused although the card had room
    memory: Probably not
    smaller_batch: Probably not
    cause: >
      The card had {free} free, and the request was for only {request}. On Windows and WSL, GPU memory must be backed
      by the host's RAM or paging file, so enlarge that or use fewer data-loading workers. Otherwise another process
      held the memory for a moment, or the driver needs a restart.
    next: plan gpus
  other-process:
    title: Another process holds most of the card
    memory: "Yes"
    smaller_batch: Only to fit into what is left; free the card first
    cause: >
      Other programs hold {others} of the card's {capacity} ({who}), and this job's tensors only {tensors}. Without
      them the request for {request} would have fitted. Find them with nvidia-smi and end them, or choose another GPU
      with CUDA_VISIBLE_DEVICES. The command below plans for what they leave.
    next: plan JOB SHARE --advise
  shared-card:
    title: The card is full, and another process holds a part of it
    memory: "Yes"
    smaller_batch: "Yes"
    cause: >
      This job's tensors take {tensors} of the card's {capacity}, and other programs hold {others} ({who}). Without them
      the request for {request} would have fitted, though a later one may not. nvidia-smi names them; a desktop counts,
      and so do the job's other ranks if they touch this GPU. The command below plans for what they leave.
    next: plan JOB SHARE --advise
  fragmentation:
    title: PyTorch's cache is fragmented
    memory: "Yes"
    smaller_batch: Yes, but it may not be needed
    cause: >
      PyTorch had {cache} reserved but unallocated, and {free} more was free, yet no one piece held the request for
      {request}. Its tensors take only {tensors} of the card's {capacity}. Against fragmentation, start the job with
      PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.
    next: plan JOB GPU EXPANDABLE
  fragmentation-before-2.1:
    name: fragmentation
    title: PyTorch's cache is fragmented
    memory: "Yes"
    smaller_batch: Yes, but it may not be needed
    cause: >
      PyTorch had {cache} reserved but unallocated, and {free} more was free, yet no one piece held the request for
      {request}. Its tensors take only {tensors} of the card's {capacity}. Against fragmentation, keep the input sizes
      constant, or set PYTORCH_CUDA_ALLOC_CONF to max_split_size_mb:128 (from PyTorch 1.10) or expandable_segments:True
      (from 2.1).
    next: plan JOB GPU --advise
  large-request:
    title: One large request did not fit
    memory: "Yes"
    smaller_batch: Yes, if that tensor grows with the batch
    cause: >
      The request for {request} is more than all the job's other tensors together, {tensors}, and only {free} of the
      card's {capacity} was free. Look at the shapes in the line that failed.
    next: plan JOB SHARE --advise
  card-full:
    title: The job's own tensors fill the card
    memory: "Yes"
    smaller_batch: "Yes"
    cause: >
      They take {tensors} of the card's {capacity}, and the request for {request} was only the last straw. The idle
      cache is just {cache}, so allocator settings would gain little. If this comes only after many steps, look for
      tensors that pile up, such as a loss that is summed without .item().
    next: plan JOB SHARE --advise
  also-others:
    cause: Other programs also hold {others} ({who}).
  also-cache:
    cause: PyTorch's cache also has {cache} in pieces that are too small.
  also-off-card:
    cause: >
      PyTorch counts at least {off card} more than the driver finds on the card, and that is left out here. It happens
      when a library releases memory without telling PyTorch, as vLLM does in its sleep mode.

# Where in the job the GPU ran out, by its traceback. The first that applies adds to the cause, and `when` to the title.
moments:
  - after: [param_applied = fn(, "= fn(buf)", in _cuda_deserialize, in default_restore_location, in restore_location]
    phase: loading
    when: while loading weights
    smaller_batch: "No"
    cause: >
      It happened while weights were being put on the card, which no batch size changes. Load a checkpoint with
      map_location="cpu", so that its weights are not there twice.
  - after: [in _init_group, "state['exp_avg", 'state["exp_avg', in _multi_tensor_, in _single_tensor_]
    phase: optimizer
    when: in the optimizer's step
    smaller_batch: Hardly
    cause: >
      It happened in the optimizer's step, when the activations are gone, so the weights, gradients and optimizer state
      are what is too large. fused=True or foreach=False saves a copy of the weights.
  - after: [in nested_concat, in torch_pad_and_concatenate, in nested_gather, in _nested_gather]
    phase: validation
    when: while joining the predictions of an evaluation
    smaller_batch: "No"
    cause: >
      It happened in evaluation, where transformers' Trainer keeps the predictions for the whole data set on the GPU.
      Set eval_accumulation_steps, which moves them to the host every so many batches. preprocess_logits_for_metrics can
      also make them smaller.
  - after: [in sliding_window_inference, SlidingWindowInferer, in predict_sliding_window, in _internal_predict_sliding_window]
    phase: validation
    when: in sliding-window inference
    smaller_batch: "No"
    cause: >
      It happened in validation or testing, where the output for the whole volume is kept on the GPU, so a smaller
      training batch does not help. Put it together on the host: give MONAI device="cpu" and sw_device="cuda", or nnU-Net
      perform_everything_on_device=False. If the traceback goes on into the network, lower sw_batch_size.
  - after: [in dim_zero_cat, in validation_epoch_end, .validation_epoch_end(, on_validation_epoch_end, on_test_epoch_end, torchmetrics/]
    phase: validation
    when: while working out metrics
    smaller_batch: "No"
    cause: >
      It happened in a metric or at the end of a validation, which works on what was kept of every batch. Move that to
      the host as it is made, or give a torchmetrics metric compute_on_cpu=True.
  # A notebook names a method with its class.
  - after: [in validate, in validation, in val_step, in evaluate, in evaluation, in val_epoch, in eval_epoch, in val_one_epoch,
            in eval_one_epoch, in single_gpu_test, in multi_gpu_test, in simple_test, in test_step, in inference_on_dataset,
            in prediction_step, in _run_sanity_check, in slide_inference, .validate(, .evaluate(, .validation_step(, .evaluation_loop(,
            .prediction_step(, .val_step(, .test_step(]
    phase: validation
    when: in validation
    smaller_batch: Only a smaller batch or image in validation
    cause: >
      It happened in validation or testing, which the training batch does not change. See that it runs under
      torch.no_grad().

# Each pattern is a POSIX extended expression. It is tried from each `near` on, the last first. Its first group is
# the figure, unless `group` names another.
figures:
  - {name: convolution input, near: -dimA, pattern: '^-dimA([0-9,]+)'}
  - {name: convolution filter, near: -filtA, pattern: '^-filtA([0-9,]+)'}
  - {name: convolution input, near: data = torch.randn(, pattern: '^data = torch.randn\(\[([0-9, ]+)\]'}
  - {name: convolution, near: net = torch.nn.Conv, pattern: '^net = torch.nn.(Conv[^)]*\))'}
  - {name: batch norm input, near: got input size, pattern: '^got input size [^[]*(\[[0-9, ]+\])'}
  - {name: sum of chunks, near: sum(chunk_sizes), pattern: '^sum\(chunk_sizes\) == ([0-9]+)'}
  - {name: expected batch, near: sum(chunk_sizes), pattern: 'but expected ([0-9]+)'}
  - {name: batch_size, near: [batch_size, --batch, train_batch_size], pattern: '^[-a-z_]*batch[-_size]*[''"]?[:= ] ?([1-9][0-9]*)'}
  - {name: chunk_sizes, near: chunk_sizes, pattern: '^chunk_sizes[''"]?[:=] ?(\[[0-9, ]+\])'}
  - {name: input_size, near: input_size, pattern: '^input_size[''"]: ?(\[[0-9, ]+\])'}
  - {name: batchSize, near: -batchSize, pattern: '^-batchSize ([0-9]+)'}
  - {name: test scales, near: [test-scales, test_scales], pattern: '^test[-_]scales[ =]''?([0-9.,]+)'}
  - {name: arch, near: [arch=, "--arch ", "arch: "], pattern: '^-*arch[:= ] ?[''"]?([a-z0-9_]+)'}
  - {name: depth, near: [arch=, "--arch ", "arch: "], pattern: '^-*arch[:= ] ?[''"]?res(dcn)?_([0-9]+)', group: 2}
  - {name: total batch, near: Total batch size (, pattern: '^Total batch size \(([0-9]+)\)'}
  - {name: gpus, near: number of gpus (, pattern: '^number of gpus \(([0-9]+)\)'}
  - {name: parameters, near: total parameters, pattern: '^total parameters: ([0-9]+)'}
  - {name: config, near: [loading from, loading config], pattern: '^loading [a-z]+:? ([^ ]*config/[^ ]+[.]json)'}
  - {name: pytorch, near: ["PyTorch: ", "PyTorch version: ", " torch-"], pattern: '^[^0-9]{1,17}([012][.][0-9]{1,2})[.][0-9]'}
  - {name: script, near: Traceback (most recent, pattern: '^[^"]*"([^" ]+[.]py)", line [0-9]+, in <module>'}

# Which built-in model a log comes from: the first with one of `any`, one of any `with`, and none of `without`. Its
# `parameters` are figures.
models:
  - {model: centernet-52, any: [CenterNet-52]}
  - {model: centernet-104, any: [CenterNet-104, "total parameters: 210062960"]}
  - {model: cornernet-squeeze, any: [CornerNet_Squeeze]}
  - {model: cornernet, any: [CornerNet], without: [CornerNet_Saccade, ctdet]}
  - {model: centernet-resdcn, any: [resdcn_, resnet_dcn.py], with: [ctdet], without: [arch='dla, arch='hourglass, arch='res_], parameters: [depth]}
  - {model: centernet-res, any: [arch='res_, --arch res_, "arch: res_", msra_resnet.py], with: [ctdet], parameters: [depth]}
  - {model: centernet-dla-34, any: [dla_34, pose_dla_dcn.py], with: [ctdet], without: [arch='hourglass]}
  - {model: centernet-hourglass, any: [hourglass, coco_hg], with: [ctdet]}
  - {model: hourglass, any: [stacked_hourglass, task/pose.py], without: [pose-ae-train, push_loss, pull_loss]}
  - {model: improved-body-parts, any: [Improved-Body-Parts, layers_transposed]}
  - {model: scnn, any: [SCNN, CULane]}
  - {model: ademxapp, any: [ademxapp, issegm]}
