// How a config's batch is shared among its machines and GPUs.
#include "config/bind/bound_config.hpp"

#include <numeric>

namespace plan {

Stated<int64_t> BoundConfig::machines() const {
  return whole_number("machines", limits::kGpus).value_or(launch().machines);
}

std::optional<Stated<std::vector<int64_t>>> BoundConfig::gpus_on_each_machine() const {
  const Launch started = launch();
  const bool is_launchers_to_say = !started.launcher.empty() && !has("gpu_count");
  const auto count = is_launchers_to_say ? started.processes : whole_number("gpu_count", limits::kGpus);
  if (!count)
    return is_launchers_to_say && !has("gpu_list") ? std::nullopt
                                                   : whole_numbers("gpu_list", 0, limits::kGpus);
  Stated<std::vector<int64_t>> numbers{std::vector<int64_t>(count->value), count->where};
  std::iota(numbers.value.begin(), numbers.value.end(), 0);
  return numbers;
}

int64_t BoundConfig::machines_covered(int64_t gpus) const {
  const int64_t count = machines().value;
  const auto each = count > 1 ? gpus_on_each_machine() : std::nullopt;
  return each && std::ssize(each->value) * count == gpus ? count : 1;
}

int64_t BoundConfig::stated_batch_for(int64_t total, int64_t gpus) const {
  if (const auto reference = whole_number("reference_gpus", limits::kGpus))
    return total / gpus * reference->value;
  return total * (machines().value / machines_covered(gpus));
}

Claims BoundConfig::batch_claims(int gpus) const {
  Claims claims;
  claims.gpu_numbers = gpus_on_each_machine();
  if (claims.gpu_numbers && machines_covered(gpus) > 1) {
    claims.gpu_numbers->value.resize(gpus);
    std::iota(claims.gpu_numbers->value.begin(), claims.gpu_numbers->value.end(), 0);
  }
  const int64_t used = claims.gpu_numbers ? std::ssize(claims.gpu_numbers->value) : std::max(gpus, 1);
  claims.batch = whole_number("batch", limits::kBatch);
  if (const auto reference = claims.batch ? whole_number("reference_gpus", limits::kGpus) : std::nullopt) {
    if (claims.batch->value % reference->value != 0) {
      throw InputError(reference->where,
                       strf("the batch of {} does not divide over these {} GPUs, which the trainer requires",
                            claims.batch->value, reference->value));
    }
    claims.batch->value = claims.batch->value / reference->value * used;
  } else if (claims.batch) {
    claims.batch->value = ceil_div(claims.batch->value, machines().value / machines_covered(gpus));
  }
  claims.chunks = whole_numbers("chunks", 0, limits::kBatch);
  if (const auto each = whole_number("batch_per_gpu", limits::kBatch))
    claims.batch = {each->value * used, each->where};
  const auto first = whole_number("first_chunk", limits::kBatch);
  if (first && claims.batch && used > 1) {
    const int64_t rest = std::max<int64_t>(claims.batch->value - first->value, 0);
    claims.chunks = {{first->value}, first->where};
    for (int64_t i = 0; i < used - 1; ++i)
      claims.chunks->value.push_back(rest / (used - 1) + (i < rest % (used - 1) ? 1 : 0));
  }
  return claims;
}

}  // namespace plan
