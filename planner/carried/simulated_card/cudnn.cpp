// cuDNN. The real one ranks the engines and sizes their workspace, from a description in place of the handle.
#include <dlfcn.h>

#include <cmath>
#include <map>
#include <mutex>

#include "carried/simulated_card/cards.hpp"

namespace plan::simulated {
namespace {

template <class Result, class... Parameters, class... Arguments>
Result real(const abi::Symbol<Result(Parameters...)>& symbol, Arguments... arguments) {
  static void* const library = ::dlopen("libcudnn.so.9", RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) refuse("a cuDNN to ask, since this PyTorch does not load libcudnn.so.9");
  return reinterpret_cast<Result (*)(Parameters...)>(::dlsym(library, symbol.name))(arguments...);
}

Handle describe(const Card& card) {
  Handle device = nullptr;
  if (real(abi::cudnnBackendCreateDescriptor, abi::kDeviceProperties, &device) != kSuccess ||
      real(abi::cudnnBackendSetAttribute, device, abi::kDeviceJson, abi::kTypeChar,
           std::ssize(card.description), card.description.c_str()) != kSuccess ||
      real(abi::cudnnBackendFinalize, device) != kSuccess)
    refuse("a cuDNN that answers without a card; name one from 9.8 on with --cudnn");
  return device;
}

int set_device(Handle descriptor, int attribute) {
  static std::mutex lock;
  static auto* const devices = new std::map<int, Handle>;
  const std::lock_guard held(lock);
  Handle& device = (*devices)[current_device()];
  if (device == nullptr) device = describe(visible_cards()[current_device()]);
  return real(abi::cudnnBackendSetAttribute, descriptor, attribute, abi::kTypeDescriptor, 1, &device);
}

// Batch norm's own memory cannot be asked without a card. Only channels-last half precision has any.
int none(size_t* bytes) {
  *bytes = 0;
  return kSuccess;
}

}  // namespace

int cudnn_cuda_version() { return static_cast<int>(real(abi::cudnnGetCudartVersion)); }

float& last_engine_milliseconds() {
  thread_local float milliseconds = 1;
  return milliseconds;
}

int cudnnCreate(Handle* handle) { return new_handle(handle); }

int cudnnGetStream(Handle /*handle*/, Handle* stream) {
  *stream = nullptr;
  return kSuccess;
}

int cudnnBackendSetAttribute(Handle descriptor, int attribute, int type, int64_t count, const void* values) {
  if (attribute == abi::kGraphHandle) return kSuccess;
  if (attribute == abi::kPlanHandle) return set_device(descriptor, kPlanDevice);
  if (attribute == abi::kHeuristicsGraph) set_device(descriptor, abi::kHeuristicsDevice);
  if (attribute == kEngineGraph) set_device(descriptor, kEngineDevice);
  return real(abi::cudnnBackendSetAttribute, descriptor, attribute, type, count, values);
}

// Any engine that autotuning times may win on a real card. The more workspace one takes, the quicker it is
// here.
int cudnnBackendExecute(Handle /*handle*/, Handle plan, Handle /*arguments*/) {
  constexpr float kAddressBits = 64;
  int64_t workspace_bytes = 0;
  int64_t count = 0;
  real(abi::cudnnBackendGetAttribute, plan, abi::kPlanWorkspace, abi::kTypeInt64, 1, &count,
       &workspace_bytes);
  last_engine_milliseconds() = kAddressBits - std::log2(static_cast<float>(workspace_bytes + 1));
  return kSuccess;
}

int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(Handle, int, int, Handle, Handle, Handle, Handle,
                                                             Handle, size_t* bytes) {
  return none(bytes);
}

int cudnnGetBatchNormalizationBackwardExWorkspaceSize(Handle, int, int, Handle, Handle, Handle, Handle,
                                                      Handle, Handle, Handle, size_t* bytes) {
  return none(bytes);
}

int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(Handle, int, int, Handle, Handle, size_t* bytes) {
  return none(bytes);
}

}  // namespace plan::simulated
