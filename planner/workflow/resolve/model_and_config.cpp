#include "workflow/resolve/model_and_config.hpp"

#include "config/bind/unread_settings.hpp"

namespace plan {
namespace {

void read_test_rule(const BoundConfig& config, bool image_is_given, Testing& testing) {
  if (const auto size = config.sides("test_size_wh")) testing.resize = {.size = size->value};
  if (const auto bound = config.sides("test_bound_wh")) {
    // Images of an unknown shape may fill the bound.
    const auto [shorter, longer] = std::minmax(bound->value.height, bound->value.width);
    testing.resize = {.size = {shorter, longer}, .keeps_ratio = image_is_given};
  }
  if (config.has("test_passes"))
    testing.passes = std::min<int64_t>(std::ssize(config.entries("test_passes")), limits::kScales);
}

}  // namespace

RunOptions ModelAndConfig::options(Mode mode) const {
  RunOptions options = model.trainer.usual_options(mode);
  const Precision usual_precision = options.precision;
  for (const RunChoices* choices : {&from_config, &from_flags}) {
    choices->apply_to(options);
    if (choices == &from_config && mode == Mode::infer && !model.trainer.testing.autocast)
      options.precision = usual_precision;
    // A description's `parallel` says what several GPUs do. A user who names it means this very run.
    if (choices->has(run_option("parallel")) && !choices->has(run_option("distributed_alone")))
      options.distributed_alone = options.parallel == Parallel::ddp;
  }
  return options;
}

ModelAndConfig load_model_and_config(const PlanQuestion& question, const Importer& importer) {
  ModelAndConfig loaded{choose_network(question, importer), {}, question.run};
  Testing& testing = loaded.model.trainer.testing;
  if (loaded.config) {
    loaded.from_config = choices_of(*loaded.config, loaded.model, question.run);
    read_test_rule(*loaded.config, question.sizes.image.has_value(), testing);
  }
  if (question.sizes.image && testing.image) testing.image = question.sizes.image;
  return loaded;
}

Findings doubts_about(const PlanQuestion& question, const ModelAndConfig& loaded, Mode mode) {
  Findings findings;
  const std::string& loss = loaded.model.description->assumed_loss;
  if (mode == Mode::train && !loss.empty()) {
    findings.push_back(
        {FindingCode::assumed_loss,
         strf("the module came without a loss, so this plan is for {}. If you train with another, "
              "use --model FILE.py:CALLABLE with a callable that returns the module and the loss",
              printable(loss))});
  }
  if (!loaded.config) return findings;
  const Strings parameters = keys_of(loaded.model.parameters);
  for (const auto& [setting, key] : bindings_by_setting(question.network.bindings, parameters)) {
    if (!loaded.config->has(setting))
      findings.push_back(
          {FindingCode::unused_flag,
           strf("--bind {}: neither the config nor its bases have {}, so nothing was read from it", setting,
                in_quotes(key))});
  }
  Reading reading{.mode = mode,
                  .parameters = loaded.is_built_from_config ? loaded.config->rule.parameters : parameters,
                  .knows_network = loaded.is_known,
                  .built_network = loaded.is_built_from_config,
                  .input_from_flag = question.sizes.input};
  for (const RunOption& option : run_option_table()) {
    if (question.run.has(option)) reading.options_from_flags.push_back(option.name);
  }
  append(findings, unread_settings(*loaded.config, reading));
  return findings;
}

}  // namespace plan
