#include "engines/cudnn.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "engines/simulation.hpp"
#include "os/files.hpp"
#include "os/python.hpp"

namespace plan {

namespace {

// cuDNN asks for cuBLASLt and the driver by name, and gets any loaded library that carries that name.
void* load_simulated_card_as(const std::string& soname) {
  const std::string image = simulated_card_named(soname);
  const int file = ::memfd_create("simulated-card", MFD_CLOEXEC);
  if (file < 0 || ::write(file, image.data(), image.size()) != std::ssize(image))
    throw MachineError(strf("plan's stand-in for {} cannot be unpacked: {}", soname, std::strerror(errno)));
  void* card = ::dlopen(strf("/proc/self/fd/{}", file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (card == nullptr)
    throw MachineError(strf("plan's stand-in for {} cannot be loaded: {}", soname, ::dlerror()));
  return card;
}

}  // namespace

Cudnn::Cudnn(const std::string& path, Blas blas) : folder_(std::filesystem::path(path).parent_path()) {
  // cuDNN loads its parts by name, and could get another installation's. Loading them by path first settles
  // that.
  const auto preload = [&](const char* part) {
    const std::string file = strf("{}/libcudnn_{}.so.9", folder_, part);
    if (is_file(file)) std::ignore = Library(file);
  };
  // cuDNN drops the engines that it compiles at run time unless it finds both a driver and NVRTC.
  if (blas == Blas::simulated) load_simulated_card_as("libcuda.so.1");
  preload("graph");
  library = Library(path);
  if (!library.loaded()) throw MachineError(library.error());
  // Without its own cuBLASLt cuDNN aborts, even with no device.
  if (blas == Blas::real) {
    companion("cublasLt");
  } else {
    void* card = load_simulated_card_as(strf("libcublasLt.so.{:02}", cuda_version() / 1000 % 100));
    if (blas == Blas::refusing) reinterpret_cast<void (*)()>(::dlsym(card, "plan_refuse_blas_handles"))();
  }
  if (blas != Blas::refusing) companion("nvrtc");
  for (const char* part : {"engines_precompiled", "engines_runtime_compiled", "heuristic"}) preload(part);
  if (blas == Blas::real) preload("ops");
}

int Cudnn::version() const { return static_cast<int>(library(abi::cudnnGetVersion)); }

int Cudnn::cuda_version() const { return static_cast<int>(library(abi::cudnnGetCudartVersion)); }

Library Cudnn::companion(const std::string& name) const {
  const int major = cuda_version() / 1000;
  const std::string file = strf("lib{}.so.{}", name, major);
  for (const std::string& folder :
       Strings{".", "../../cublas/lib", "../../cuda_nvrtc/lib", strf("../../cu{}/lib", major)}) {
    const std::string path = strf("{}/{}/{}", folder_, folder, file);
    if (!is_file(path)) continue;
    // NVRTC loads its builtins by name, and they are on no search path.
    for (const std::string& part :
         entries_starting_with(strf("{}/{}", folder_, folder), strf("lib{}-builtins.so.", name)))
      std::ignore = Library(part);
    return Library(path);
  }
  return Library(file);
}

void Cudnn::check(int status, const char* call) const {
  if (status != 0)
    throw CudnnRefusal(strf("{} failed with {}", call, library(abi::cudnnGetErrorString, status)));
}

Descriptor Cudnn::create(int type) const {
  abi::Handle raw = nullptr;
  check(library(abi::cudnnBackendCreateDescriptor, type, &raw), abi::cudnnBackendCreateDescriptor.name);
  return {raw, [this](abi::Handle descriptor) { library(abi::cudnnBackendDestroyDescriptor, descriptor); }};
}

Descriptor Cudnn::make(int type, const std::vector<Attribute>& attributes) const {
  Descriptor descriptor = create(type);
  for (const Attribute& a : attributes) {
    check(library(abi::cudnnBackendSetAttribute, descriptor.get(), a.name, a.type, a.count, a.values),
          abi::cudnnBackendSetAttribute.name);
  }
  check(library(abi::cudnnBackendFinalize, descriptor.get()), abi::cudnnBackendFinalize.name);
  return descriptor;
}

std::optional<int64_t> Cudnn::integer(const Descriptor& descriptor, int attribute) const {
  int64_t value = 0;
  int64_t count = 0;
  const int status =
      library(abi::cudnnBackendGetAttribute, descriptor.get(), attribute, abi::kTypeInt64, 1, &count, &value);
  return status == 0 ? std::optional(value) : std::nullopt;
}

int cudnn_data_type(DType dtype) {
  if (is_half(dtype)) return dtype == DType::float16 ? abi::kHalf : abi::kBfloat16;
  return dtype == DType::float64 ? abi::kDouble : abi::kFloat;
}

CudnnTarget absent_device(const Cudnn& cudnn, const std::string& description) {
  return {nullptr, cudnn.make(abi::kDeviceProperties, {{abi::kDeviceJson, abi::kTypeChar,
                                                        std::ssize(description), description.c_str()}})};
}

ConvolutionGraph::ConvolutionGraph(const Cudnn& cudnn, const CudnnTarget& target,
                                   const CudnnOperation& operation, Engines::Depth depth)
    : cudnn_(cudnn), target_(target), operation_(operation) {
  constexpr int64_t kFirstFew = 2;
  constexpr int64_t kEvery = 1000;
  engines_.source = target.handle != nullptr ? Source::measured : Source::queried;
  describe();
  // cuDNN's time goes with the number of engines that it is asked for.
  if (depth < Engines::Depth::all) {
    const bool is_first = depth == Engines::Depth::first;
    rank(abi::kHeuristicInstant, is_first ? kFirstFew : int64_t{Engines::kLeading});
    engines_.depth = depth;
    if (engines_.list.size() >= (is_first ? 1 : Engines::kLeading)) return;
    engines_.list.clear();
    configs_.clear();
  }
  engines_.depth = Engines::Depth::all;
  rank(abi::kHeuristicInstant, kEvery);
  rank(abi::kHeuristicFallback, kEvery);  // The buffer for PyTorch's trials covers these too.
}

void ConvolutionGraph::describe() {
  const CudnnOperation& p = operation_;
  const int data_type = cudnn_data_type(p.dtype);
  const int64_t alignment = 32;  // The most that PyTorch reports, and true of every whole tensor.
  const std::array<const Dims*, 3> shapes = {&p.input, &p.filter, &p.output};
  std::array<abi::Handle, 3> tensors{};
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Layout layout = packed(*shapes[i], p.dtype, p.channels_last);
    parts_.push_back(cudnn_.make(
        abi::kTensor, {{abi::kTensorDataType, abi::kTypeDataType, 1, &data_type},
                       {abi::kTensorDimensions, abi::kTypeInt64, layout.rank(), layout.shape.begin()},
                       {abi::kTensorStrides, abi::kTypeInt64, layout.rank(), layout.strides.begin()},
                       {abi::kTensorId, abi::kTypeInt64, 1, &kTensorIds[i]},
                       {abi::kTensorAlignment, abi::kTypeInt64, 1, &alignment}}));
    tensors[i] = parts_.back().get();
  }
  const bool wide = p.dtype == DType::float64;
  const int64_t axes = p.stride.size();
  parts_.push_back(cudnn_.make(
      abi::kConvolution, {{abi::kComputeType, abi::kTypeDataType, 1, wide ? &abi::kDouble : &abi::kFloat},
                          {abi::kConvolutionMode, abi::kTypeConvolutionMode, 1, &abi::kCrossCorrelation},
                          {abi::kSpatialDims, abi::kTypeInt64, 1, &axes},
                          {abi::kPrePaddings, abi::kTypeInt64, axes, p.padding.begin()},
                          {abi::kPostPaddings, abi::kTypeInt64, axes, p.padding.begin()},
                          {abi::kDilations, abi::kTypeInt64, axes, p.dilation.begin()},
                          {abi::kFilterStrides, abi::kTypeInt64, axes, p.stride.begin()}}));
  abi::Handle convolution = parts_.back().get();

  struct Direction {
    int type, alpha, beta, convolution, input, filter, output;
  };
  using namespace abi;
  constexpr std::array<Direction, 3> kDirections = {{
      {kForward, kForwardAlpha, kForwardBeta, kForwardConvolution, kForwardInput, kForwardFilter,
       kForwardOutput},
      {kDgrad, kDgradAlpha, kDgradBeta, kDgradConvolution, kDgradInput, kDgradFilter, kDgradOutput},
      {kWgrad, kWgradAlpha, kWgradBeta, kWgradConvolution, kWgradInput, kWgradFilter, kWgradOutput},
  }};
  const Direction& d = kDirections.at(static_cast<size_t>(p.kind));
  const std::array<float, 2> blend = {1, 0};
  const std::array<double, 2> wide_blend = {1, 0};
  const auto factor = [&](int name, size_t which) {
    return wide ? Cudnn::Attribute{name, kTypeDouble, 1, &wide_blend[which]}
                : Cudnn::Attribute{name, kTypeFloat, 1, &blend[which]};
  };
  parts_.push_back(cudnn_.make(d.type, {{d.input, kTypeDescriptor, 1, tensors.data()},
                                        {d.filter, kTypeDescriptor, 1, &tensors[1]},
                                        {d.output, kTypeDescriptor, 1, &tensors[2]},
                                        {d.convolution, kTypeDescriptor, 1, &convolution},
                                        factor(d.alpha, 0),
                                        factor(d.beta, 1)}));
  Handle node = parts_.back().get();
  std::vector<Cudnn::Attribute> attributes = {{kGraphOperations, kTypeDescriptor, 1, &node}};
  if (target_.handle != nullptr) attributes.push_back({kGraphHandle, kTypeHandle, 1, &target_.handle});
  graph_ = cudnn_.make(kGraph, attributes);
}

void ConvolutionGraph::rank(int mode, int64_t most) {
  abi::Handle graph = graph_.get();
  abi::Handle device = target_.device.get();
  std::vector<Cudnn::Attribute> attributes = {{abi::kHeuristicsGraph, abi::kTypeDescriptor, 1, &graph},
                                              {abi::kHeuristicsMode, abi::kTypeHeuristicMode, 1, &mode}};
  if (device != nullptr) attributes.push_back({abi::kHeuristicsDevice, abi::kTypeDescriptor, 1, &device});
  const Descriptor heuristics = parts_.emplace_back(cudnn_.make(abi::kHeuristics, attributes));
  const auto get = [&](const Descriptor& from, int name, int type, int64_t room, void* into) {
    int64_t count = 0;
    cudnn_.check(cudnn_.library(abi::cudnnBackendGetAttribute, from.get(), name, type, room, &count, into),
                 abi::cudnnBackendGetAttribute.name);
    return count;
  };
  std::vector<Descriptor> configs(
      std::min(get(heuristics, abi::kHeuristicsResults, abi::kTypeDescriptor, 0, nullptr), most));
  if (configs.empty()) return;
  std::vector<abi::Handle> raw;
  for (Descriptor& config : configs) {
    config = cudnn_.create(abi::kEngineConfig);
    raw.push_back(config.get());
  }
  // Fewer come back than were promised.
  configs.resize(
      std::min(get(heuristics, abi::kHeuristicsResults, abi::kTypeDescriptor, std::ssize(raw), raw.data()),
               std::ssize(raw)));

  for (const Descriptor& config : configs) {
    const Descriptor engine = cudnn_.create(abi::kEngine);
    abi::Handle raw_engine = engine.get();
    get(config, abi::kConfigEngine, abi::kTypeDescriptor, 1, &raw_engine);
    std::vector<int> notes(32);
    notes.resize(get(engine, abi::kEngineNotes, abi::kTypeNumericalNote, std::ssize(notes), notes.data()));
    const bool needs_tf32 = operation_.dtype == DType::float32 && has_item(notes, abi::kNoteTensorCore);
    if (has_item(notes, abi::kNoteDownConvert) || (needs_tf32 && !operation_.tf32)) continue;
    if (operation_.deterministic && has_item(notes, abi::kNoteNondeterministic)) continue;
    std::optional<Bytes> workspace = cudnn_.integer(config, abi::kConfigWorkspace);
    if (!workspace && target_.handle != nullptr) {  // Older releases tell it only for a finished plan.
      if (const Descriptor plan = plan_for(config)) workspace = cudnn_.integer(plan, abi::kPlanWorkspace);
    }
    if (!workspace) continue;
    engines_.list.push_back({static_cast<int>(cudnn_.integer(engine, abi::kEngineIndex).value_or(0)),
                             static_cast<int>(configs_.size()),
                             std::clamp<Bytes>(*workspace, 0, limits::kTensorBytes)});
    engines_.list.back().fourier = has_item(notes, abi::kNoteFourier);
    configs_.push_back(config);
  }
}

Descriptor ConvolutionGraph::plan_for(const Descriptor& config) const {
  abi::Handle raw = config.get();
  try {
    return cudnn_.make(abi::kPlan, {{abi::kPlanHandle, abi::kTypeHandle, 1, &target_.handle},
                                    {abi::kPlanConfig, abi::kTypeDescriptor, 1, &raw}});
  } catch (const CudnnRefusal&) {
    return nullptr;
  }
}

Descriptor ConvolutionGraph::plan(const Engine& engine) const {
  return engine.position < std::ssize(configs_) ? plan_for(configs_[engine.position]) : nullptr;
}

}  // namespace plan
