// Every convolution has three engines, ranked 1, 2, 3. Their workspaces are twice the input, half of it and
// nothing, and engine 2 is the fastest. Running a layer in memory that is not allocated, or that overlaps,
// poisons the context.
#include <cudnn.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <vector>

#include "stand_in.hpp"

namespace {

bool is_live = false;  // It has a handle, and so a device.

constexpr int64_t kEngines = 3;

struct FakeDescriptor {
  cudnnBackendDescriptorType_t type = CUDNN_BACKEND_TENSOR_DESCRIPTOR;
  std::map<int, std::vector<int64_t>> numbers;  // Pointers too.
  // Handed down from the tensors to the operation, the graph, the engine and the plan.
  std::map<int64_t, int64_t> tensor_bytes;
  int64_t filters = 0;
  int64_t engine = 0;
  bool live = false;

  int64_t workspace_bytes() const {
    return engine == 1 ? 2 * tensor_bytes.at('x') : engine == 2 ? tensor_bytes.at('x') / 2 : 0;
  }
  void inherit(const FakeDescriptor& part) {
    tensor_bytes.insert(part.tensor_bytes.begin(), part.tensor_bytes.end());
    filters = std::max(filters, part.filters);
    engine = std::max(engine, part.engine);
    live = live || part.live;
  }
};

FakeDescriptor& fake(const void* descriptor) {
  return *static_cast<FakeDescriptor*>(const_cast<void*>(descriptor));
}

using Span = std::pair<const void*, int64_t>;

cudnnStatus_t run_layer(std::vector<Span> spans) {
  std::erase_if(spans, [](const Span& span) { return span.second == 0; });
  std::sort(spans.begin(), spans.end());
  for (size_t i = 0; i < spans.size(); ++i) {
    const bool overlaps =
        i > 0 && static_cast<const char*>(spans[i - 1].first) + spans[i - 1].second > spans[i].first;
    if (overlaps || !stand_in::is_allocated(spans[i].first, spans[i].second)) stand_in::poison_context();
  }
  stand_in::record("layer", 0);
  return CUDNN_STATUS_SUCCESS;
}

int64_t map_bytes(cudnnTensorDescriptor_t descriptor) { return fake(descriptor).tensor_bytes.at(0); }

cudnnStatus_t tell(size_t* size, size_t bytes) {
  *size = bytes;
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

size_t cudnnGetVersion() { return 91002; }
size_t cudnnGetCudartVersion() { return stand_in::fault("newer-cudnn") != 0 ? 13000 : 12080; }
const char* cudnnGetErrorString(cudnnStatus_t status) {
  return status == CUDNN_STATUS_NOT_INITIALIZED ? "CUDNN_STATUS_NOT_INITIALIZED"
                                                : "CUDNN_STATUS_NOT_SUPPORTED";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  is_live = true;
  static FakeDescriptor only;
  *handle = reinterpret_cast<cudnnHandle_t>(&only);
  return stand_in::fault("no-handle") != 0 ? CUDNN_STATUS_NOT_INITIALIZED : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t) { return CUDNN_STATUS_SUCCESS; }

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* descriptor) {
  *descriptor = reinterpret_cast<cudnnBackendDescriptor_t>(new FakeDescriptor{type});
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  delete &fake(descriptor);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count, const void* values) {
  FakeDescriptor& self = fake(descriptor);
  std::vector<int64_t>& numbers = self.numbers[name];
  if (type == CUDNN_TYPE_HANDLE) self.live = true;
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) self.inherit(fake(*static_cast<void* const*>(values)));
  if (type == CUDNN_TYPE_DATA_TYPE || type == CUDNN_TYPE_HEUR_MODE)
    numbers = {*static_cast<const int*>(values)};
  if (type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR) {
    numbers.resize(count);
    std::memcpy(numbers.data(), values, count * sizeof(int64_t));
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  FakeDescriptor& self = fake(descriptor);
  if (self.type == CUDNN_BACKEND_TENSOR_DESCRIPTOR) {
    const std::vector<int64_t>& sizes = self.numbers.at(CUDNN_ATTR_TENSOR_DIMENSIONS);
    const int64_t id = self.numbers.at(CUDNN_ATTR_TENSOR_UNIQUE_ID)[0];
    int64_t bytes = self.numbers.at(CUDNN_ATTR_TENSOR_DATA_TYPE)[0] == CUDNN_DATA_FLOAT ? 4 : 2;
    for (const int64_t size : sizes) bytes *= size;
    self.tensor_bytes[id] = bytes;
    if (id == 'w') self.filters = sizes[0];
  }
  // As a real one does when it misses a function of cuBLASLt.
  if (self.type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR && self.filters == stand_in::fault("query-abort"))
    std::abort();
  const bool refused =
      self.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR && self.engine == stand_in::fault("unsupported");
  return refused ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t, int64_t room, int64_t* count,
                                       void* values) {
  const FakeDescriptor& self = fake(descriptor);
  const auto handle = [&](int64_t index) -> FakeDescriptor& {
    return fake(static_cast<void**>(values)[index]);
  };
  const std::string description = "{\"deviceName\":\"stand-in\"}";
  *count = 1;
  switch (name) {
    case CUDNN_ATTR_ENGINEHEUR_RESULTS:  // Like the real one, it promises more than it gives.
      *count = room == 0 ? kEngines + 2 : std::min(room, kEngines);
      for (int64_t i = 0; i < *count && room > 0; ++i) {
        handle(i).inherit(self);
        handle(i).engine = is_live && stand_in::fault("other-ranking") != 0 ? kEngines - i : i + 1;
      }
      break;
    case CUDNN_ATTR_ENGINECFG_ENGINE: handle(0).inherit(self); break;
    case CUDNN_ATTR_ENGINE_GLOBAL_INDEX: *static_cast<int64_t*>(values) = self.engine; break;
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE: *count = 0; break;
    case CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE:
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
      *static_cast<int64_t*>(values) = self.workspace_bytes();
      break;
    case CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION:
      *count = std::ssize(description);
      if (room > 0) description.copy(static_cast<char*>(values), room);
      break;
    default: return CUDNN_STATUS_NOT_SUPPORTED;
  }
  return CUDNN_STATUS_SUCCESS;
}

// crash:N, hang:N, sticky:N and no-run:N strike the convolution with N filters. With kernels:MIB a process's
// first convolution loads that much for good, and with late-kernel:MIB every one needs that much free.
cudnnStatus_t cudnnBackendExecute(cudnnHandle_t, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack) {
  const FakeDescriptor& self = fake(plan);
  if (self.filters == stand_in::fault("crash")) std::abort();
  if (self.filters == stand_in::fault("sticky") || !self.live) stand_in::poison_context();
  if (self.filters == stand_in::fault("hang")) stand_in::record("hang", 0);
  while (self.filters == stand_in::fault("hang")) ::pause();
  static bool has_kernels = false;
  has_kernels = has_kernels || stand_in::load_kernel(stand_in::fault("kernels") << 20);
  const int64_t late_bytes = stand_in::fault("late-kernel") << 20;
  if (!has_kernels || !stand_in::load_kernel(late_bytes) || !stand_in::load_kernel(-late_bytes) ||
      self.filters == stand_in::fault("no-run"))
    return CUDNN_STATUS_EXECUTION_FAILED;
  const auto& numbers = fake(pack).numbers;
  const auto pointer = [&](int name, size_t index) {
    return reinterpret_cast<const void*>(numbers.at(name).at(index));  // NOLINT(performance-no-int-to-ptr)
  };
  std::vector<Span> spans = {{pointer(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 0), self.workspace_bytes()}};
  for (size_t i = 0; i < 3; ++i) {
    spans.emplace_back(pointer(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, i),
                       self.tensor_bytes.at(numbers.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).at(i)));
  }
  stand_in::spend_milliseconds(self.engine == 2 ? 1 : 4);
  return run_layer(spans);
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* descriptor) {
  *descriptor = reinterpret_cast<cudnnTensorDescriptor_t>(new FakeDescriptor);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t descriptor) {
  delete &fake(descriptor);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t descriptor, cudnnDataType_t type, int rank,
                                         const int* sizes, const int* strides) {
  fake(descriptor).tensor_bytes[0] = int64_t{type == CUDNN_DATA_FLOAT ? 4 : 2} * sizes[0] * strides[0];
  return rank >= 4 ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED;
}

cudnnStatus_t cudnnDeriveBNTensorDescriptor(cudnnTensorDescriptor_t, cudnnTensorDescriptor_t,
                                            cudnnBatchNormMode_t) {
  return CUDNN_STATUS_SUCCESS;
}

using Tensor = cudnnTensorDescriptor_t;

cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(cudnnHandle_t, cudnnBatchNormMode_t,
                                                                       cudnnBatchNormOps_t, Tensor, Tensor,
                                                                       Tensor, Tensor,
                                                                       cudnnActivationDescriptor_t,
                                                                       size_t* size) {
  return tell(size, 4096);
}

cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(cudnnHandle_t, cudnnBatchNormMode_t,
                                                                cudnnBatchNormOps_t, Tensor, Tensor, Tensor,
                                                                Tensor, Tensor, Tensor,
                                                                cudnnActivationDescriptor_t, size_t* size) {
  return tell(size, 8192);
}

cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(cudnnHandle_t, cudnnBatchNormMode_t,
                                                                   cudnnBatchNormOps_t,
                                                                   cudnnActivationDescriptor_t, Tensor maps,
                                                                   size_t* size) {
  return tell(size, map_bytes(maps) / 32);
}

cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(
    cudnnHandle_t, cudnnBatchNormMode_t, cudnnBatchNormOps_t, const void*, const void*, Tensor maps,
    const void* x, Tensor, const void*, Tensor, void* y, Tensor, const void* scale, const void* bias, double,
    void*, void*, double, void* mean, void* deviation, cudnnActivationDescriptor_t, void* workspace, size_t,
    void* reserve, size_t) {
  const int64_t bytes = map_bytes(maps);
  return run_layer({{x, bytes},
                    {y, bytes},
                    {scale, 4},
                    {bias, 4},
                    {mean, 4},
                    {deviation, 4},
                    {workspace, 4096},
                    {reserve, bytes / 32}});
}

cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t, cudnnBatchNormMode_t, cudnnBatchNormOps_t, const void*, const void*, const void*,
    const void*, Tensor maps, const void* x, Tensor, const void*, Tensor, const void* dy, Tensor, void*,
    Tensor, void* dx, Tensor, const void* scale, const void*, void* scale_grad, void* bias_grad, double,
    const void*, const void*, cudnnActivationDescriptor_t, void* workspace, size_t, void* reserve, size_t) {
  const int64_t bytes = map_bytes(maps);
  return run_layer({{x, bytes},
                    {dy, bytes},
                    {dx, bytes},
                    {scale, 4},
                    {scale_grad, 4},
                    {bias_grad, 4},
                    {workspace, 8192},
                    {reserve, bytes / 32}});
}
