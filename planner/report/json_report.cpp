#include "card/card_names.hpp"
#include "engines/wire.hpp"
#include "report/comparison_table.hpp"
#include "report/findings/phrasebook.hpp"
#include "report/remedy_words.hpp"
#include "report/report.hpp"

namespace plan {
namespace {

constexpr int kReportFormat = 1;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json size_json(Size size) { return size.sides(); }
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
  const Location& where = finding.where();
  return {{"code", finding.code()},
          {"message", where.prefix() + message_of(finding)},
          {"severity", name_of(finding.severity())},
          {"file", text_or_null(where.file)},
          {"line", where.line > 0 ? Json(where.line) : Json()}};
}

template <class Range, class Convert>
Json array_of(const Range& range, Convert convert) {
  Json array = Json::array();
  for (const auto& item : range) array.push_back(convert(item));
  return array;
}

Json gpu_json(const GpuAnswer& gpu) {
  const MemoryUse& memory = gpu.memory;
  Json breakdown;
  for (size_t category = 0; category < kCategories; ++category)
    breakdown[replace_all(names_of(Category{})[category], " ", "_")] = memory.peak.allocated[category];
  breakdown["cache_and_trials"] = memory.peak_reserved_bytes - memory.peak.in_use_bytes();
  breakdown["context"] = memory.budget.context_bytes;
  return {{"name", gpu.gpu.card.name},
          {"device", gpu.gpu.entry},
          {"platform", name_of(gpu.gpu.card.platform)},
          {"chunk", gpu.chunk},
          {"budget_bytes", memory.budget.bytes},
          {"margin_bytes", memory.budget.margin_bytes},
          {"context_bytes", memory.budget.context_bytes},
          {"saved_bytes", memory.saved_bytes},
          {"peak_tensor_bytes", memory.peak_tensor_bytes},
          {"peak_allocated_bytes", memory.peak_allocated_bytes},
          {"peak_reserved_bytes", memory.peak_reserved_bytes},
          {"needed_bytes", memory.needed_bytes()},
          {"expected_bytes", memory.expected_bytes()},
          {"likely_range_bytes", {memory.likely_least_bytes, memory.likely_most_bytes}},
          {"missing_bytes", memory.missing_bytes},
          {"peak_phase", name_of(memory.peak.phase)},
          {"workspace_source", name_of(gpu.workspace_source())},
          {"cudnn_version", text_or_null(gpu.cudnn_version)},
          {"step_seconds", gpu.time ? Json(gpu.time->seconds) : Json()},
          {"step_source", gpu.time ? Json(name_of(gpu.time->source)) : Json()},
          {"breakdown_bytes", breakdown},
          {"rehearsal", nullptr}};
}

Json layer_json(const LayerMemory& layer) {
  const auto& [forward, dgrad, wgrad] = layer.cudnn.workspace_bytes;
  Json json = {{"name", layer.name},
               {"op", layer.op},
               {"activation_bytes", layer.activation_bytes},
               {"workspace_bytes", {{"forward", forward}, {"dgrad", dgrad}, {"wgrad", wgrad}}}};
  if (layer.cudnn.source) json["workspace_source"] = name_of(*layer.cudnn.source);
  if (layer.cudnn.taken_bytes > 0) json["measured_bytes"] = layer.cudnn.taken_bytes;
  return json;
}

Json value_json(const RunOption& option, const RunOptions& options) {
  return std::visit([](const auto& value) { return Json(value); }, option.value(options));
}

Json assumed_json(const PlanOutcome& outcome) {
  const RunSituation& run = outcome.answer.assumed.run;
  Json json = {{"mode", name_of(run.mode)}};
  for (const RunOption& option : run_option_table()) {
    const bool is_known = !outcome.trial || outcome.trial->seen_options.has(option);
    json[option.name] = is_known ? value_json(option, run.options) : Json();
  }
  return json;
}

Json setting_json(const Setting& setting) {
  return {{"batch", or_null(setting.batch)},
          {"input_size", setting.input ? size_json(*setting.input) : Json()}};
}

Json trial_json(const TrialFacts& trial) {
  const auto tried_json = [](const TriedSetting& tried) {
    Json json = setting_json(tried.setting);
    json["fits"] = tried.fits;
    return json;
  };
  Json peaks = Json::object();
  for (const PhasePeak& peak : trial.peaks)
    peaks[name_of(peak.phase)] = {{"allocated_bytes", peak.allocated_bytes},
                                  {"reserved_bytes", peak.reserved_bytes}};
  return {{"card", trial.is_on_visible_cards ? "visible" : "simulated"},
          {"launches", trial.launches},
          {"phases", array_of(trial.peaks, [](const PhasePeak& peak) { return name_of(peak.phase); })},
          {"peaks", peaks},
          {"last_step_allocated_bytes", trial.last_step_allocated_bytes},
          {"steps", trial.steps},
          {"compiled", trial.is_compiled},
          {"sharded", trial.is_sharded},
          {"sample_shape", trial.sample_shape},
          {"setting", setting_json(trial.setting)},
          {"command", trial.command},
          {"tried", array_of(trial.tried, tried_json)},
          {"log", trial.log_path}};
}

Json checkpoint_json(const CheckpointAnswer& checkpoint) {
  return {{"blocks", checkpoint.blocks},
          {"recomputed_share", checkpoint.recomputed_share},
          {"lines", text_or_null(checkpoint.lines)}};
}

Json advice_json(const Answer& answer) {
  return array_of(answer.advice.value_or(std::vector<Remedy>()), [&](const Remedy& remedy) -> Json {
    const RemedyWords words = words_for(remedy, answer.assumed);
    return {{"code", name_of(remedy.kind)},
            {"title", words.title},
            {"gain", words.gain},
            {"cost", words.cost},
            {"line", words.line},
            {"plan_flag", remedy.plan_flag},
            {"reaches_goal", remedy.reaches_goal},
            {"images_per_second",
             remedy.speed.images_per_second > 0 ? Json(remedy.speed.images_per_second) : Json()}};
  });
}

Json findings_json(const PlanOutcome& outcome) {
  Findings all = outcome.findings();
  append(all, outcome.answer.ruling.covered_risks);
  return array_of(all, finding_json);
}

Json change_json(const Change& c) {
  return {{"key", c.key},
          {"before", c.before},
          {"after", c.after},
          {"file", c.where.file},
          {"line", c.where.line}};
}

Json written_json(std::initializer_list<std::optional<WrittenFile>> written) {
  Json files = Json::array();
  for (const std::optional<WrittenFile>& file : written) {
    if (file) files.push_back({{"path", file->path}, {"backup", text_or_null(file->backup)}});
  }
  return files;
}

Json json_of(const PlanOutcome& outcome) {
  const Answer& answer = outcome.answer;
  const Placement& placement = answer.placement;
  Json json = {{"format", kReportFormat},
               {"verdict", name_of(answer.ruling.verdict)},
               {"fits", answer.fits()},
               {"obstacle", answer.fits_as_judged() ? Json() : Json(name_of(answer.ruling.obstacle))},
               {"model",
                {{"name", answer.assumed.model},
                 {"parameters", answer.first_gpu.parameter_count},
                 {"trainer", text_or_null(outcome.premises.trainer)},
                 {"assumed_loss", text_or_null(outcome.premises.assumed_loss)},
                 {"input_shapes", outcome.premises.input_shapes},
                 {"settings", outcome.premises.parameters}}},
               {"framework", answer.assumed.framework},
               {"batch_size", placement.total()},
               {"chunk_sizes", placement.chunks},
               {"batch_per_gpu", placement.is_level() ? Json(placement.chunks[0]) : Json()},
               {"input_size", size_json(placement.largest_input())},
               {"images_per_second", or_null(answer.images_per_second())}};
  for (const ScaleTime& time : answer.scale_times)
    json["scale_times"].push_back(
        {{"scale", scale_json(time.scale)}, {"seconds_per_image", time.seconds_per_image}});
  if (answer.scales) {
    json["scales"] = array_of(answer.scales->kept, scale_json);
    json["largest_scale"] = scale_json(answer.scales->largest.scale);
    if (const auto& without = answer.scales->largest_without_autotune)
      json["largest_scale_without_autotune"] = scale_json(without->scale);
  }
  json["batch_without_fallback"] = or_null(answer.batch_without_fallback);
  json["fixed_bytes"] = answer.cost ? Json(answer.cost->fixed_bytes) : Json();
  json["per_image_bytes"] = answer.cost ? Json(answer.cost->per_image_bytes) : Json();
  json["largest_input"] = answer.largest_input ? point_json(*answer.largest_input) : Json();
  const std::optional<NextBatch>& next = answer.next_batch;
  json["next_batch"] = next ? Json{{"batch_size", next->batch}, {"barrier", name_of(next->barrier)}} : Json();
  json["frontier"] = array_of(answer.frontier, point_json);
  json["cuda_visible_devices"] = text_or_null(outcome.visible_devices);
  json["assumed"] = assumed_json(outcome);
  json["ignored"] = answer.ruling.ignored;
  json["checkpoint"] = outcome.trial ? Json() : checkpoint_json(answer.checkpoint);
  if (outcome.trial) json["trial"] = trial_json(*outcome.trial);
  const std::optional<GuardFacts>& guard = outcome.premises.guard;
  json["guard"] = guard ? Json{{"name", name_of(guard->kind)}, {"network", guard->allows_network}} : Json();
  json["findings"] = findings_json(outcome);
  json["advice"] = advice_json(answer);
  json["changes"] = array_of(outcome.config.changes, change_json);
  json["flags"] = text_or_null(outcome.config.flags);
  json["written"] = outcome.output ? Json(outcome.output->path) : Json();
  json["files"] = written_json({outcome.output, outcome.page});
  json["gpus"] = array_of(answer.gpus, gpu_json);
  for (size_t i = 0; i < outcome.rehearsals.size(); ++i) {
    const Rehearsal& rehearsal = outcome.rehearsals[i];
    json["gpus"][i]["rehearsal"] = {{"spare_bytes", rehearsal.spare_bytes},
                                    {"ran_layers", rehearsal.ran_layers}};
  }
  json["layers"] = array_of(answer.first_gpu.layers, layer_json);
  for (const auto& [key, engines] : answer.first_gpu.engines) {
    json["engines"][key] = array_of(engines.list, [](const Engine& e) {
      return Json{e.id, e.workspace_bytes};
    });
  }
  return json;
}

Json json_of(const Survey& survey) {
  const std::optional<Verdict> verdict = survey.verdict();
  return {{"format", kReportFormat},
          {"verdict", verdict ? Json(name_of(*verdict)) : Json()},
          {"fits", false},
          {"no_gpu", survey.why_no_gpu},
          {"findings", array_of(survey.ruling.findings, finding_json)},
          {"cards", array_of(survey.cards, [](const PlanOutcome& card) { return json_of(card); })}};
}

Json json_of(const Comparison& comparison) {
  return {
      {"format", kReportFormat},
      {"verdict", name_of(comparison.verdict())},
      {"fits", comparison.verdict() == Verdict::fits},
      {"findings", array_of(comparison_findings(comparison),
                            [](const SharedFinding& each) { return finding_json(each.finding); })},
      {"files", written_json({comparison.page})},
      {"cards", array_of(comparison.cards, [](const ComparedCard& card) { return json_of(card.outcome); })}};
}

Json json_of(const Refusal& refusal) {
  return {{"format", kReportFormat},
          {"verdict", nullptr},
          {"fits", false},
          {"findings", Json::array({finding_json(refusal.finding)})}};
}

Json json_of(const ImportOutcome& /*outcome*/) { throw std::logic_error("plan import has no --json"); }

Json json_of(const Diagnosis& diagnosis) {
  Json figures = Json::object();
  for (const auto& [name, value] : diagnosis.figures) figures[replace_all(name, " ", "_")] = value;
  Json holders = Json::object();
  for (const Diagnosis::Holder& holder : diagnosis.holders)
    holders[replace_all(holder.name, " ", "_")] = holder.bytes;
  const auto cause_json = [](const Diagnosis::Cause& cause) {
    Json json = finding_json({cause.finding, {.line = cause.line}});
    json["message"] = strf("{}. {}", cause.title, cause.finding.text);
    json["cause"] = cause.name;
    json["memory"] = lower(cause.memory);
    json["phase"] = cause.phase.empty() ? Json() : Json(cause.phase);
    json["smaller_batch_helps"] = lower(cause.smaller_batch);
    return json;
  };
  return {{"format", kReportFormat},
          {"findings", array_of(diagnosis.causes, cause_json)},
          {"figures", figures},
          {"held_bytes", holders},
          {"next_command", diagnosis.next_command},
          {"next_remark", text_or_null(diagnosis.next_remark)}};
}

Json json_of(const VisibleGpus& visible) {
  const auto visible_json = [](const VisibleGpu& gpu) {
    Json json = card_to_json(gpu.card);
    json.update({{"device", gpu.ordinal},
                 {"uuid", gpu.uuid},
                 {"free_bytes", gpu.free_bytes},
                 {"unavailable", text_or_null(gpu.why_unavailable)}});
    return json;
  };
  const auto known_json = [](const KnownCard& known) {
    Json json = card_to_json(known.card);
    json.update(
        {{"short_name", short_name(known.card)}, {"memory_source", known.is_derived ? "derived" : "seen"}});
    return json;
  };
  return {{"format", kReportFormat},
          {"visible", array_of(visible.gpus, visible_json)},
          {"no_gpu", text_or_null(visible.why_none)},
          {"catalogue", array_of(catalogue(), known_json)}};
}

Json json_of(const ModelList& list) {
  const auto model_json = [](const Model& model) -> Json {
    Json parameters = Json::object();
    for (const auto& [name, value] : model.parameters)
      parameters[name] = value.is_text() ? Json(value.text())
                                         : Json::parse(value.is_list() ? strf("[{}]", parameter_text(value))
                                                                       : value.shown());
    return {{"name", model.description->name},
            {"about", model.description->about},
            {"parameters", parameters},
            {"trainer", model.description->trainer}};
  };
  const auto trainer_json = [](const TrainerFile& trainer) -> Json {
    return {{"name", trainer.name}, {"about", trainer.about}};
  };
  const auto option_json = [](const RunOption& option) -> Json {
    return {{"name", option.name}, {"about", option.help}, {"default", value_json(option, {})}};
  };
  return {{"format", kReportFormat},
          {"models", array_of(list.models, model_json)},
          {"trainers", array_of(list.trainers, trainer_json)},
          {"run_options", array_of(run_option_table(), option_json)}};
}

}  // namespace

std::string json_report(const Outcome& outcome) {
  const Json json = std::visit([](const auto& kind) { return json_of(kind); }, outcome);
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace plan
