#include "workflow/finish/flags_left.hpp"

#include "base/secrets.hpp"
#include "config/bind/kinds.hpp"

namespace plan {
namespace {

FlagNotInConfig option_left(const RunOption& option, const std::string& value) {
  return {option.name, value, strf("{} {}", option.flag(), shell_word(value))};
}

bool is_switch_that_is_on(const Entry& entry) { return !quoted_back(entry).value; }

// plan does not know what a trainer makes of its own words, so only a plain contradiction is one.
bool may_mean(const Entry& entry, const SettingKind& kind, const RunOption& option,
              const std::string& value) {
  if (is_switch_that_is_on(entry)) return value != option.print(RunOptions());
  const std::string text = lower(plain_text(entry.value));
  if (const std::optional<std::string> said = option.spelling_of(text))
    return value == *said || value == "amp-" + *said || value == *said + "-momentum";
  for (const auto& [ours, theirs] : kind.numbered) {
    if (text == theirs) return value == ours;
  }
  const bool has_off = option.name != "optimizer";
  return !has_off || is_neutral(entry.value, &kind) == (value == option.print(RunOptions()));
}

// In the manner of the value that is there. Empty where the key has to go.
std::string suggestion_for(const Entry& entry, const SettingKind& kind, const RunOption& option,
                           const std::string& value) {
  if (is_switch_that_is_on(entry)) return "";
  const std::string& text = entry.value.text;
  const bool is_on = value != option.print(RunOptions());
  if (to_boolean(text))
    return text[0] == 'T' || text[0] == 'F' ? (is_on ? "True" : "False") : (is_on ? "true" : "false");
  return !text.empty() && is_digit(text[0]) && kind.numbered.contains(value) ? kind.numbered.at(value)
                                                                             : value;
}

void add_unbound_options(const PlanQuestion& question, const ModelAndConfig& loaded, const Planned& planned,
                         Findings& findings) {
  const BoundConfig& config = loaded.config.value();
  const Reading reading = reading_of(question, loaded, planned.run.mode);
  for (const RunOption& option : run_option_table()) {
    if (!question.run.has(option) || config.rule.settings.contains(option.name) ||
        !belongs_in_config(option, loaded.model, planned.run))
      continue;
    const std::string value = option.print(planned.run.options);
    const Entries keys = unread_keys_for(option, config, reading);
    const auto agrees = [&](const Entry* key) {
      return may_mean(*key, *kind_of(config.config, *key), option, value);
    };
    if (!keys.empty() && std::ranges::none_of(keys, agrees)) {
      const std::string suggestion =
          suggestion_for(*keys[0], *kind_of(config.config, *keys[0]), option, value);
      findings.emplace_back(KeyAgainstFlag{quoted_back(*keys[0]), option.name, value, suggestion,
                                           question.writes.writes_config()},
                            keys[0]->where);
    } else if (option.name == "checkpoint") {
      if (!planned.checkpointed_blocks.empty()) findings.emplace_back(CheckpointLinesNeeded{});
    } else if (value != option.print(loaded.model.trainer.usual_options(planned.run.mode))) {
      findings.emplace_back(option_left(option, value));
    }
  }
}

void add_unbound_parameters(const PlanQuestion& question, const ModelAndConfig& loaded, Findings& findings) {
  const Model& model = loaded.model;
  for (const auto& [name, value] : question.network.parameters) {
    // An imported network has no parameters left: they went to its constructor.
    const bool is_usual =
        model.parameters.contains(name) &&
        parameter_text(model.parameters.at(name)) == parameter_text(model.description->parameters.at(name));
    const BoundConfig& config = loaded.config.value();
    if (is_usual || config.rule.settings.contains(name)) continue;
    const auto edit = config.rule.by_hand.find(name);
    const auto filled_in = [&given = value](const std::string& text) {
      return replace_all(text, "{value}", given);
    };
    const auto holds = [&](const std::string& condition) {
      return config.search().holds(filled_in(condition));
    };
    if (edit == config.rule.by_hand.end()) {
      findings.emplace_back(parameter_left(name, value));
    } else if (!std::ranges::all_of(edit->second.said_by, holds)) {
      findings.emplace_back(ParameterAgainstConfig{name, value, filled_in(edit->second.change),
                                                   question.writes.writes_config()},
                            Location{config.config.document().path});
    }
  }
}

void add_sizes(const PlanQuestion& question, const ModelAndConfig& loaded, const BoundConfig& corrected,
               const Planned& planned, Findings& findings) {
  const Size input = planned.placement.inputs[0];
  const auto states_input = [&](const std::string& setting) {
    return setting.starts_with("input_") &&
           (corrected.has(setting) || corrected.fallback(setting) != nullptr);
  };
  // An import takes the size that it is given for its usual one.
  const bool is_usual = input == loaded.model.trainer.training.input &&
                        (!is_import_source(question.network.model) || loaded.is_built_from_config);
  if (question.sizes.input && !planned.scales && !is_usual &&
      std::ranges::none_of(setting_names(), states_input))
    findings.emplace_back(FlagNotInConfig{"input", format_size(input), "--input " + format_size(input)});
}

}  // namespace

FlagNotInConfig parameter_left(const std::string& name, const std::string& value) {
  const std::string assignment = without_secrets(Strings{strf("{}={}", name, value)})[0];
  return {name, assignment.substr(assignment.find('=') + 1), "--set " + shell_word(assignment)};
}

Findings flags_left(const PlanQuestion& question, const ModelAndConfig& loaded, const BoundConfig& corrected,
                    const Assignments& still_overridden, const Planned& planned) {
  Findings findings;
  for (const auto& [setting, value] : still_overridden) {
    findings.emplace_back(question.network.parameters.contains(setting)
                              ? parameter_left(setting, value)
                              : option_left(run_option(setting), value));
  }
  add_unbound_options(question, loaded, planned, findings);
  add_unbound_parameters(question, loaded, findings);
  add_sizes(question, loaded, corrected, planned, findings);
  return findings;
}

}  // namespace plan
