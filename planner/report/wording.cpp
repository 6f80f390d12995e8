#include "report/wording.hpp"

namespace plan {
namespace {

using Question = Result::Question;

std::string batch_on_gpus(const Result& result) {
  const Placement& setting = result.setting;
  return strf("{}{} at {} on {}", setting.total(),
              setting.chunks.size() > 1 ? " as " + format_chunks(setting.chunks) : "",
              format_size(*std::max_element(setting.inputs.begin(), setting.inputs.end())),
              describe_gpus(result.gpus));
}

std::string format_largest(const LargestScale& largest) {
  return largest.unbounded ? "unbounded, since the image is tiled"
         : largest.scale   ? format_number(*largest.scale)
                           : "none";
}

std::string workspace_assumption(const Result& result) {
  const GpuResult& gpu = result.gpus[0];
  if (!gpu.assessment->replay.source) return "no layer runs in cuDNN";
  if (gpu.source == Source::measured) return strf("measured on the card with cuDNN {}", gpu.cudnn_version);
  if (gpu.source == Source::queried)
    return strf("queried from cuDNN {} without running on the card", gpu.cudnn_version);
  if (result.workload.framework.behaviours.cudnn_api != CudnnApi::engines) {
    return "estimated by formula, since this framework uses cuDNN's older algorithms";
  }
  return "estimated by formula, since no cuDNN here answers for this card. " +
         CudnnBuilds::how_to_get_one(gpu.gpu.card);
}

}  // namespace

std::string format_chunks(const std::vector<int64_t>& chunks) {
  constexpr ptrdiff_t kLongestSpeltOut = 3;
  Strings runs;
  for (auto run = chunks.begin(); run != chunks.end();) {
    auto end = std::find_if(run, chunks.end(), [&](int64_t chunk) { return chunk != *run; });
    if (end - run <= kLongestSpeltOut) end = run + 1;
    runs.push_back(end - run > 1 ? strf("{} x {}", end - run, *run) : std::to_string(*run));
    run = end;
  }
  return strf("[{}]", join(runs, ", "));
}

std::string format_scales(const std::vector<double>& scales) {
  Strings texts;
  for (const double scale : scales) texts.push_back(format_number(scale));
  return join(texts, ", ");
}

std::string describe_gpus(const std::vector<GpuResult>& gpus) {
  Strings names;
  std::map<std::string, int> counts;
  for (const GpuResult& gpu : gpus) {
    if (counts[gpu.gpu.card.name]++ == 0) names.push_back(gpu.gpu.card.name);
  }
  for (std::string& name : names) name = strf("{} x {}", counts[name], name);
  return join(names, " + ");
}

std::string headline(const Result& result) {
  const std::string& model = result.workload.model.description->name;
  if (result.question == Question::check && !result.fits) {
    const auto faults =
        std::count_if(result.findings.begin(), result.findings.end(),
                      [](const Finding& finding) { return finding.severity == Finding::Severity::fault; });
    return strf("This config will not run {}: {} fault{}.", model, faults, faults == 1 ? "" : "s");
  }
  if (result.scales) {
    const std::string where = strf("{} images on {}", format_size(result.setting.image.value_or(Size())),
                                   describe_gpus(result.gpus));
    if (result.scales->empty()) return strf("None of these test scales fits {} with {}.", model, where);
    return strf("Test scales that fit: {}, for {} with {}.", format_scales(*result.scales), model, where);
  }
  const char* verdict = !result.fits                                 ? "Does not fit: batch"
                        : result.question == Question::largest_batch ? "Largest batch:"
                        : result.question == Question::largest_input ? "Largest input: batch"
                                                                     : "Fits: batch";
  return strf("{} {}, for {}{}.", verdict, batch_on_gpus(result), model,
              result.workload.mode == Mode::infer ? " in inference" : "");
}

Strings further_answers(const Result& result) {
  Strings sentences;
  if (result.scales) {
    const auto& without = result.largest_scale_without_autotune;
    sentences.push_back(strf("Largest test scale: {}{}.", format_largest(result.largest_scale),
                             without
                                 ? strf(" with autotune on, {} with it off ({})", format_largest(*without),
                                        result.workload.framework.autotune_off_line())
                                 : ""));
  }
  if (result.cost) {
    sentences.push_back(strf("Tensors and context cost {} fixed, plus {} for each image{}.",
                             format_bytes(result.cost->fixed_bytes),
                             format_bytes(result.cost->per_image_bytes),
                             result.gpus.size() > 1 ? " on the first GPU" : ""));
  }
  if (result.largest_input) {
    sentences.push_back(strf("The largest input for the least batch, {} on one GPU, is {}.",
                             result.largest_input->batch, format_size(result.largest_input->input)));
  }
  for (const GpuGroup& group : gpu_groups(result)) {
    const std::optional<Rehearsal>& rehearsal = group.gpu->rehearsal;
    if (!rehearsal) continue;
    sentences.push_back(
        strf("Rehearsed on {} with {} to spare{}. The framework's own kernels and context were not in it, so "
             "the margin stays.",
             group.label, format_bytes(rehearsal->spare_bytes),
             rehearsal->ran_layers ? "" : " (allocations only)"));
  }
  return sentences;
}

std::vector<std::pair<std::string, std::string>> assumptions(const Result& result) {
  const Workload& workload = result.workload;
  const Training& training = workload.training();
  Strings run = {name_of(workload.precision), name_of(workload.format),
                 workload.autotunes() ? "autotune on" : "autotune off"};
  if (workload.mode == Mode::train) {
    run.push_back(name_of(training.optimizer));
    run.push_back("zero_grad " + name_of(training.zero_grad));
    run.push_back("validation " + name_of(training.validation));
    if (result.gpus.size() > 1) run.push_back(name_of(training.parallel));
  }
  if (workload.allocator == AllocatorKind::expandable) run.emplace_back("expandable segments");
  const Budget& budget = result.gpus[0].assessment->budget;
  return {{"model", strf("{} parameters",
                         format_count(result.gpus[0].assessment->schedule->graphs[0]->parameter_count()))},
          {"framework", strf("{} ({})", workload.framework.name(), result.framework_reason)},
          {"run", join(run, ", ")},
          {"workspace", workspace_assumption(result)},
          {"margin", strf("{}{} of the {} {}", format_bytes(budget.margin_bytes),
                          result.margin.bytes ? "" : strf(", {:g}%", 100 * result.margin.share),
                          format_bytes(budget.bytes),
                          budget.includes_context ? "that is free" : "that the allocator may take")}};
}

std::vector<MemoryPart> memory_parts(const Assessment& assessment) {
  std::vector<MemoryPart> parts;
  Bytes cache = assessment.replay.peak_reserved_bytes;
  for (size_t category = 0; category < kCategories; ++category) {
    parts.push_back({names_of(Category{})[category], assessment.replay.peak.allocated[category]});
    cache -= parts.back().bytes;
  }
  parts.push_back({"cache and trials", cache});
  parts.push_back({"context", assessment.budget.context_bytes});
  return parts;
}

std::vector<GpuGroup> gpu_groups(const Result& result) {
  std::vector<GpuGroup> groups;
  for (auto first = result.gpus.begin(); first != result.gpus.end();) {
    const auto end = std::find_if(first, result.gpus.end(),
                                  [&](const GpuResult& gpu) { return gpu.assessment != first->assessment; });
    const auto number = [](const Gpu& gpu) { return gpu.ordinal ? std::to_string(*gpu.ordinal) : gpu.entry; };
    groups.push_back({end - first > 1 ? strf("GPUs {} to {}", number(first->gpu), number((end - 1)->gpu))
                                      : "GPU " + number(first->gpu),
                      &*first});
    first = end;
  }
  return groups;
}

std::vector<LayerRow> layer_rows(const Result& result) {
  const Assessment& assessment = *result.gpus[0].assessment;
  const Schedule& schedule = *assessment.schedule;
  std::vector<LayerRow> rows;
  for (size_t index = schedule.reported_first; index < schedule.reported_last; ++index) {
    const Layer& layer = schedule.layers[index];
    const std::string& op = layer.node->op->signature.name;
    if (op != "weight" && op != "buffer")
      rows.push_back({layer.node->name, op, layer.activation_bytes, assessment.replay.layers[index]});
  }
  return rows;
}

}  // namespace plan
