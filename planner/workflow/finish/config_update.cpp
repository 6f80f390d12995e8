#include "workflow/finish/config_update.hpp"

#include <filesystem>

#include "base/secrets.hpp"
#include "config/correct/plan_file.hpp"
#include "config/correct/wanted.hpp"
#include "solve/rules.hpp"

namespace plan {
namespace {

// A value may be shared in ways that an edit cannot see.
bool keeps_other_settings(const BoundConfig& original, const BoundConfig& corrected,
                          const Correction& correction, const Model& model) {
  Strings settings = keys_of(model.parameters);
  for (const RunOption& option : run_option_table()) settings.push_back(option.name);
  const auto has_same_value = [](const Entry* a, const Entry* b) {
    return plain_text(a->value) == plain_text(b->value);
  };
  return std::all_of(settings.begin(), settings.end(), [&](const std::string& setting) {
    const Entries before = original.entries(setting);
    const Entries after = corrected.entries(setting);
    const auto is_changed = [&](const Change& change) {
      return !before.empty() && change.key == before[0]->key;
    };
    return has_item(correction.written_overrides, setting) ||
           std::any_of(correction.changes.begin(), correction.changes.end(), is_changed) || before.empty() ||
           std::equal(before.begin(), before.end(), after.begin(), after.end(), has_same_value);
  });
}

// The corrected config must say exactly what was planned, and keep the rules on the GPUs that the plan uses.
void verify(const PlanQuestion& question, const BoundConfig& original, const Correction& correction,
            const Job& job, const Answer& answer) {
  const BoundConfig corrected(Config(correction.document), original.rule, {});
  const bool input_is_given = question.sizes.input.has_value();
  const Placement& placement = answer.placement;
  const Size usual_input = job.workload.training().input;
  Claims claims;
  bool same = true;
  if (answer.scales) {
    claims.scales = corrected.scales();
    same = claims.scales && claims.scales->value == answer.scales->kept;
  } else {
    claims = corrected.batch_claims(static_cast<int>(placement.gpus.size()));
    // A size that the config computes stays as it is, where the user has said that it comes to the usual one.
    if (!input_is_given || placement.inputs[0] != usual_input) {
      claims.input = corrected.input(usual_input);
      claims.output = corrected.output();
    }
    same = claims.batch && claims.batch->value == placement.total() &&
           (!claims.chunks || claims.chunks->value == placement.chunks) &&
           (!claims.input || claims.input->value == placement.inputs[0]);
  }
  const Assignments left =
      overridden_settings(corrected, job.workload.model, question.network, question.run, answer.assumed.run);
  for (const std::string& setting : correction.written_overrides) same = same && !left.contains(setting);
  same = same && keeps_other_settings(original, corrected, correction, job.workload.model);
  const Findings faults = check_claims(job.on_gpus(placement.gpus), claims);
  if (same && faults.empty()) return;
  throw InputError({original.config.document().path},
                   strf("the corrected config {}, so nothing was written; check --bind",
                        faults.empty() ? "does not read back as the plan"
                                       : "would not pass the check: " + faults[0].message));
}

std::optional<Finding> warn_of_renaming(const BoundConfig& config, const std::string& path) {
  const std::string old_name = std::filesystem::path(config.config.document().path).filename();
  const std::string new_name = std::filesystem::path(path).filename();
  if (!config.rule.name_selects_model || new_name == old_name) return std::nullopt;
  return Finding{
      FindingCode::config_renamed,
      strf("this trainer picks its model by the config's file name, so {} will not train under that name. "
           "Keep the name {} and change the folder instead",
           in_quotes(new_name), in_quotes(old_name))};
}

bool has_values_for_a_config(const Answer& answer) {
  return answer.assumed.run.mode == Mode::train || answer.scales;
}

ConfigUpdate as_plan_file(const std::string& output, const Trainer& trainer, const Answer& answer) {
  ConfigUpdate update;
  if (has_values_for_a_config(answer)) update.changes.flags = flags_for(trainer, answer);
  if (output.empty()) return update;
  const bool json = syntax_named_by(output) == Syntax::json;
  update.bytes = plan_file_text(answer, json ? Syntax::json : Syntax::yaml);
  if (auto warning = json ? std::nullopt : warn_unless_named_as_yaml(output)) {
    warning->message += ". To correct a config, name it with --config";
    update.findings.push_back(*warning);
  }
  return update;
}

ConfigUpdate as_correction(const PlanQuestion& question, const UpdateTarget& target, const Answer& answer,
                           const std::optional<BatchChange>& rescale) {
  const BoundConfig& config = *target.config;
  const bool writes = question.writes.writes_config();
  if (!has_values_for_a_config(answer) && !target.holds_inference) {
    if (!writes) return {};
    throw InputError(
        "a config holds no batch or size for inference; add --solve scale to correct its test scales");
  }
  const char* needed = answer.scales ? "test_scales" : config.batch_setting();
  const bool lacks_batch = !target.request.leaves_batch && !config.has_batch();
  if ((answer.scales || lacks_batch) && !config.has_place_for(needed)) config.fail_missing(needed);
  const std::string& path = config_destination(question);
  CorrectionRequest request = target.request;
  request.path = path;
  request.rescale = rescale;
  const Correction correction = correct(config, target.trainer, answer, request);
  ConfigUpdate update{.changes = {.changes = correction.changes, .diff = without_secrets(correction.diff)},
                      .findings = correction.by_hand};
  if (has_fault(correction.by_hand)) return update;
  target.verify(correction);
  if (!answer.checkpoint.added_blocks.empty() && !config.rule.settings.contains("checkpoint")) {
    update.findings.push_back({.code = FindingCode::manual_edit,
                               .message =
                                   "this config has no key for checkpoints, so what it now says fits only "
                                   "once you have added the lines that recompute the blocks",
                               .severity = Severity::risk});
  }
  if (correction.changes.empty())
    update.findings.push_back({FindingCode::unchanged, "the config already says this"});
  if (!writes) return update;
  if (const auto warning = warn_of_renaming(config, path)) update.findings.push_back(*warning);
  update.bytes = encode_text(correction.document.text);
  return update;
}

}  // namespace

const std::string& config_destination(const PlanQuestion& question) {
  return question.writes.output.empty() ? question.network.config : question.writes.output;
}

void require_same_syntax(const Document& config, const std::string& output) {
  const Syntax named = syntax_named_by(output).value_or(config.syntax);
  // JSON is also YAML; and a config whose own name says nothing was read by a guess.
  if (named == config.syntax || (named == Syntax::yaml && config.syntax == Syntax::json) ||
      !syntax_named_by(config.path))
    return;
  throw InputError({output},
                   strf("this name is for {}, but the config is {} and plan does not convert it. Nothing was "
                        "changed; give --output the config's own extension",
                        name_of(named), name_of(config.syntax)));
}

ConfigUpdate update_config(const PlanQuestion& question, const ModelAndConfig& loaded, const Job& job,
                           const Answer& answer) {
  const BoundConfig* config = loaded.config_or_null();
  UpdateTarget target{
      .trainer = loaded.model.trainer,
      .config = config,
      .request = {.input_is_given = question.sizes.input.has_value()},
      .verify = [&](const Correction& correction) { verify(question, *config, correction, job, answer); }};
  if (config != nullptr && has_values_for_a_config(answer)) {
    target.request.overridden =
        overridden_settings(*config, job.workload.model, question.network, question.run, answer.assumed.run);
  }
  return update_config(question, target, answer);
}

ConfigUpdate update_config(const PlanQuestion& question, const UpdateTarget& target, const Answer& answer) {
  const Trainer& trainer = target.trainer;
  const BoundConfig* config = target.config;
  const bool rescales = question.writes.rescale;
  const std::optional<BatchChange> change =
      target.request.leaves_batch
          ? std::nullopt
          : batch_change(trainer, config, answer, question.run.has(run_option("accumulate")));
  ConfigUpdate update = config != nullptr
                            ? as_correction(question, target, answer, rescales ? change : std::nullopt)
                            : as_plan_file(question.writes.output, trainer, answer);
  if (change)
    update.findings.insert(
        update.findings.begin(),
        batch_change_note(trainer, config, *change, rescales && !has_fault(update.findings)));
  const bool has_nothing_to_rescale = config != nullptr &&
                                      entries_to_rescale(*config, "learning_rate").empty() &&
                                      entries_to_rescale(*config, "schedule").empty();
  if (rescales && answer.assumed.run.mode == Mode::train && has_nothing_to_rescale) {
    update.findings.push_back(
        {FindingCode::unused_flag,
         "--rescale was not used: plan knows of no learning rate or schedule in this config. Name "
         "them with --bind learning_rate=KEY and --bind schedule=KEY"});
  }
  return update;
}

}  // namespace plan
