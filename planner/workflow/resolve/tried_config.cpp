#include "workflow/resolve/tried_config.hpp"

#include "config/bind/rule_choice.hpp"

namespace plan {

TriedConfig::TriedConfig(const PlanQuestion& question, std::vector<Gpu> gpus, RunFiles& files)
    : question_(question), gpus_(std::move(gpus)) {
  const ModelQuestion& named = question.network;
  if (named.config.empty()) return;
  Config config = load_config(named.config, files);
  require_same_syntax(config.document(), question.writes.output);
  std::optional<TrainerFile> file;
  if (!named.trainer.empty()) {
    file = load_trainer(named.trainer);
    files.add(RunFiles::Input{.path = file->file, .role = "the trainer"});
  } else if (const TrainerFile* recognised = recognise_trainer(config)) {
    file = *recognised;
  }
  if (file) {
    read_trainer(file->sections, {}, trainer_);
    trainer_name_ = file->name;
  }
  trainer_.config.refused.clear();  // What no description can say is no obstacle here.
  trainer_.training.input = {};     // No size is the usual one, so each has to be written.
  config_.emplace(std::move(config), trainer_.config, bindings_by_setting(named.bindings, {}));
}

std::optional<Size> TriedConfig::input() const {
  const auto stated = config_ ? read_or_suggest("--input", [&] { return config_->input({}); }) : std::nullopt;
  const bool has_both_sides = stated && stated->value.height > 0 && stated->value.width > 0;
  return has_both_sides ? std::optional(stated->value) : std::nullopt;
}

// The batch's key gets the setting's value, whatever the command takes that to count.
Answer TriedConfig::as_written(const Setting& setting, size_t gpus) const {
  const BoundConfig& config = config_.value();
  const auto count = static_cast<int64_t>(gpus);
  int64_t left = setting.batch.value_or(1) * (config.rule.settings.contains("batch_per_gpu") ? count : 1);
  Answer answer{.assumed = {.run = {.gpus = static_cast<int>(gpus)}},
                .placement = {.gpus = first_gpus(gpus), .inputs = {setting.input.value_or(Size())}}};
  for (int64_t i = 0; i < count; ++i) {
    answer.placement.chunks.push_back(ceil_div(left, count - i));
    answer.gpus.push_back({.gpu = gpus_[i]});
    // The command numbers the GPUs that it is given from 0.
    answer.gpus.back().gpu.entry = std::to_string(i);
    left -= answer.placement.chunks.back();
  }
  return answer;
}

UpdateTarget TriedConfig::target_for(const Setting& setting, const Answer& written) const {
  const auto verify = [this, setting, placement = written.placement](const Correction& correction) {
    const BoundConfig corrected(Config(correction.document), config_.value().rule, {});
    const auto gpus = static_cast<int>(placement.gpus.size());
    const auto batch = setting.batch ? corrected.batch_claims(gpus).batch : std::nullopt;
    const auto input = setting.input ? corrected.input({}) : std::nullopt;
    if ((!setting.batch || (batch && batch->value == placement.total())) &&
        (!input || input->value == setting.input))
      return;
    throw InputError({question_.network.config},
                     strf("the config does not read back with {} in it; check --bind", describe(setting)));
  };
  return {.trainer = trainer_,
          .config = config_ ? &*config_ : nullptr,
          .request = {.input_is_given = true, .leaves_batch = !setting.batch, .leaves_input = !setting.input},
          .verify = verify,
          .holds_inference = true};
}

std::string TriedConfig::bytes_with(const Setting& setting) const {
  const PlanQuestion in_place{.network = question_.network, .writes = {.in_place = true}};
  const Answer written = as_written(setting, gpus_.size());
  const ConfigUpdate update = update_config(in_place, target_for(setting, written), written);
  if (update.bytes) return *update.bytes;
  const auto is_fault = [](const Finding& finding) { return finding.severity == Severity::fault; };
  throw InputError(strf(
      "{}. plan cannot put {} into this config, so give it to the command with a placeholder",
      std::find_if(update.findings.begin(), update.findings.end(), is_fault)->message, describe(setting)));
}

ConfigUpdate TriedConfig::update(const Setting& setting, const Answer& answer) const {
  if (!config_) return update_config(question_, {.trainer = trainer_}, answer);
  // A file that says nothing of GPUs is the same for any number, and its rate follows those that really
  // train.
  const bool counts_gpus =
      config_->has_place_for("gpu_list") || config_->has_place_for("gpu_count") || config_->has("chunks");
  Answer written = as_written(setting, counts_gpus ? gpus_.size() : answer.gpus.size());
  written.assumed.run.mode = answer.assumed.run.mode;
  return update_config(question_, target_for(setting, written), written);
}

}  // namespace plan
