#include "trial/seen_work.hpp"

namespace plan {
namespace {

using KernelKind = Kernel::Kind;

// By a part of an operator's name. The rest work element by element.
constexpr auto kKindsByName = std::to_array<std::pair<const char*, KernelKind>>({
    {"batch_norm", KernelKind::batch_norm},
    {"_norm", KernelKind::row_norm},
    {"softmax", KernelKind::row_norm},
    {"pool", KernelKind::resampling},
    {"upsample", KernelKind::resampling},
    {"grid_sampler", KernelKind::resampling},
    {"roi_", KernelKind::resampling},
    {"sum", KernelKind::reduction},
    {"mean", KernelKind::reduction},
});

struct SeenTensor {
  Layout layout;  // Its strides are empty where that PyTorch does not give them.
  double bytes = 0;

  bool is_channels_last() const { return !layout.strides.empty() && layout.suggests_channels_last(); }
};

// Only the width of other types matters.
DType type_named(const std::string& name, Bytes size_bytes) {
  if (size_bytes == 2) return has_text(name, "BFloat") ? DType::bfloat16 : DType::float16;
  return size_bytes == 1 ? DType::uint8 : size_bytes == 4 ? DType::float32 : DType::float64;
}

Dims dims_from(const Json& numbers) {
  Dims dims;
  for (const Json& number : numbers) dims.push_back(number);
  return dims;
}

class SeenOperator {
 public:
  SeenOperator(const Json& json, const std::string& device) : name_(json.at("name")), json_(json) {
    for (const auto& [key, tensors] : {std::pair{"inputs", &inputs_}, {"outputs", &outputs_}}) {
      for (const Json& tensor : json.at(key)) {
        if (!tensor.is_null() && tensor.at(4) == device) tensors->push_back(tensor_from(tensor));
      }
    }
  }

  std::vector<Kernel> kernels(bool tf32, bool tf32_products) const {
    if (inputs_.empty() && outputs_.empty()) return {};
    if (name_.starts_with("convolution")) return convolution(tf32);
    if (has_item(Strings{"mm", "addmm", "bmm", "baddbmm", "_addmm_activation"}, name_)) {
      const Layout& left = inputs_.at(inputs_.size() - 2).layout;
      return {product_kernel({left.rank() == 3 ? left.shape[0] : 1, left.shape[left.rank() - 2],
                              left.shape.back(), inputs_.back().layout.shape.back()},
                             left.dtype, tf32_products)};
    }
    if (name_.starts_with("_scaled_dot_product")) {
      const size_t query = is_backward() ? 1 : 0;
      const Layout& layout = inputs_.at(query).layout;
      return {
          attention_kernel(layout.shape, inputs_.at(query + 2).layout.shape, layout.dtype, is_backward())};
    }
    return {sweep()};
  }

 private:
  static SeenTensor tensor_from(const Json& json) {
    SeenTensor tensor{.layout = {.dtype = type_named(json.at(2), json.at(3))}, .bytes = json.at(3)};
    const Json& strides = json.at(1);
    for (size_t axis = 0; axis < json.at(0).size(); ++axis)
      tensor.bytes *= !strides.empty() && strides.at(axis) == 0 ? 1 : json[0][axis].get<double>();
    if (std::ssize(json[0]) <= limits::kRank)
      tensor.layout = {dims_from(json[0]), dims_from(strides), tensor.layout.dtype};
    return tensor;
  }

  bool is_backward() const { return has_text(name_, "backward"); }

  std::vector<Kernel> convolution(bool tf32) const {
    const size_t first = is_backward() ? 1 : 0;  // The gradient comes before the layer's own operands.
    const SeenTensor& near = inputs_.at(first);
    const SeenTensor& filter = inputs_.at(first + 1);
    const SeenTensor& far = is_backward() ? inputs_[0] : outputs_.at(0);
    const bool is_transposed = json_.at("flags").at(0);
    // They end with the stride, the padding, the dilation and the output's padding.
    const Json& lists = json_.at("lists");
    CudnnOperation operation{.dtype = filter.layout.dtype,
                             .channels_last = near.is_channels_last() || filter.is_channels_last(),
                             .tf32 = tf32,
                             .input = (is_transposed ? far : near).layout.shape,
                             .filter = filter.layout.shape,
                             .output = (is_transposed ? near : far).layout.shape,
                             .stride = dims_from(lists.at(lists.size() - 4)),
                             .dilation = dims_from(lists.at(lists.size() - 2))};
    const Json& results = json_.at("outputs");
    std::vector<Kernel> all;
    for (size_t side = 0; side < (is_backward() ? 2 : 1); ++side) {
      if (side == 1) operation.kind = CudnnOperation::Kind::wgrad;
      if (!results.at(side).is_null()) all.push_back(kernel_of(operation));
    }
    if (is_backward() ? !results.at(2).is_null() : inputs_.size() > 2) {
      all.push_back({.kind = is_backward() ? KernelKind::reduction : KernelKind::strided,
                     .dtype = operation.dtype,
                     .traffic_bytes = (is_backward() ? 1 : 2) * far.bytes});
    }
    return all;
  }

  Kernel sweep() const {
    const SeenTensor& main = inputs_.empty() ? outputs_[0] : inputs_[0];
    Kernel kernel{.dtype = main.layout.dtype};
    const auto* const named =
        std::ranges::find_if(kKindsByName, [&](const auto& each) { return has_text(name_, each.first); });
    if (named != kKindsByName.end()) kernel.kind = named->second;
    const bool is_of_lists =
        name_.starts_with("_foreach") || name_.starts_with("_fused") || name_.starts_with("_amp");
    double read_bytes = 0;
    for (const SeenTensor& input : inputs_) {
      read_bytes += input.bytes;
      const bool lies_alike = input.layout.elements() == 1 || (input.layout.shape == main.layout.shape &&
                                                               input.layout.strides == main.layout.strides);
      if (kernel.kind == KernelKind::elementwise && !lies_alike && !is_of_lists)
        kernel.kind = KernelKind::strided;
    }
    if (name_ == "copy_" || name_ == "fill_" || name_ == "zero_") read_bytes -= main.bytes;
    if (kernel.kind == KernelKind::batch_norm && !is_backward() && json_.at("flags") != Json::array({true}))
      kernel.kind = KernelKind::frozen_norm;
    // It reads once for its statistics, and once more for its result.
    if (kernel.kind == KernelKind::batch_norm) read_bytes *= 2;
    if (kernel.kind == KernelKind::batch_norm && main.is_channels_last())
      kernel.kind = KernelKind::batch_norm_last;
    // One that returns nothing changes its first list, which is taken to be one of two.
    kernel.traffic_bytes = outputs_.empty() && is_of_lists ? 1.5 * read_bytes : read_bytes;
    for (const SeenTensor& output : outputs_) kernel.traffic_bytes += output.bytes;
    return kernel;
  }

  std::string name_;
  const Json& json_;
  std::vector<SeenTensor> inputs_;
  std::vector<SeenTensor> outputs_;
};

// DataParallel's process drives several.
std::string first_device(const Json& operators) {
  std::string first;
  for (const Json& each : operators) {
    for (const Json& tensor : each.at("inputs")) {
      if (!tensor.is_null() && (first.empty() || tensor.at(4) < first)) first = tensor[4];
    }
  }
  return first;
}

}  // namespace

std::vector<Kernel> kernels_seen(const Json& listing) try {
  const Json& operators = listing.at("operators");
  const std::string device = first_device(operators);
  std::vector<Kernel> all;
  for (const Json& json : operators) {
    for (Kernel kernel :
         SeenOperator(json, device).kernels(listing.at("tf32"), listing.at("tf32_products"))) {
      kernel.phase = parse_enum<Phase>("phase", json.at("phase").get<std::string>());
      kernel.times = 1 / listing.at("batches").get<double>();
      all.push_back(kernel);
    }
  }
  return all;
} catch (const std::exception&) {
  return {};
}

}  // namespace plan
