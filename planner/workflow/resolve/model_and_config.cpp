#include "workflow/resolve/model_and_config.hpp"

#include "answer/findings/flags.hpp"
#include "answer/findings/memory.hpp"
#include "config/bind/loader_choice.hpp"

namespace plan {
namespace {

// The config that such a script names has the keys for training too.
bool starts_test_only(const BoundConfig& config) {
  const ShellCommand* command = config.config.job_command();
  return command != nullptr && command->evaluates() && !config.rule.recognised_by.empty() &&
         config.rule.command.empty();
}

void read_test_rule(const BoundConfig& config, bool image_is_given, Testing& testing) {
  if (const auto size = config.sides("test_size_wh")) testing.resize = {.size = size->value};
  if (const auto bound = config.sides("test_bound_wh")) {
    // Images of an unknown shape may fill the bound.
    const auto [shorter, longer] = std::minmax(bound->value.height, bound->value.width);
    testing.resize = {.size = {shorter, longer}, .keeps_ratio = image_is_given};
  }
  if (const auto batch = config.whole_number("validation_batch", limits::kBatch))
    testing.validation_batch = batch->value;
  if (const auto multiple = config.word("validation_multiple"))
    testing.validation_multiple = parse_count(multiple->value, "validation_multiple", limits::kGpus);
  if (config.has("test_passes"))
    testing.passes = std::min<int64_t>(std::ssize(config.entries("test_passes")), limits::kScales);
}

}  // namespace

bool runs_its_scales(const BoundConfig& config) {
  if (starts_test_only(config)) {
    const std::string& condition = config.rule.scales_asked_by;
    return config.has("test_scales") && (condition.empty() || config.search().holds(condition));
  }
  const Strings of_training = {"batch", "batch_per_gpu", "chunks", "learning_rate", "input_size"};
  const bool trains = std::any_of(of_training.begin(), of_training.end(),
                                  [&](const std::string& name) { return config.has(name); });
  return !trains && !config.has_batch() && config.has("test_scales") && config.config.missing_bases().empty();
}

Mode mode_asked_for(const SizeQuestion& sizes, const BoundConfig* config) {
  const bool tests = sizes.image || !sizes.scales.empty() ||
                     (config != nullptr && (starts_test_only(*config) || runs_its_scales(*config)));
  return sizes.mode.value_or(tests ? Mode::infer : Mode::train);
}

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

ModelAndConfig lay_question_over(ChosenNetwork chosen, const PlanQuestion& question) {
  ModelAndConfig loaded{std::move(chosen), {}, question.run};
  Testing& testing = loaded.model.trainer.testing;
  if (loaded.config) {
    if (auto rule =
            rule_for_own_loader(*loaded.config, mode_asked_for(question.sizes, loaded.config_or_null())))
      loaded.config.emplace(BoundConfig(loaded.config->config, *std::move(rule), {}));
    loaded.from_config = choices_of(*loaded.config, loaded.model, question.run);
    read_test_rule(*loaded.config, question.sizes.image.has_value(), testing);
    if (const auto nominal = loaded.config->whole_number("nominal_batch", limits::kBatch))
      loaded.model.trainer.training.nominal_batch = nominal->value;
  }
  if (question.sizes.image && testing.image) testing.image = question.sizes.image;
  return loaded;
}

Reading reading_of(const PlanQuestion& question, const ModelAndConfig& loaded, Mode mode) {
  const SizeQuestion& sizes = question.sizes;
  Reading reading{
      .mode = mode,
      .parameters = loaded.is_built_from_config ? loaded.config.value().rule.parameters
                                                : keys_of(loaded.model.parameters),
      .knows_network = loaded.is_known,
      .built_network = loaded.is_built_from_config,
      .parameters_from_flags = keys_of(question.network.parameters),
      .uses_batch = !sizes.batch && sizes.chunks.empty() &&
                    (question.command != PlanCommand::solve || sizes.solve_for == SolveFor::scale),
      .uses_input = !sizes.input,
      .uses_scales = mode == Mode::infer && sizes.scales.empty() && !sizes.input,
      .ignored = question.ignored,
      .network_name = loaded.model.description->name,
      .options = loaded.options(mode),
      .input = question.sizes.input};
  const bool takes_usual_input = mode == Mode::train && question.sizes.solve_for != SolveFor::scale &&
                                 std::ranges::none_of(setting_names(), [&](const std::string& name) {
                                   return name.starts_with("input_") && loaded.config.value().has(name);
                                 });
  if (!reading.input && takes_usual_input) reading.input = loaded.model.trainer.training.input;
  for (const RunOption& option : run_option_table()) {
    if (question.run.has(option)) reading.options_from_flags.push_back(option.name);
  }
  return reading;
}

Findings reading_findings(const PlanQuestion& question, const ModelAndConfig& loaded, Mode mode) {
  Findings findings;
  const std::string& loss = loaded.model.description->assumed_loss;
  if (mode == Mode::train && !loss.empty()) findings.emplace_back(AssumedLoss{loss});
  if (!loaded.config) return findings;
  for (const std::string& base : loaded.config->config.missing_bases())
    findings.emplace_back(MissingBase{base});
  for (const auto& [setting, key] : question.network.bindings) {
    if (!loaded.config->has(setting)) findings.emplace_back(UnusedBinding{setting, key});
  }
  append(findings, unread_settings(*loaded.config, reading_of(question, loaded, mode)));
  return findings;
}

}  // namespace plan
