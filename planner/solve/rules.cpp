#include "solve/rules.hpp"

#include "schedule/replicas.hpp"

namespace plan {
namespace {

std::string plural(size_t count, std::string_view noun) {
  return strf("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void add_fault(Findings& findings, FindingCode code, const Location& where, std::string message) {
  findings.push_back({.code = code, .message = std::move(message), .where = where});
}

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
    add_fault(findings, FindingCode::chunk_count, claims.gpu_numbers->where,
              strf("this asks for GPU {}, but the machine has {}, which fails as 'invalid device ordinal'. "
                   "Name only "
                   "the GPUs that are there",
                   join(numbers, ","), plural(present, "GPU")));
  }
  return present > 0 ? std::min(present, numbers.size()) : numbers.size();
}

void check_chunk_list(const Job& job, const Claims& claims, size_t gpus, Findings& findings) {
  if (!claims.chunks) return;
  const auto& [chunks, where] = *claims.chunks;
  const int64_t sum = std::accumulate(chunks.begin(), chunks.end(), int64_t{0});
  if (claims.batch && claims.batch->value != sum) {
    add_fault(findings, FindingCode::chunk_sum, where,
              strf("the chunks add up to {}, but the batch is {}. Set the batch to {}, or change the chunks "
                   "to match",
                   sum, claims.batch->value, sum));
  }
  if (gpus > 0 && chunks.size() > gpus) {
    add_fault(
        findings, FindingCode::chunk_count, where,
        strf("there are {} for {}, which fails as 'invalid device ordinal'. Give one chunk for each GPU",
             plural(chunks.size(), "chunk"), plural(gpus, "GPU")));
  } else if (chunks.size() < gpus && job.split() == Split::free) {
    add_fault(findings, FindingCode::chunk_count, where,
              strf("there is no chunk for some of the GPUs: {} for {}. Give one chunk for each GPU, or hide "
                   "the rest with CUDA_VISIBLE_DEVICES",
                   plural(chunks.size(), "chunk"), plural(gpus, "GPU")));
  }
  const auto count = static_cast<int>(chunks.size());
  const bool rest_is_even =
      count < 2 || (std::is_sorted(chunks.rbegin(), chunks.rend() - 1) && chunks[1] - chunks.back() <= 1);
  if (job.split() == Split::even ? chunks != default_split(job, sum, count)
                                 : job.split() != Split::free && !rest_is_even) {
    add_fault(findings, FindingCode::chunk_split, where,
              strf("this trainer cannot split a batch as {}, since it shares the batch evenly{}",
                   join(chunks, ","), job.split() == Split::even ? "" : " after the first GPU"));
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
    if (is_distributed(job.workload, count) && claims.batch->value % count != 0) {
      add_fault(findings, FindingCode::chunk_split, chunks->where,
                strf("every process takes the same batch, so the total must be a multiple of {}", count));
    }
  }
  if (!chunks) return;
  const int64_t smallest = *std::min_element(chunks->value.begin(), chunks->value.end());
  if (smallest < job.least_chunk()) {
    add_fault(
        findings, FindingCode::chunk_too_small, chunks->where,
        strf(
            "a GPU would get {}, but this model needs at least {} on each. Raise the chunk or use fewer GPUs",
            plural(std::max<int64_t>(smallest, 0), "image"), job.least_chunk()));
  }
}

SizeRule size_rule(const Workload& workload) {
  return workload.mode == Mode::infer && workload.testing().any_size ? SizeRule()
                                                                     : workload.model.trainer.sizes;
}

std::string input_fault(const Workload& workload, Size input) {
  const SizeRule rule = size_rule(workload);
  const Size usual = workload.training().input;
  if (rule.fixed && input != usual) return strf("this model only takes {}", format_size(usual));
  for (const auto& [side, own] : {std::pair(input.depth, rule.for_depth()), std::pair(input.height, rule),
                                  std::pair(input.width, rule)}) {
    if (side == 0 || own.allows(side)) continue;
    const int64_t below = own.index_at_most(side);
    return strf("the network's skip connections reject a side of {}. Use {}{}", side,
                below > 0 ? strf("{} or ", own.side_at(below)) : "", own.side_at(below + 1));
  }
  if (rule.square && workload.mode == Mode::train && input.height != input.width)
    return "this trainer only takes squares";
  try {
    if (input != usual)
      shared_graph(workload.model, {.batch = workload.training().least_chunk,
                                    .input = input,
                                    .testing = workload.mode == Mode::infer});
  } catch (const ShapeError& error) {
    return strf("the network rejects it ({}). Use a size like {}", error.what(), format_size(usual));
  }
  return "";
}

void check_sizes(const Job& job, const Claims& claims, Findings& findings) {
  const Size input = claims.input ? claims.input->value : job.workload.training().input;
  const std::string fault = claims.input ? input_fault(job.workload, input) : "";
  if (claims.input && !fault.empty()) {
    add_fault(findings, FindingCode::input_size, claims.input->where,
              strf("input {}: {}", format_size(input), fault));
  }
  const Size output = job.workload.model.trainer.sizes.output_for(input);
  if (claims.output && claims.output->value != output && fault.empty()) {
    add_fault(findings, FindingCode::output_size, claims.output->where,
              strf("the output size is {}, but an input of {} gives {}. Set it to that",
                   format_size(claims.output->value), format_size(input), format_size(output)));
  }
}

void check_scale_list(const Testing& testing, const Stated<std::vector<double>>& scales, Findings& findings) {
  if (testing.required_scale && !has_item(scales.value, *testing.required_scale)) {
    add_fault(findings, FindingCode::test_scales, scales.where,
              strf("the test scales must include {}. Add it", format_number(*testing.required_scale)));
  }
  if (testing.one_scale && scales.value.size() > 1) {
    add_fault(findings, FindingCode::test_scales, scales.where,
              "this trainer takes exactly one test scale. Keep one");
  }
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
  return input_fault(workload, legal).empty() ? legal : workload.training().input;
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
