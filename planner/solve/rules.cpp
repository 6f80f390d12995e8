#include "solve/rules.hpp"

#include "answer/findings/rules.hpp"
#include "schedule/replicas.hpp"

namespace plan {
namespace {

// The number of GPUs that the run will use, or 0 when that is not known.
size_t check_gpu_list(const Job& job, const Claims& claims, Findings& findings) {
  const size_t present = job.gpus.size();
  if (!claims.gpu_numbers) return present;
  const std::vector<int64_t>& numbers = claims.gpu_numbers->value;
  const auto exists = [&](int64_t number) {
    return std::any_of(job.gpus.begin(), job.gpus.end(), [&](const Gpu& gpu) {
      return !gpu.ordinal || *gpu.ordinal == number || gpu.entry == std::to_string(number);
    });
  };
  if (present > 0 && (numbers.size() > present || !std::all_of(numbers.begin(), numbers.end(), exists))) {
    findings.emplace_back(NoSuchGpu{numbers, std::ssize(job.gpus)}, claims.gpu_numbers->where);
  }
  return present > 0 ? std::min(present, numbers.size()) : numbers.size();
}

void check_chunk_list(const Job& job, const Claims& claims, size_t gpus, Findings& findings) {
  if (!claims.chunks) return;
  const auto& [chunks, where] = *claims.chunks;
  const int64_t sum = std::accumulate(chunks.begin(), chunks.end(), int64_t{0});
  if (claims.batch && claims.batch->value != sum)
    findings.emplace_back(ChunksMissBatch{sum, claims.batch->value}, where);
  if ((gpus > 0 && chunks.size() > gpus) || (chunks.size() < gpus && job.split() == Split::free))
    findings.emplace_back(ChunksMissGpus{std::ssize(chunks), static_cast<int64_t>(gpus)}, where);
  const auto count = static_cast<int>(chunks.size());
  const bool rest_is_even =
      count < 2 || (std::is_sorted(chunks.rbegin(), chunks.rend() - 1) && chunks[1] - chunks.back() <= 1);
  if (job.split() == Split::even ? chunks != default_split(job, sum, count)
                                 : job.split() != Split::free && !rest_is_even) {
    findings.emplace_back(UnevenChunks{chunks, job.split() != Split::even}, where);
  }
}

void check_chunk_sizes(const Job& job, const Claims& claims, size_t gpus, Findings& findings) {
  std::optional<Stated<std::vector<int64_t>>> chunks = claims.chunks;
  if (!chunks && claims.batch) {
    const auto count = static_cast<int>(std::max<size_t>(gpus, 1));
    // A trainer that takes any split can leave GPUs out, so there only the total has to reach the least
    // chunk.
    chunks = {default_split(job, claims.batch->value, job.split() == Split::even ? count : 1),
              claims.batch->where};
    if (is_distributed(job.workload, count) && claims.batch->value % count != 0)
      findings.emplace_back(IndivisibleBatch{count}, chunks->where);
  }
  if (!chunks) return;
  const int64_t smallest = *std::min_element(chunks->value.begin(), chunks->value.end());
  if (smallest < job.least_chunk())
    findings.emplace_back(ChunkTooSmall{std::max<int64_t>(smallest, 0), job.least_chunk()}, chunks->where);
}

SizeRule size_rule(const Workload& workload) {
  return workload.mode == Mode::infer && workload.testing().any_size ? SizeRule()
                                                                     : workload.model.trainer.sizes;
}

std::optional<IllegalInput> input_fault(const Workload& workload, Size input) {
  using Cause = IllegalInput::Cause;
  const SizeRule rule = size_rule(workload);
  const Size usual = workload.training().input;
  if (rule.fixed && input != usual) return IllegalInput{Cause::fixed, input, usual};
  for (const auto& [side, own] : {std::pair(input.depth, rule.for_depth()), std::pair(input.height, rule),
                                  std::pair(input.width, rule)}) {
    if (side == 0 || own.allows(side)) continue;
    IllegalInput fault{Cause::side, input, usual, side};
    const int64_t below = own.index_at_most(side);
    if (below > 0) fault.nearest_sides.push_back(own.side_at(below));
    fault.nearest_sides.push_back(own.side_at(below + 1));
    return fault;
  }
  if (rule.square && workload.mode == Mode::train && input.height != input.width)
    return IllegalInput{Cause::not_square, input, usual};
  try {
    if (input != usual)
      shared_graph(workload.model, {.batch = workload.training().least_chunk,
                                    .input = input,
                                    .testing = workload.mode == Mode::infer});
  } catch (const ShapeError& error) {
    return IllegalInput{.cause = Cause::rejected, .input = input, .usual = usual, .error = error.what()};
  }
  return std::nullopt;
}

void check_sizes(const Job& job, const Claims& claims, Findings& findings) {
  const Stated<Size> input = claims.input.value_or(Stated<Size>{job.workload.training().input});
  if (const auto fault = claims.input ? input_fault(job.workload, input.value) : std::nullopt) {
    findings.emplace_back(*fault, input.where);
    return;
  }
  const Size output = job.workload.model.trainer.sizes.output_for(input.value);
  if (claims.output && claims.output->value != output)
    findings.emplace_back(WrongOutput{claims.output->value, input.value, output}, claims.output->where);
}

void check_scale_list(const Testing& testing, const Stated<std::vector<double>>& scales, Findings& findings) {
  if (testing.required_scale && !has_item(scales.value, *testing.required_scale))
    findings.emplace_back(RequiredScaleMissing{*testing.required_scale}, scales.where);
  if (testing.one_scale && scales.value.size() > 1) findings.emplace_back(SeveralScales{}, scales.where);
}

}  // namespace

Size nearest_legal_input(const Workload& workload, Size input) {
  const SizeRule rule = size_rule(workload);
  Size legal = input;
  for (int64_t* side : {&legal.height, &legal.width}) {
    if (!rule.allows(*side)) *side = rule.nearest_to(*side);
  }
  if (const SizeRule own = rule.for_depth(); legal.is_volume() && !own.allows(legal.depth))
    legal.depth = own.nearest_to(legal.depth);
  return input_fault(workload, legal) ? workload.training().input : legal;
}

Findings check_claims(const Job& job, const Claims& claims) {
  Findings findings;
  const size_t gpus = check_gpu_list(job, claims, findings);
  check_chunk_list(job, claims, gpus, findings);
  check_chunk_sizes(job, claims, gpus, findings);
  check_sizes(job, claims, findings);
  if (claims.scales) check_scale_list(job.workload.testing(), *claims.scales, findings);
  return findings;
}

}  // namespace plan
