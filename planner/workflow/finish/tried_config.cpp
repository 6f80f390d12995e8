#include "workflow/finish/tried_config.hpp"

#include "config/bind/rule_choice.hpp"
#include "workflow/resolve/named_files.hpp"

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
  config_.emplace(std::move(config), trainer_.config, checked_bindings(named.bindings, {}));
}

std::optional<Size> TriedConfig::input() const {
  const auto stated = config_ ? read_or_suggest("--input", [&] { return config_->input({}); }) : std::nullopt;
  const bool has_both_sides = stated && stated->value.height > 0 && stated->value.width > 0;
  return has_both_sides ? std::optional(stated->value) : std::nullopt;
}

// The batch's key gets the setting's value, whatever the command takes that to count.
ConfigUpdate TriedConfig::correct_for(const PlanQuestion& question, const Setting& setting, size_t gpus,
                                      Mode mode) const {
  const BoundConfig& config = config_.value();
  const auto count = static_cast<int>(gpus);
  const int64_t total =
      setting.batch.value_or(1) * (config.rule.settings.contains("batch_per_gpu") ? count : 1);
  const std::vector<int> numbers = first_gpus(gpus);  // The command numbers the GPUs that it is given from 0.
  const Planned planned{.run = {.mode = mode, .gpus = count},
                        .placement = {.gpus = numbers,
                                      .chunks = levelled(total, count),
                                      .inputs = {setting.input.value_or(Size())}},
                        .gpu_numbers = {numbers.begin(), numbers.end()},
                        .gpus_are_visible = gpus_[0].ordinal.has_value()};
  return correct_config(
      question, trainer_, config, planned,
      {.input_is_given = true, .leaves_batch = !setting.batch, .leaves_input = !setting.input});
}

std::string TriedConfig::bytes_with(const Setting& setting) const {
  const PlanQuestion in_place{.network = question_.network, .writes = {.in_place = true}};
  const ConfigUpdate update = correct_for(in_place, setting, gpus_.size(), Mode::train);
  if (const std::optional<std::string> bytes = update.bytes()) return *bytes;
  throw InputError(
      strf("{}. plan cannot put {} into this config, so give it to the command with a placeholder, or give "
           "--config the file that states it",
           first_of<UneditableValue>(update.changes.findings)->error, describe(setting)));
}

ConfigUpdate TriedConfig::update(const Setting& setting, const Answer& answer) const {
  if (!config_) return plan_file_update(question_, trainer_, answer);
  // A file that says nothing of GPUs is the same for any number, and its rate follows those that really
  // train.
  const bool counts_gpus = config_->has_place_for("gpu_list") || config_->has_place_for("gpu_count") ||
                           config_->has("chunks") || config_->counts_gpus();
  return correct_for(question_, setting, counts_gpus ? gpus_.size() : answer.gpus.size(),
                     answer.assumed.run.mode);
}

}  // namespace plan
