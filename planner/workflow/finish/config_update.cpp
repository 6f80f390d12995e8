#include "workflow/finish/config_update.hpp"

#include <filesystem>

#include "answer/findings/flags.hpp"
#include "base/secrets.hpp"
#include "config/correct/wanted.hpp"
#include "workflow/finish/flags_left.hpp"
#include "workflow/resolve/named_files.hpp"

namespace plan {
namespace {

bool says_what_is_planned(const BoundConfig& corrected, const Trainer& trainer, const Planned& planned,
                          const CorrectionRequest& request) {
  if (planned.scales) {
    const auto scales = corrected.scales();
    return scales && scales->value == *planned.scales;
  }
  const Placement& placement = planned.placement;
  if (!request.leaves_batch) {
    const Claims claims = corrected.batch_claims(static_cast<int>(placement.gpus.size()));
    if (!claims.batch || claims.batch->value != placement.total() ||
        (claims.chunks && claims.chunks->value != placement.chunks))
      return false;
  }
  // A size that the config computes stays as it is, where the user has said that it comes to the usual one.
  const Size usual = trainer.training.input;
  if (request.leaves_input || (request.input_is_given && placement.inputs[0] == usual)) return true;
  const auto input = corrected.input(usual);
  return !input || input->value == placement.inputs[0];
}

// A value may be shared in ways that an edit cannot see.
bool keeps_other_settings(const BoundConfig& original, const BoundConfig& corrected,
                          const Correction& correction) {
  const auto has_same_value = [](const Entry* a, const Entry* b) {
    return plain_text(a->value) == plain_text(b->value);
  };
  return std::ranges::all_of(keys_of(original.rule.settings), [&](const std::string& setting) {
    const bool is_option = std::ranges::count(run_option_table(), setting, &RunOption::name) > 0;
    if (!is_option && has_item(setting_names(), setting))
      return true;  // The plan's own values are among these.
    const Entries before = original.entries(setting);
    const auto is_changed = [&](const Change& change) { return change.key == before[0]->key; };
    return before.empty() || has_item(correction.written_overrides, setting) ||
           std::ranges::any_of(correction.changes, is_changed) ||
           std::ranges::equal(before, corrected.entries(setting), has_same_value);
  });
}

std::optional<Finding> warn_of_renaming(const BoundConfig& config, const std::string& path) {
  const std::string old_name = std::filesystem::path(config.config.document().path).filename();
  const std::string new_name = std::filesystem::path(path).filename();
  if (!config.rule.name_selects_model || new_name == old_name) return std::nullopt;
  return ConfigRenamed{old_name, new_name};
}

Findings rescaling_findings(const PlanQuestion& question, const Trainer& trainer, const BoundConfig* config,
                            const Planned& planned, const std::optional<BatchChange>& change, bool is_whole) {
  Findings findings;
  const bool rescales = question.writes.rescale;
  if (const auto note =
          change ? batch_change_note(trainer, config, *change, rescales && is_whole) : std::nullopt)
    findings.push_back(*note);
  if (rescales && planned.run.mode == Mode::train && config != nullptr &&
      entries_to_rescale(*config, "learning_rate").empty() && entries_to_rescale(*config, "schedule").empty())
    findings.emplace_back(UnusedFlag{"--rescale", UnusedFlag::Reason::no_rate_in_config});
  return findings;
}

// A secret is left out.
GivenSettings given_by(const PlanQuestion& question, const RunSituation& run) {
  GivenSettings given;
  for (const auto& [name, value] : question.network.parameters) {
    if (parameter_left(name, value).value == value) given.parameters[name] = value;
  }
  for (const RunOption& option : run_option_table()) {
    if (question.run.has(option) && option.why_unused(run) == nullptr)
      given.options[option.name] = option.print(run.options);
  }
  return given;
}

}  // namespace

void require_place_for_batch(const BoundConfig& config) {
  if (!config.has_batch() && !config.has_place_for(config.batch_setting()))
    config.fail_missing(config.batch_setting());
}

ConfigUpdate correct_config(const PlanQuestion& question, const Trainer& trainer, const BoundConfig& config,
                            const Planned& planned, CorrectionRequest request) {
  if (planned.scales && !config.has_place_for("test_scales")) config.fail_missing("test_scales");
  if (!planned.scales && !request.leaves_batch) require_place_for_batch(config);
  const std::optional<BatchChange> change =
      request.leaves_batch
          ? std::nullopt
          : batch_change(trainer, &config, planned, question.run.has(run_option("accumulate")));
  request.path = config_destination(question);
  request.is_to_be_written = question.writes.writes_config();
  if (question.writes.rescale) request.rescale = change;
  const Correction correction = correct(config, trainer, planned, request);

  const bool is_whole = correction.by_hand.empty();
  ConfigUpdate update{
      .changes = {.changes = correction.changes,
                  .diff = without_secrets(correction.diff),
                  .findings = rescaling_findings(question, trainer, &config, planned, change, is_whole)}};
  Findings& findings = update.changes.findings;
  append(findings, correction.by_hand);
  if (!is_whole) return update;
  const BoundConfig corrected(Config(correction.document), config.rule, {});
  if (!says_what_is_planned(corrected, trainer, planned, request) ||
      !keeps_other_settings(config, corrected, correction)) {
    throw InputError(
        {config.config.document().path},
        "the corrected config does not read back as the plan, so nothing was written; check --bind");
  }
  if (correction.changes.empty()) findings.emplace_back(ConfigUnchanged{});
  if (const auto warning = warn_of_renaming(config, request.path)) findings.push_back(*warning);
  update.document = correction.document;
  return update;
}

ConfigUpdate plan_file_update(const PlanQuestion& question, const Trainer& trainer, const Answer& answer) {
  const Planned planned = planned_by(answer);
  const std::optional<BatchChange> change =
      batch_change(trainer, nullptr, planned, question.run.has(run_option("accumulate")));
  ConfigUpdate update{
      .changes = {.findings = rescaling_findings(question, trainer, nullptr, planned, change, true)}};
  if (planned.run.mode == Mode::train || planned.scales) update.changes.flags = flags_for(trainer, planned);
  const std::string& output = question.writes.output;
  if (output.empty()) return update;
  const Syntax syntax = syntax_named_by(output) == Syntax::json ? Syntax::json : Syntax::yaml;
  update.document =
      parse_document(output, {plan_file_text(answer, given_by(question, planned.run), syntax)}, syntax);
  for (const auto& [name, value] : question.network.parameters) {
    if (const FlagNotInConfig left = parameter_left(name, value); left.value != value)
      update.changes.findings.emplace_back(left);
  }
  if (syntax == Syntax::yaml && !is_named_as_yaml(output))
    update.changes.findings.emplace_back(WrittenAsYaml{.path = output, .is_plan_file = true});
  return update;
}

}  // namespace plan
