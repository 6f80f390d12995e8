#include "device/live_device.hpp"

namespace plan {
namespace {

constexpr size_t kEnginesTimed = 10;  // PyTorch's benchmark_limit.
constexpr int kNormVectors = 6;       // Scale, bias, and two pairs of statistics or gradients.

void* pointer_to(Address address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Device memory for the length of a scope.
class Allocation {
 public:
  Allocation(Context& context, Bytes bytes, Bytes spare_bytes) : context_(context), needed_(bytes > 0) {
    if (needed_ && context.free_bytes() - bytes >= spare_bytes)
      address_ = context.allocate(bytes).value_or(0);
    if (address_ != 0) context.clear(address_, bytes);
  }
  ~Allocation() {
    if (address_ != 0) context_.release(address_);
  }
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  bool failed() const { return needed_ && address_ == 0; }
  Address address() const { return address_; }

 private:
  Context& context_;
  bool needed_;
  Address address_ = 0;
};

}  // namespace

// The descriptors of one batch norm, as PyTorch's BatchNorm.cpp makes them.
struct LiveDevice::Norm {
  Norm(const Cudnn& cudnn, const CudnnOperation& operation)
      : mode(operation.channels_last ? abi::kNormPersistent : abi::kNormSpatial) {
    for (Descriptor* descriptor : {&maps, &vectors}) {
      abi::Handle raw = nullptr;
      cudnn.check(cudnn.library(abi::cudnnCreateTensorDescriptor, &raw),
                  abi::cudnnCreateTensorDescriptor.name);
      *descriptor = {raw,
                     [&cudnn](abi::Handle done) { cudnn.library(abi::cudnnDestroyTensorDescriptor, done); }};
    }
    const Dims shape = operation.input.size() == 3 ? operation.input.followed_by({1}) : operation.input;
    const Layout layout = packed(shape, operation.dtype, operation.channels_last);
    const std::vector<int> sizes(shape.begin(), shape.end());
    const std::vector<int> strides(layout.strides.begin(), layout.strides.end());
    cudnn.check(cudnn.library(abi::cudnnSetTensorNdDescriptor, maps.get(), cudnn_data_type(operation.dtype),
                              shape.size(), sizes.data(), strides.data()),
                abi::cudnnSetTensorNdDescriptor.name);
    cudnn.check(cudnn.library(abi::cudnnDeriveBNTensorDescriptor, vectors.get(), maps.get(), mode),
                abi::cudnnDeriveBNTensorDescriptor.name);
  }

  int mode;
  Descriptor maps;
  Descriptor vectors;
};

LiveDevice::LiveDevice(int ordinal, const std::string& cudnn_path)
    : context_(driver_, ordinal),
      free_at_start_(context_.free_bytes()),
      cudnn_(cudnn_path, Cudnn::Blas::real) {
  if (cudnn_.cuda_version() / 1000 > driver_.version() / 1000) {
    throw MachineError(strf("it is built for CUDA {}, but the driver supports only CUDA {}",
                            cudnn_.cuda_version() / 1000, driver_.version() / 1000));
  }
  abi::Handle raw = nullptr;
  cudnn_.check(cudnn_.library(abi::cudnnCreate, &raw), abi::cudnnCreate.name);
  handle_ = {raw, [this](abi::Handle done) { cudnn_.library(abi::cudnnDestroy, done); }};
  cublas_ = cudnn_.companion("cublas");
  if (cublas_.loaded() && cublas_(abi::cublasCreate_v2, &raw) == 0) {
    cublas_handle_ = {raw, [this](abi::Handle done) { cublas_(abi::cublasDestroy_v2, done); }};
  }
}

std::string LiveDevice::description() const {
  try {
    abi::Handle handle = handle_.get();
    const Descriptor device =
        cudnn_.make(abi::kDeviceProperties, {{abi::kDeviceHandle, abi::kTypeHandle, 1, &handle}});
    const auto read = [&](int64_t room, char* into) {
      int64_t size = 0;
      cudnn_.check(cudnn_.library(abi::cudnnBackendGetAttribute, device.get(), abi::kDeviceJson,
                                  abi::kTypeChar, room, &size, into),
                   abi::cudnnBackendGetAttribute.name);
      return size;
    };
    std::string text(read(0, nullptr), '\0');
    read(std::ssize(text), text.data());
    return text.substr(0, text.find('\0'));
  } catch (const CudnnRefusal&) {
    return "";
  }
}

Bytes LiveDevice::overhead_bytes() const {
  return context_.own_bytes() + std::max<Bytes>(free_at_start_ - context_.free_bytes(), 0);
}

Engines LiveDevice::list_norm(const CudnnOperation& operation) const {
  const Norm norm(cudnn_, operation);
  abi::Handle maps = norm.maps.get();
  size_t workspace = 0;
  size_t reserve = 0;
  const Library& library = cudnn_.library;
  cudnn_.check(
      operation.kind == CudnnOperation::Kind::norm_forward
          ? library(abi::cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, handle_.get(), norm.mode,
                    abi::kNormOnly, maps, maps, maps, norm.vectors.get(), nullptr, &workspace)
          : library(abi::cudnnGetBatchNormalizationBackwardExWorkspaceSize, handle_.get(), norm.mode,
                    abi::kNormOnly, maps, maps, maps, nullptr, maps, norm.vectors.get(), nullptr, &workspace),
      "asking for batch norm's workspace");
  cudnn_.check(library(abi::cudnnGetBatchNormalizationTrainingExReserveSpaceSize, handle_.get(), norm.mode,
                       abi::kNormOnly, nullptr, maps, &reserve),
               "asking for batch norm's reserve");
  return {{{0, 0, static_cast<Bytes>(workspace), static_cast<Bytes>(reserve)}},
          Engines::Depth::all,
          Source::measured};
}

Engines LiveDevice::list(const CudnnOperation& operation, Engines::Depth depth) {
  if (!operation.is_convolution()) return list_norm(operation);
  return ConvolutionGraph(cudnn_, {handle_.get(), nullptr}, operation, depth).engines();
}

LiveDevice::Prepared& LiveDevice::prepared(const CudnnOperation& operation) {
  const std::string key = operation.key();
  const auto found = prepared_.find(key);
  if (found != prepared_.end()) return found->second;
  return prepared_
      .emplace(key, Prepared{{cudnn_, {handle_.get(), nullptr}, operation, Engines::Depth::all}, {}})
      .first->second;
}

Descriptor LiveDevice::plan(const CudnnOperation& operation, const Engine& engine) {
  Prepared& layer = prepared(operation);
  const auto [entry, added] = layer.plans.try_emplace(engine.position);
  if (added) entry->second = layer.graph.plan(engine);
  return entry->second;
}

int LiveDevice::launch_convolution(const Descriptor& plan, const LayerBuffers& buffers) const {
  const std::array<void*, 3> operands = {pointer_to(buffers.operands[0]), pointer_to(buffers.operands[1]),
                                         pointer_to(buffers.operands[2])};
  void* workspace = pointer_to(buffers.workspace);
  const Descriptor pack = cudnn_.make(
      abi::kVariantPack, {{abi::kPackPointers, abi::kTypePointer, 3, operands.data()},
                          {abi::kPackIds, abi::kTypeInt64, 3, ConvolutionGraph::kTensorIds.data()},
                          {abi::kPackWorkspace, abi::kTypePointer, 1, &workspace}});
  return cudnn_.library(abi::cudnnBackendExecute, handle_.get(), plan.get(), pack.get());
}

int LiveDevice::launch_norm(const CudnnOperation& operation, const Engine& engine,
                            const LayerBuffers& buffers) {
  const Bytes vector_bytes = round_up(operation.input[1] * element_bytes(DType::float32), 512);
  if (vector_bytes > norm_vector_bytes_) {
    if (norm_vectors_ != 0) context_.release(norm_vectors_);
    norm_vectors_ = context_.allocate(kNormVectors * vector_bytes).value_or(0);
    norm_vector_bytes_ = norm_vectors_ != 0 ? vector_bytes : 0;
    if (norm_vectors_ == 0)
      return 0;  // The card is full to its last page; the layer's own memory has been placed.
    context_.clear(norm_vectors_, kNormVectors * vector_bytes);
  }
  const auto vector = [&](Bytes index) { return pointer_to(norm_vectors_ + index * vector_bytes); };
  const auto operand = [&](size_t index) { return pointer_to(buffers.operands.at(index)); };
  const Norm norm(cudnn_, operation);
  abi::Handle maps = norm.maps.get();
  const float one = 1;
  const float zero = 0;
  constexpr double kMomentum = 0.1;
  constexpr double kEpsilon = 1e-5;
  const auto workspace_bytes = static_cast<size_t>(engine.workspace_bytes);
  const auto reserve_bytes = static_cast<size_t>(engine.reserve_bytes);
  if (operation.kind == CudnnOperation::Kind::norm_forward) {
    return cudnn_.library(abi::cudnnBatchNormalizationForwardTrainingEx, handle_.get(), norm.mode,
                          abi::kNormOnly, &one, &zero, maps, operand(0), nullptr, nullptr, maps, operand(2),
                          norm.vectors.get(), vector(0), vector(1), kMomentum, vector(2), vector(3), kEpsilon,
                          vector(4), vector(5), nullptr, pointer_to(buffers.workspace), workspace_bytes,
                          pointer_to(buffers.reserve), reserve_bytes);
  }
  return cudnn_.library(abi::cudnnBatchNormalizationBackwardEx, handle_.get(), norm.mode, abi::kNormOnly,
                        &one, &zero, &one, &zero, maps, operand(0), nullptr, nullptr, maps, operand(2),
                        nullptr, nullptr, maps, operand(1), norm.vectors.get(), vector(0), nullptr, vector(2),
                        vector(3), kEpsilon, vector(4), vector(5), nullptr, pointer_to(buffers.workspace),
                        workspace_bytes, pointer_to(buffers.reserve), reserve_bytes);
}

int LiveDevice::launch(const CudnnOperation& operation, const Engine& engine, const LayerBuffers& buffers) {
  if (!operation.is_convolution()) return launch_norm(operation, engine, buffers);
  const Descriptor ready = plan(operation, engine);
  if (ready == nullptr || cudnn_.integer(ready, abi::kPlanWorkspace) > engine.workspace_bytes) return -1;
  return launch_convolution(ready, buffers);
}

// Like PyTorch, this takes any refusal as "try the next engine". A fault on the device shows when it
// synchronizes.
bool LiveDevice::run(const CudnnOperation& operation, const Engine& engine, const LayerBuffers& buffers) {
  const int status = launch(operation, engine, buffers);
  context_.synchronize();
  return status == 0;
}

Engines LiveDevice::measure(const CudnnOperation& operation, bool timed, Bytes spare_bytes) {
  Engines result = operation.is_convolution() ? prepared(operation).graph.engines() : list_norm(operation);
  const Bytes free_before = context_.free_bytes();
  const auto [input_bytes, filter_bytes, output_bytes] = operation.operand_bytes();
  const Allocation input(context_, input_bytes, spare_bytes);
  const Allocation filter(context_, operation.kind == CudnnOperation::Kind::norm_forward ? 0 : filter_bytes,
                          spare_bytes);
  const Allocation output(context_, output_bytes, spare_bytes);
  if (input.failed() || filter.failed() || output.failed()) return result;

  std::vector<Engine> kept;
  size_t ran = 0;
  for (Engine engine : result.list) {
    if (ran < (timed ? kEnginesTimed : 1)) {
      if (operation.is_convolution()) {
        const Descriptor ready = plan(operation, engine);
        if (ready == nullptr) continue;
        engine.workspace_bytes = cudnn_.integer(ready, abi::kPlanWorkspace).value_or(engine.workspace_bytes);
      }
      const Allocation workspace(context_, engine.workspace_bytes, spare_bytes);
      const Allocation reserve(context_, engine.reserve_bytes, spare_bytes);
      const LayerBuffers buffers{
          {input.address(), filter.address(), output.address()}, workspace.address(), reserve.address()};
      if (!workspace.failed() && !reserve.failed()) {
        if (!run(operation, engine, buffers)) continue;
        if (ran++ == 0) result.taken_bytes = std::max<Bytes>(free_before - context_.free_bytes(), 0);
        // The first launch keeps the card busy while the host prepares the one that is timed.
        launch(operation, engine, buffers);
        engine.nanoseconds = context_.time_nanoseconds([&] { launch(operation, engine, buffers); });
      }
    }
    kept.push_back(engine);
  }
  result.list = std::move(kept);
  if (ran > 0) result.depth = timed ? Engines::Depth::timed : Engines::Depth::ran;
  return result;
}

}  // namespace plan
