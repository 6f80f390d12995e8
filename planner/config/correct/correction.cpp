#include "config/correct/correction.hpp"

#include <functional>

#include "config/correct/wanted.hpp"
#include "config/syntax/editor.hpp"

namespace plan {
namespace {

// A size keeps the form that it has: one side, a pair, a pair with the channels, or a pair in a list.
Datum in_form_of(const Entry& entry, const Wanted& size) {
  const Literal& literal = entry.value;
  if (literal.kind == Literal::Kind::scalar || size.setting == "input_side" ||
      (literal.items.size() == 1 && literal.items[0].items.empty() && size.is_square()))
    return literal.kind == Literal::Kind::list ? Datum{0, {{size.first_item()}}} : size.first_item();
  Datum datum = size.datum;
  if (literal.kind != Literal::Kind::list || !datum.items) return datum;
  const std::vector<double> old = numbers_in(entry);
  if (const std::optional<size_t> axis = channel_axis(old))
    datum.items->insert(datum.items->begin() + static_cast<ptrdiff_t>(*axis), Datum{old[*axis]});
  return literal.items[0].kind == Literal::Kind::list ? Datum{0, {{datum}}} : datum;
}

bool already_says(const Entry& entry, const Wanted& wanted) {
  return holds(entry.value,
               wanted.is_size() && wanted.is_square() ? in_form_of(entry, wanted) : wanted.datum);
}

bool means_the_same(const std::string& a, const std::string& b) {
  return a == b || (to_boolean(a) && to_boolean(a) == to_boolean(b));
}

// One of plan's values as the file would spell it. Nothing where that is not known.
std::optional<Datum> in_spelling_of(const Key& key, std::string text) {
  const auto known = std::find_if(key.values.begin(), key.values.end(), [&](const auto& value) {
    return means_the_same(value.second, text) && !has_text(value.first, "*");
  });
  if (known != key.values.end()) text = known->first;
  if (known == key.values.end() && !key.values.empty() && (is_switch(key) || !to_number(text)))
    return std::nullopt;
  if (const std::optional<double> number = to_number(text)) return Datum{*number};
  if (known != key.values.end()) return Datum{.word = text};
  if (const std::optional<bool> truth = to_boolean(text)) return Datum{.word = *truth ? "true" : "false"};
  std::vector<double> numbers;
  for (const std::string& item : split(text, ',')) {
    const std::optional<double> number = to_number(item);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return Datum::list_of(numbers);
}

// Nothing for a name that would need escaping.
std::optional<Datum> module_list(const Strings& blocks) {
  std::vector<Datum> items;
  for (const std::string& name : blocks) {
    if (!std::all_of(name.begin(), name.end(), [](char c) { return is_name_character(c) || c == '.'; }))
      return std::nullopt;
    items.push_back({.word = name});
  }
  return Datum{.items = items};
}

class Corrector {
 public:
  Corrector(const BoundConfig& bound, const Trainer& trainer, const Planned& planned,
            const CorrectionRequest& request)
      : bound_(bound),
        trainer_(trainer),
        planned_(planned),
        request_(request),
        source_(bound.config.document()),
        editor_(bound.config, request.path, bound.rule.list_needs_comma, bound.rule.override_form) {}

  Correction run() {
    for (Wanted& wanted : wanted_values(trainer_, planned_)) {
      spread_over_machines(wanted);
      // A network that was imported at a given size has forgotten the one that its trainer would take.
      wanted.required = wanted.required || (wanted.setting == "input_side" && request_.input_is_given);
      if (!bound_.rule.settings.contains(wanted.setting) ||
          (wanted.is_about_input() ? request_.leaves_input : request_.leaves_batch))
        continue;
      guarded(
          Task::type_value, [&] { apply(wanted); }, spelled(wanted.datum, source_.syntax));
    }
    if (!planned_.scales && !request_.leaves_batch) follow_gpus();
    keep_required_scale();
    for (const auto& given : request_.overridden)
      guarded(Task::change_or_drop_flag, [&] { write_override(given.first, given.second); });
    if (request_.rescale) rescale(*request_.rescale);
    Editor::Result result{source_.text};
    guarded(Task::none, [&] { result = editor_.finish(); });
    correction_.changes = editor_.changes;
    correction_.diff = line_diff(result.is_child ? "" : source_.text.content, result.text.content);
    correction_.document = parse_document(request_.path, result.text, source_.syntax);
    correction_.document.first_path = source_.path;
    return std::move(correction_);
  }

 private:
  using Task = UneditableValue::Task;

  void guarded(Task task, const std::function<void()>& action, const std::string& value = "") {
    try {
      action();
    } catch (const InputError& error) {
      correction_.by_hand.emplace_back(UneditableValue{error.what(), task, value, request_.is_to_be_written});
    }
  }

  int64_t gpu_count() const { return std::ssize(planned_.placement.chunks); }
  int64_t gpus_on_each_machine() const { return gpu_count() / bound_.machines_covered(gpu_count()); }

  // A plan is for one machine or for all, but a file counts the GPUs of each and the batch of all.
  void spread_over_machines(Wanted& wanted) const {
    if (wanted.setting == "batch")
      wanted.datum.number =
          static_cast<double>(bound_.stated_batch_for(planned_.placement.total(), gpu_count()));
    if (wanted.setting == "gpu_count") wanted.datum.number = static_cast<double>(gpus_on_each_machine());
    if (wanted.setting == "gpu_list") wanted.datum.items.value().resize(gpus_on_each_machine());
  }

  // The launcher's processes and the scheduler's GPUs.
  void follow_gpus() {
    const Launch launch = bound_.launch();
    const std::string each = std::to_string(gpus_on_each_machine());
    for (const auto& [entry, is_of_all_machines] : launch.counts) {
      if (has_item(bound_.entries("gpu_count"), entry)) continue;
      const int64_t count = gpus_on_each_machine() * (is_of_all_machines ? bound_.machines().value : 1);
      const bool is_list = entry->value.kind == Literal::Kind::list;
      if (is_list && std::ssize(entry->value.items) == count) continue;
      const Datum datum = is_list && count > 1
                              ? Datum::list_of(planned_.gpu_numbers)
                              : Datum{.number = static_cast<double>(count), .is_count = true};
      guarded(
          Task::type_value, [&, flag = entry] { editor_.set(*flag, datum); }, spelled(datum, Syntax::shell));
    }
    if (launch.states_processes || !launch.processes || bound_.has("gpu_count") ||
        gpus_on_each_machine() == launch.processes->value)
      return;
    guarded(
        Task::type_value,
        [&] {
          throw InputError(launch.processes->where,
                           strf("{} starts one process unless it is given {}", launch.launcher,
                                launcher_named(launch.launcher)->processes.on_each_machine[0]));
        },
        each);
  }

  void rescale(const BatchChange& change) {
    rescale_all("learning_rate", [&](double rate) { return rescaled_rate(change, rate); });
    rescale_all("schedule", [&](double iterations) { return rescaled_iterations(change, iterations); });
    // Without this, a second run would start from the old total again.
    if (is_stated_apart(change) && bound_.has_place_for("written_for"))
      guarded(Task::none, [&] {
        apply({.setting = "written_for", .datum = {static_cast<double>(change.new_batch)}, .required = true});
      });
  }

  void rescale_all(const char* setting, const std::function<double(double)>& rescaled) {
    for (const Entry* entry : bound_.computed_around(setting))
      guarded(Task::write_out_rate, [&] { refuse_computed(*entry); });
    for (const Entry* entry : entries_to_rescale(bound_, setting)) {
      guarded(Task::rescale, [&] {
        std::vector<double> numbers = numbers_in(*entry);
        for (double& value : numbers) value = rescaled(value);
        const Datum datum =
            entry->value.kind == Literal::Kind::list ? Datum::list_of(numbers) : Datum{numbers[0]};
        entry == bound_.fallback(setting) ? add(setting, datum) : editor_.set(*entry, datum);
      });
    }
  }

  // A list of the right length names GPUs that only the user knows, unless plan has seen or rearranged them.
  bool gpu_list_stands(const Entry& entry) const {
    return !planned_.gpus_are_visible && !planned_.gpus_are_rearranged &&
           numbers_in(entry).size() == planned_.gpu_numbers.size();
  }

  bool states(const char* setting) const {
    const Entries found = bound_.entries(setting);
    return !found.empty() && found[0]->value.kind != Literal::Kind::null;
  }

  // A trainer may have several ways to state its input, of which one is enough.
  bool is_said_otherwise(const Wanted& wanted) const {
    const auto& settings = bound_.rule.settings;
    if (wanted.setting == "input_side") return states("input_size");
    if (wanted.setting == "input_size" && !states("input_size") &&
        (settings.contains("input_side") || states("padded_size")))
      return true;
    if (!settings.contains("input_size") || !settings.contains("input_height") ||
        !wanted.setting.starts_with("input_"))
      return false;
    const Size input = planned_.placement.inputs[0];
    const bool by_sides =
        input.height != input.width || (bound_.has("input_height") && bound_.has("input_width"));
    if (wanted.is_size()) return by_sides && (!wanted.is_square() || !bound_.has(wanted.setting));
    return !by_sides && !bound_.has(wanted.setting);
  }

  // The value is in the config that the script names, and the trainer has a flag that goes before it.
  bool takes_flag_instead(const std::string& setting, const Entry& entry) const {
    const Key* place = bound_.config.is_script() && entry.command < 0 ? bound_.place_for(setting) : nullptr;
    return place != nullptr && is_command_key(place->path);
  }

  void apply(const Wanted& wanted) {
    if (is_said_otherwise(wanted)) return;
    const Entries entries = bound_.entries(wanted.setting);
    const bool is_in_records = wanted.setting == "test_scales" && bound_.config.merged() != nullptr &&
                               !entries.empty() && entries[0]->value.kind == Literal::Kind::scalar &&
                               has_text(entries[0]->key, ".");
    if (is_in_records) return editor_.set_records(entries, wanted.datum);
    const Entry* entry = nullptr;
    try {
      entry = bound_.find(wanted.setting);
    } catch (const InputError&) {
      // The user has said on the command line what a computed size comes to.
      if (!wanted.required && wanted.is_about_input()) return;
      throw;
    }
    if (entry == nullptr) return add_missing(wanted);
    if ((entry->value.kind == Literal::Kind::null || entry->value.text == "-1") && !wanted.required) return;
    if (wanted.setting == "gpu_list" && gpu_list_stands(*entry)) return;
    const bool holds_one_side = entry->value.kind == Literal::Kind::scalar || wanted.setting == "input_side";
    if (wanted.is_size() && holds_one_side && !wanted.is_square())
      throw InputError(entry->where,
                       strf("{} holds one side, but the size is not square", in_quotes(entry->key)));
    if (takes_flag_instead(wanted.setting, *entry))
      return already_says(*entry, wanted) ? void() : add_missing(wanted, true);
    for (const Entry* each : entries)
      editor_.set(*each, wanted.is_size() ? in_form_of(*each, wanted) : wanted.datum);
  }

  void add_missing(const Wanted& wanted, bool is_needed = false) {
    const Entry* usual = bound_.fallback(wanted.setting);
    if (!is_needed && (usual != nullptr ? already_says(*usual, wanted) : !wanted.required)) return;
    if (wanted.setting == "gpu_count" && !bound_.launch().launcher.empty()) return;
    const std::vector<Key>& keys = bound_.rule.settings.at(wanted.setting).keys;
    const auto suits_file = [&](const Key& key) {
      return is_command_key(key.path) ? bound_.config.is_script()
                                      : !bound_.config.is_script() || bound_.config.has_named_config();
    };
    const Key* place = bound_.place_for(wanted.setting);
    const bool is_shell = place != nullptr ? is_command_key(place->path) : bound_.config.is_script();
    // The file has no such setting, which matters only if the setting is the answer.
    const bool is_answer = wanted.setting == "input_size" && planned_.input_is_sought;
    if (std::none_of(keys.begin(), keys.end(), suits_file) && !is_answer) return;
    if (keys.empty()) bound_.fail_missing(wanted.setting);
    const bool holds_one_side = wanted.is_size() && (is_shell || wanted.setting == "input_side");
    if (holds_one_side && !wanted.is_square())
      throw InputError({source_.path}, "this trainer takes one side, but the size is not square");
    add(wanted.setting, holds_one_side ? wanted.first_item() : wanted.datum);
  }

  void add(const std::string& setting, const std::optional<Datum>& datum) {
    const Key* key = bound_.place_for(setting);
    if (key == nullptr) {
      const std::string name = usual_spelling(bound_.rule.settings.at(setting).keys.back().path);
      throw InputError({source_.path},
                       strf("{} is not in the file, and its default would not do; add it", in_quotes(name)));
    }
    if (!is_command_key(key->path)) return editor_.add_key(key->path, datum.value_or(Datum()));
    editor_.add_flag(*bound_.search().commands_for(key->path)[0], usual_spelling(key->path), datum);
  }

  std::optional<std::string> value_without_key(const std::string& setting) const {
    if (const auto& fallback = bound_.rule.settings.at(setting).fallback) return fallback;
    for (const RunOption& option : run_option_table()) {
      if (option.name == setting) return option.print(trainer_.usual_options(planned_.run.mode));
    }
    return std::nullopt;
  }

  void write_override(const std::string& setting, const std::string& text) {
    const Binding& binding = bound_.rule.settings.at(setting);
    Entries entries = bound_.entries(setting);
    if (!entries.empty() && takes_flag_instead(setting, *entries[0]) &&
        in_spelling_of(*bound_.place_for(setting), text))
      entries.clear();
    const Key* key = entries.empty() ? bound_.place_for(setting) : bound_.key_in_use(setting);
    const std::optional<Datum> datum = key == nullptr            ? std::nullopt
                                       : setting == "checkpoint" ? module_list(planned_.checkpointed_blocks)
                                                                 : in_spelling_of(*key, text);
    const bool turns_switch_off = key != nullptr && is_switch(*key) && (!datum || datum->word != "true");
    const std::optional<std::string> usual = value_without_key(setting);
    const bool removing_will_do = usual && means_the_same(*usual, text);
    const bool can_write =
        !binding.read_only && (turns_switch_off ? removing_will_do && !entries.empty() : datum.has_value());
    if (binding.is_hint || (entries.empty() && !can_write)) return;
    if (!can_write) {
      throw InputError(entries[0]->where,
                       strf("this plan is for {} {}, but {} says otherwise, and plan cannot change it safely",
                            setting, printable(text), in_quotes(entries[0]->key)));
    }
    correction_.written_overrides.push_back(setting);
    if (entries.empty()) return add(setting, is_switch(*key) ? std::nullopt : datum);
    Entries all = entries;
    for (const std::string& other : binding.also) {
      for (const Entry* entry : bound_.search().matches(other)) all.push_back(entry);
    }
    for (const Entry* entry : all) {
      refuse_computed(*entry);
      turns_switch_off ? editor_.remove_switch(*entry) : editor_.set(*entry, datum.value_or(Datum()));
    }
  }

  void keep_required_scale() {
    if (!trainer_.testing.required_scale || planned_.scales) return;
    guarded(Task::add_required_scale, [&] {
      const auto scales = bound_.scales();
      if (!scales) return;
      const std::vector<double> completed = trainer_.testing.with_required_scale(scales->value);
      if (completed != scales->value) apply({.setting = "test_scales", .datum = Datum::list_of(completed)});
    });
  }

  const BoundConfig& bound_;
  const Trainer& trainer_;
  const Planned& planned_;
  const CorrectionRequest& request_;
  const Document& source_;
  Editor editor_;
  Correction correction_;
};

}  // namespace

Correction correct(const BoundConfig& config, const Trainer& trainer, const Planned& planned,
                   const CorrectionRequest& request) {
  return Corrector(config, trainer, planned, request).run();
}

bool lists_gpus(const Trainer& trainer, const BoundConfig* config) {
  if (config != nullptr) return config->has_place_for("gpu_list");
  return trainer.config.prints_flags && trainer.config.settings.contains("gpu_list");
}

}  // namespace plan
