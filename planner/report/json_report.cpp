#include "gpu/wire.hpp"
#include "report/report.hpp"
#include "report/wording.hpp"

namespace plan {
namespace {

constexpr int kReportFormat = 1;

std::string printed(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json size_json(Size size) { return {size.height, size.width}; }
Json point_json(const FrontierPoint& point) {
  return {{"input_size", size_json(point.input)}, {"batch_size", point.batch}};
}

// 2048 rather than 2048.0, since pixel lengths are pasted into flags.
Json scale_json(const std::optional<double>& scale) {
  if (!scale) return {};
  const auto whole = static_cast<int64_t>(*scale);
  return static_cast<double>(whole) == *scale ? Json(whole) : Json(*scale);
}

Json finding_json(const Finding& finding) {
  return {{"code", finding.code},
          {"message", finding.where.prefix() + finding.message},
          {"severity", name_of(finding.severity)},
          {"file", text_or_null(finding.where.file)},
          {"line", finding.where.line > 0 ? Json(finding.where.line) : Json()}};
}

template <class Range, class Convert>
Json array_of(const Range& range, Convert convert) {
  Json array = Json::array();
  for (const auto& item : range) array.push_back(convert(item));
  return array;
}

Json gpu_json(const GpuResult& gpu) {
  const Assessment& a = *gpu.assessment;
  const auto [low, high] = likely_range(a);
  Json breakdown;
  for (const MemoryPart& part : memory_parts(a)) breakdown[replace_all(part.name, " ", "_")] = part.bytes;
  Json rehearsal;
  if (gpu.rehearsal)
    rehearsal = {{"spare_bytes", gpu.rehearsal->spare_bytes}, {"ran_layers", gpu.rehearsal->ran_layers}};
  return {{"name", gpu.gpu.card.name},
          {"device", gpu.gpu.entry},
          {"chunk", gpu.chunk},
          {"budget_bytes", a.budget.bytes},
          {"margin_bytes", a.budget.margin_bytes},
          {"context_bytes", a.budget.context_bytes},
          {"saved_bytes", a.schedule->saved_bytes},
          {"peak_tensor_bytes", a.schedule->peak_tensor_bytes},
          {"peak_allocated_bytes", a.replay.peak_allocated_bytes},
          {"peak_reserved_bytes", a.replay.peak_reserved_bytes},
          {"expected_bytes", a.expected_bytes()},
          {"likely_range_bytes", {low, high}},
          {"missing_bytes", a.missing_bytes},
          {"peak_phase", name_of(a.replay.peak.phase)},
          {"workspace_source", name_of(gpu.source)},
          {"cudnn_version", text_or_null(gpu.cudnn_version)},
          {"breakdown_bytes", breakdown},
          {"rehearsal", rehearsal}};
}

Json layer_json(const LayerRow& row) {
  const auto& [forward, dgrad, wgrad] = row.use.workspace_bytes;
  Json json = {{"name", row.name},
               {"op", row.op},
               {"activation_bytes", row.activation_bytes},
               {"workspace_bytes", {{"forward", forward}, {"dgrad", dgrad}, {"wgrad", wgrad}}}};
  if (row.use.source) json["workspace_source"] = name_of(*row.use.source);
  if (row.use.taken_bytes > 0) json["measured_bytes"] = row.use.taken_bytes;
  return json;
}

Json assumed_json(const Result& result) {
  const Workload& workload = result.workload;
  return {{"mode", name_of(workload.mode)},
          {"precision", name_of(workload.precision)},
          {"layout", name_of(workload.format)},
          {"optimizer", name_of(workload.training().optimizer)},
          {"zero_grad", name_of(workload.training().zero_grad)},
          {"validation", name_of(workload.training().validation)},
          {"autotune", workload.autotunes()},
          {"tf32", workload.tf32},
          {"parallel", name_of(workload.training().parallel)},
          {"allocator", name_of(workload.allocator)}};
}

Json remedy_json(const Remedy& r) {
  return {{"code", r.code},
          {"title", r.title},
          {"gain", r.gain},
          {"cost", r.cost},
          {"line", r.line},
          {"plan_flag", r.plan_flag},
          {"reaches_goal", r.reaches_goal}};
}

Json change_json(const Change& c) {
  return {{"key", c.key},
          {"before", c.before},
          {"after", c.after},
          {"file", c.where.file},
          {"line", c.where.line}};
}

Json result_json(const Result& result) {
  const Placement& setting = result.setting;
  const bool level = std::all_of(setting.chunks.begin(), setting.chunks.end(),
                                 [&](int64_t chunk) { return chunk == setting.chunks[0]; });
  Json json = {{"format", kReportFormat},
               {"fits", result.fits},
               {"model",
                {{"name", result.workload.model.description->name},
                 {"parameters", result.gpus[0].assessment->schedule->graphs[0]->parameter_count()}}},
               {"framework", result.workload.framework.name()},
               {"batch_size", setting.total()},
               {"chunk_sizes", setting.chunks},
               {"batch_per_gpu", level ? Json(setting.chunks[0]) : Json()},
               {"input_size", size_json(*std::max_element(setting.inputs.begin(), setting.inputs.end()))}};
  if (result.scales) {
    json["scales"] = array_of(*result.scales, scale_json);
    json["largest_scale"] = scale_json(result.largest_scale.scale);
  }
  if (const auto& without = result.largest_scale_without_autotune)
    json["largest_scale_without_autotune"] = scale_json(without->scale);
  json["batch_without_fallback"] = or_null(result.batch_without_fallback);
  json["fixed_bytes"] = result.cost ? Json(result.cost->fixed_bytes) : Json();
  json["per_image_bytes"] = result.cost ? Json(result.cost->per_image_bytes) : Json();
  json["largest_input"] = result.largest_input ? point_json(*result.largest_input) : Json();
  json["frontier"] = array_of(result.frontier, point_json);
  json["cuda_visible_devices"] = text_or_null(result.visible_devices);
  json["assumed"] = assumed_json(result);
  json["findings"] = array_of(result.findings, finding_json);
  json["advice"] = array_of(result.remedies, remedy_json);
  json["changes"] = array_of(result.changes, change_json);
  json["flags"] = text_or_null(result.flags);
  json["written"] = text_or_null(result.written);
  json["gpus"] = array_of(result.gpus, gpu_json);
  json["layers"] = array_of(layer_rows(result), layer_json);
  for (const auto& [key, engines] : result.engines) {
    json["engines"][key] = array_of(engines.list, [](const Engine& e) {
      return Json{e.id, e.workspace_bytes};
    });
  }
  return json;
}

}  // namespace

std::string json_report(const Result& result) { return printed(result_json(result)); }

std::string json_report(const Survey& survey) {
  return printed({{"format", kReportFormat},
                  {"no_gpu", survey.why_no_gpu},
                  {"findings", array_of(survey.findings, finding_json)},
                  {"cards", array_of(survey.cards, result_json)}});
}

std::string json_report(const Diagnosis& diagnosis) {
  Json figures = Json::object();
  for (const auto& [name, value] : diagnosis.figures) figures[replace_all(name, " ", "_")] = value;
  const auto cause_json = [](const Diagnosis::Cause& cause) {
    Json json = finding_json(cause.finding);
    json["message"] = strf("{}. {}", cause.title, cause.finding.message);
    json["memory"] = lower(cause.memory);
    return json;
  };
  return printed({{"format", kReportFormat},
                  {"findings", array_of(diagnosis.causes, cause_json)},
                  {"figures", figures},
                  {"next_command", diagnosis.next_command}});
}

std::string json_gpu_list(const VisibleGpus& visible) {
  const auto visible_json = [](const VisibleGpu& gpu) {
    Json json = card_to_json(gpu.card);
    json.update({{"device", gpu.ordinal}, {"uuid", gpu.uuid}, {"free_bytes", gpu.free_bytes}});
    return json;
  };
  const auto known_json = [](const Card& card) {
    Json json = card_to_json(card);
    json["short_name"] = short_name(card);
    return json;
  };
  return printed({{"format", kReportFormat},
                  {"visible", array_of(visible.gpus, visible_json)},
                  {"no_gpu", text_or_null(visible.why_none)},
                  {"catalogue", array_of(catalogue(), known_json)}});
}

std::string json_model_list(const std::vector<Model>& models) {
  const auto model_json = [](const Model& model) -> Json {
    Json parameters = Json::object();
    for (const auto& [name, value] : model.parameters)
      parameters[name] = value.is_text() ? Json(value.text()) : Json::parse(value.shown());
    return {
        {"name", model.description->name}, {"about", model.description->about}, {"parameters", parameters}};
  };
  return printed({{"format", kReportFormat}, {"models", array_of(models, model_json)}});
}

}  // namespace plan
