# What `plan explain` knows. Phrases match in any letter case and across line breaks.
# A signature applies when the log has one of `any`, one of `with` if that is given, and none of `unless`.
# A `last_resort` one applies only when nothing before it has. The first that applies gives the next command.
signatures:
  - any: [given chunk sizes don't sum up, chunk sizes do not sum, split_with_sizes expects split_sizes to sum]
    code: chunk-sum
    title: The chunk sizes do not add up to the batch
    memory: "No"
    cause: batch_size was changed and chunk_sizes was not, or the reverse. The chunks must sum to the batch.
    next: plan --model MODEL --config CONFIG

  - any: [invalid device ordinal, invalid device id, device index must be -1 or non-negative,
          device index must not be negative, expected devices and chunk_sizes to be of same length]
    code: chunk-count
    title: The config asks for more GPUs than are visible
    memory: "No"
    cause: >
      chunk_sizes, or the list of GPUs, has more entries than the machine has GPUs. Give one chunk for each GPU, and
      then a batch that fits: putting the whole old batch on one card usually runs out of memory next.
    next: plan --model MODEL --config CONFIG

  - any: [expected more than 1 value per channel]
    code: chunk-too-small
    title: Batch norm got one value per channel
    memory: "No"
    cause: >
      One GPU had a single image where the map is 1x1, as after global pooling. Give each GPU at least 2 images, and
      drop the last partial batch. If 2 do not fit, something other than the batch has to give.
    next: plan --model MODEL --advise

  - any: [dimension out of range]
    with: [_ae_loss, tag_mean]
    code: chunk-too-small
    title: A GPU got a chunk of one image
    memory: "No"
    cause: The tag loss squeezes away the batch axis of a single image. Every chunk must be at least 2.
    next: plan --model MODEL --config CONFIG

  - any: [cudnnFindConvolutionForwardAlgorithm failed, cudnnFindConvolutionBackwardDataAlgorithm failed,
          cudnnFindConvolutionBackwardFilterAlgorithm failed]
    code: out-of-memory
    title: The GPU ran out of memory in cuDNN's algorithm search
    memory: "Yes"
    cause: >
      Status 2 is a failed allocation. The convolution named is only where the card filled up: Torch7 keeps every
      module's output. Use a smaller -batchSize; it is the total, so a batch meant for four GPUs is too much for one.
    next: plan --model MODEL

  - any: [max_pool2d_with_indices]
    with: [failed with error code, invalid configuration argument, too many resources requested]
    code: not-memory
    title: A bug in PyTorch's channels-last max-pool kernel
    memory: "No"
    cause: >
      A permuted input makes the activations channels-last, and PyTorch 1.3 and 1.4 then ask for too much shared memory
      in the pooling kernel (pytorch/pytorch#34083). A smaller batch will not help. Use another PyTorch version, or call
      .contiguous() on the input after the permute.
    next: plan --model MODEL

  - any: [CUDNN_STATUS_INTERNAL_ERROR]
    with: [mxnet, cudnn_convolution-inl.h, cudnn_deconvolution-inl.h, e == CUDNN_STATUS_SUCCESS]
    code: autotune
    title: cuDNN's algorithm search failed in MXNet
    memory: Probably not the tensors
    cause: >
      With autotune on, MXNet tries every algorithm in buffers of its own, whatever the workspace limit. A trial that is
      too large is the likely cause, though not a proven one. Set MXNET_CUDNN_AUTOTUNE_DEFAULT=0 before shrinking the image.
    next: plan --model MODEL --mode infer --solve scale --autotune off

  - any: [CUDA out of memory, "CUDA error: out of memory", "cuda runtime error (2)", "error=2 : out of memory",
          "cudaMalloc failed: out of memory", "cudaMalloc retry failed", OutOfMemoryError, cudaErrorMemoryAllocation,
          CUDA_ERROR_OUT_OF_MEMORY, "CUDA: out of memory"]
    code: out-of-memory
    title: The GPU ran out of memory
    memory: "Yes"
    cause: >
      The request that failed is only the last straw. If much is reserved but not allocated, the cache is fragmented
      and expandable segments may be enough. If the card holds much more than this process, another one is using it.
    next: plan --model MODEL --advise

  - any: [unable to find an engine, unable to find a valid cuDNN algorithm]
    code: out-of-memory
    title: No cuDNN engine could run a convolution
    memory: Usually
    cause: >
      PyTorch swallows each engine's failure to get its workspace and reports this when none is left. If it also happens
      at the least batch on an empty card, it is not memory but a cuDNN that does not match PyTorch or the card.
    next: plan --model MODEL --advise

  - any: [CUBLAS_STATUS_ALLOC_FAILED, CUDNN_STATUS_ALLOC_FAILED]
    code: out-of-memory
    title: A library found no memory outside the allocator
    memory: Usually
    cause: cuBLAS and cuDNN allocate for themselves, and the framework's cache or another process had taken the card.
    next: plan --model MODEL

  - any: [canUse32BitIndexMath, 32BitIndexMath, only supports output tensors with less than INT_MAX]
    code: index-limit
    title: A tensor has 2^31 elements or more
    memory: "No"
    cause: The kernel indexes with 32 bits, so more memory would not help. Use a smaller batch or input.
    next: plan --model MODEL

  - any: [CUDNN_STATUS_NOT_SUPPORTED]
    code: not-memory
    title: cuDNN refused a layer's shape or layout
    memory: Probably not
    cause: >
      The cause cannot be proven from this message. PyTorch 1.4 gives it for a permuted, non-contiguous input
      (pytorch/pytorch#32395): try .contiguous() on the input, or another PyTorch version. Tensors of 2^31 elements give
      it too, which the command below checks.
    next: plan --model MODEL

  - any: [must match the size of tensor, the shape of the mask, sizes of tensors must match]
    last_resort: true
    code: input-size
    title: Two tensors disagree in size
    memory: "No"
    cause: >
      In the network, this usually means an input size that its skip connections reject. In the loss, it means that the
      input size was changed and the output size was not.
    next: plan check --model MODEL --config CONFIG

  - any: [no kernel image is available, CUDNN_STATUS_ARCH_MISMATCH, CUDA driver version is insufficient]
    code: not-memory
    title: This build does not support the card or its driver
    memory: "No"
    cause: Install a build of the framework made for this card and driver.
    next: plan gpus

  - any: [CUDNN_STATUS_INTERNAL_ERROR, CUDNN_STATUS_EXECUTION_FAILED, CUDNN_STATUS_NOT_INITIALIZED]
    last_resort: true
    code: unknown
    title: cuDNN failed without saying why
    memory: Cannot be told
    cause: >
      A full card gives this, but so does a cuDNN or CUDA that does not match the card, or an earlier kernel's fault.
      If the command below says that your batch fits with room to spare, look at the versions.
    next: plan --model MODEL

  - any: [DefaultCPUAllocator, is killed by signal, insufficient shared memory]
    last_resort: true
    code: not-memory
    title: The host ran short of memory, not the GPU
    memory: Not the GPU's
    cause: Use fewer data-loading workers, or give the container more shared memory.
    next: plan --model MODEL

unknown:
  code: unknown
  title: No known error is in this log
  memory: Cannot be told
  cause: Include the last lines of the traceback if they are missing. The command below finds faults in a config.
  next: plan check --model MODEL --config CONFIG

# Each pattern is a POSIX extended expression, tried around the last `near`. Its first group is the figure.
figures:
  - {name: tried to allocate, near: tried to allocate, pattern: 'tried to allocate ([0-9.]+ ?[a-z]+)'}
  - {name: total capacity, near: total capac, pattern: '([0-9.]+ [a-z]+) total capacity;'}
  - {name: total capacity, near: total capac, pattern: 'total capaci?ty of ([0-9.]+ [a-z]+)'}
  - {name: free, near: total capac, pattern: '([0-9.]+ [a-z]+) (is )?free'}
  - {name: allocated, near: [already allocated, is allocated by], pattern: '([0-9.]+ [a-z]+) (already allocated|is allocated by)'}
  - {name: reserved, near: reserved in total, pattern: '([0-9.]+ [a-z]+) reserved in total'}
  - {name: reserved but unallocated, near: but unallocated, pattern: '([0-9.]+ [a-z]+) is reserved by'}
  - {name: cached, near: cached), pattern: '([0-9.]+ [a-z]+) cached\)'}
  - {name: this process, near: this process has, pattern: 'this process has ([0-9.]+ [a-z]+)'}
  - {name: convolution input, near: -dimA, pattern: '-dimA([0-9,]+)'}
  - {name: convolution filter, near: -filtA, pattern: '-filtA([0-9,]+)'}
  - {name: convolution input, near: data = torch.randn(, pattern: 'torch.randn\(\[([0-9, ]+)\]'}
  - {name: convolution, near: net = torch.nn.Conv, pattern: 'torch.nn.(Conv[^)]*\))'}
  - {name: batch norm input, near: got input size, pattern: 'got input size [^[]*(\[[0-9, ]+\])'}
  - {name: sum of chunks, near: sum(chunk_sizes), pattern: 'sum\(chunk_sizes\) == ([0-9]+)'}
  - {name: expected batch, near: sum(chunk_sizes), pattern: 'but expected ([0-9]+)'}
  - {name: batch_size, near: ["batch_size'", 'batch_size"', batch_size=], pattern: 'batch_size[''"]?[:=] ?([0-9]+)'}
  - {name: chunk_sizes, near: ["chunk_sizes'", 'chunk_sizes"', "chunk_sizes:", chunk_sizes=], pattern: 'chunk_sizes[''"]?[:=] ?(\[[0-9, ]+\])'}
  - {name: input_size, near: ["input_size'", 'input_size"'], pattern: 'input_size[''"]: ?(\[[0-9, ]+\])'}
  - {name: batchSize, near: -batchSize, pattern: '-batchSize ([0-9]+)'}
  - {name: test scales, near: [--test-scales, test_scales=], pattern: 'test[-_]scales[ =]''?([0-9.,]+)'}
  - {name: parameters, near: total parameters, pattern: 'total parameters: ([0-9]+)'}

# Which built-in model a log comes from.
models:
  - {model: centernet-52, any: [CenterNet-52]}
  - {model: centernet-104, any: [CenterNet-104, "total parameters: 210062960"]}
  - {model: cornernet, any: [CornerNet]}
  - {model: centernet-hourglass, any: [ctdet]}
  - {model: hourglass, any: [stacked_hourglass, task/pose.py]}
  - {model: improved-body-parts, any: [Improved-Body-Parts, layers_transposed]}
  - {model: scnn, any: [SCNN, CULane]}
  - {model: ademxapp, any: [ademxapp, issegm]}
