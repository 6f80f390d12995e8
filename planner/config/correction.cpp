#include "config/correction.hpp"

#include <filesystem>

#include "config/child_config.hpp"

namespace plan {
namespace {

// A value that a setting should have.
struct Wanted {
  std::string setting;
  Datum datum;
  bool required = false;  // The trainer would assume something else if the key were absent.
};

Datum number(int64_t value) { return {static_cast<double>(value), std::nullopt}; }
Datum pair_of(int64_t first, int64_t second) { return Datum::list_of(std::vector{first, second}); }

void want_batch(const Answer& answer, std::vector<Wanted>& wanted) {
  const std::vector<int64_t>& chunks = answer.placement.chunks;
  const int64_t gpus = std::ssize(chunks);
  std::vector<int64_t> numbers;
  for (const GpuAnswer& gpu : answer.gpus)
    numbers.push_back(to_integer(gpu.gpu.entry).value_or(gpu.gpu.ordinal.value_or(0)));
  wanted.push_back({.setting = "batch", .datum = number(answer.placement.total()), .required = true});
  wanted.push_back({.setting = "batch_per_gpu", .datum = number(chunks[0]), .required = true});
  wanted.push_back(
      {.setting = "chunks", .datum = Datum::list_of(chunks), .required = !answer.placement.is_level()});
  wanted.push_back({.setting = "first_chunk",
                    .datum = number(chunks[0]),
                    .required = chunks[0] != answer.placement.total() / gpus});
  wanted.push_back({.setting = "gpu_list",
                    .datum = Datum::list_of(numbers),
                    .required = gpus > 1 || !answer.visible_devices.empty()});
  wanted.push_back({.setting = "gpu_count", .datum = number(gpus), .required = gpus > 1});
}

std::vector<Wanted> wanted_values(const Trainer& trainer, const Answer& answer) {
  std::vector<Wanted> wanted;
  if (answer.scales)
    return {{.setting = "test_scales", .datum = Datum::list_of(answer.scales->kept), .required = true}};
  want_batch(answer, wanted);
  const Size input = answer.placement.inputs[0];
  const Size output = trainer.sizes.output_for(input);
  const bool unusual = input != trainer.training.input;
  wanted.push_back(
      {.setting = "input_size", .datum = pair_of(input.height, input.width), .required = unusual});
  wanted.push_back(
      {.setting = "input_size_wh", .datum = pair_of(input.width, input.height), .required = unusual});
  wanted.push_back({.setting = "input_height", .datum = number(input.height), .required = unusual});
  wanted.push_back({.setting = "input_width", .datum = number(input.width), .required = unusual});
  wanted.push_back(
      {.setting = "output_size", .datum = pair_of(output.height, output.width), .required = unusual});
  return wanted;
}

bool is_size(const Wanted& wanted) {
  return wanted.setting.starts_with("input_size") || wanted.setting == "output_size";
}

bool is_square(const Datum& datum) {
  return datum.items && datum.items->front().number == datum.items->back().number;
}

// A size keeps the form that it has: one side, a pair, or a pair in a list.
Datum in_form_of(const Literal& literal, const Datum& size) {
  if (literal.kind == Literal::Kind::scalar && size.items) return size.items->front();
  return !literal.items.empty() && literal.items[0].kind == Literal::Kind::list ? Datum{0, {{size}}} : size;
}

class Corrector {
 public:
  Corrector(const BoundConfig& bound, const Trainer& trainer, const Answer& answer, const std::string& path)
      : bound_(bound),
        trainer_(trainer),
        answer_(answer),
        source_(bound.config.document()),
        path_(path),
        makes_child_(bound.config.inherits() && !same_file(path, source_.path)) {}

  Correction run(const std::optional<BatchChange>& rescale) {
    for (const Wanted& wanted : wanted_values(trainer_, answer_)) {
      if (bound_.rule.settings.contains(wanted.setting)) guarded(wanted.datum, [&] { apply(wanted); });
    }
    keep_required_scale();
    if (rescale) {
      rescale_all("learning_rate", [&](double rate) { return rescale->rescaled_rate(rate); });
      rescale_all("schedule", [&](double iterations) { return rescale->rescaled_iterations(iterations); });
    }
    const Text text = corrected_text();
    const bool is_new_child = makes_child_ && text.content != source_.text.content;
    correction_.diff = line_diff(is_new_child ? "" : source_.text.content, text.content);
    correction_.document = parse_document(path_, text, source_.syntax);
    return std::move(correction_);
  }

 private:
  void guarded(const std::optional<Datum>& datum, const std::function<void()>& action) {
    try {
      action();
    } catch (const InputError& error) {
      correction_.by_hand.push_back(
          {FindingCode::manual_edit,
           datum ? strf("{}. Type {} there yourself", error.what(), spelled(*datum, source_.syntax))
                 : strf("{}. Rescale it yourself", error.what())});
    }
  }

  void rescale_all(const char* setting, const std::function<double(double)>& rescaled) {
    for (const Entry* entry : bound_.entries(setting)) {
      guarded(std::nullopt, [&] {
        std::vector<double> numbers = numbers_in(*entry);
        for (double& value : numbers) value = rescaled(value);
        set(*entry, entry->value.kind == Literal::Kind::list ? Datum::list_of(numbers) : Datum{numbers[0]});
      });
    }
  }

  // A list of the right length names GPUs that only the user knows, unless plan has seen or rearranged them.
  bool gpu_list_stands(const Entry& entry) const {
    return !answer_.gpus[0].gpu.ordinal && answer_.visible_devices.empty() &&
           numbers_in(entry).size() == answer_.gpus.size();
  }

  bool sides_are_separate() const { return bound_.has("input_height") && bound_.has("input_width"); }

  void apply(const Wanted& wanted) {
    const Entry* entry = nullptr;
    try {
      entry = bound_.find(wanted.setting);
    } catch (const InputError&) {
      // The user has said on the command line what a computed size comes to.
      if (!wanted.required && (is_size(wanted) || wanted.setting.starts_with("input_"))) return;
      throw;
    }
    if (entry == nullptr) return add_missing(wanted);
    if (entry->value.kind == Literal::Kind::null && !wanted.required) return;
    if (wanted.setting == "gpu_list" && gpu_list_stands(*entry)) return;
    if (wanted.setting == "first_chunk" && entry->value.text == "-1" && !wanted.required) return;
    if (is_size(wanted) && entry->value.kind == Literal::Kind::scalar && !is_square(wanted.datum)) {
      if (bound_.rule.settings.contains("input_height")) return;
      throw InputError(entry->where,
                       strf("{} holds one side, but the size is not square", in_quotes(entry->key)));
    }
    set(*entry, is_size(wanted) ? in_form_of(entry->value, wanted.datum) : wanted.datum);
  }

  void add_missing(const Wanted& wanted) {
    const std::string& key = bound_.rule.settings.at(wanted.setting).keys[0];
    const Size input = answer_.placement.inputs[0];
    const bool by_sides = bound_.rule.settings.contains("input_height") &&
                          (input.height != input.width || sides_are_separate());
    const bool is_side = wanted.setting == "input_height" || wanted.setting == "input_width";
    const bool is_flag = last_word(key).starts_with('-');
    if (!wanted.required || is_flag != (source_.syntax == Syntax::shell)) return;
    if (bound_.rule.settings.contains("input_size") && (is_side ? !by_sides : is_size(wanted) && by_sides))
      return;
    const Datum datum =
        is_flag && is_size(wanted) ? in_form_of({Literal::Kind::scalar}, wanted.datum) : wanted.datum;
    const std::string text = spelled(datum, source_.syntax);
    if (bound_.config.inherits()) {
      overrides_.emplace_back(key, text);
    } else if (const ShellCommand* command = bound_.config.command_for(key)) {
      splices_.push_back({command->end, command->end, strf(" {} {}", last_word(key), text)});
    } else {
      throw InputError({source_.path}, strf("{} is not in the file, and its default would not do; add it",
                                            in_quotes(last_word(key))));
    }
    correction_.changes.push_back({.key = last_word(key), .after = text, .where = {source_.path}});
  }

  void set(const Entry& entry, const Datum& datum) {
    const bool own = bound_.config.is_own(entry);
    const Document& holder = bound_.config.document_of(entry);
    std::vector<Splice> splices = splices_for(holder, entry.value, datum, bound_.rule.list_needs_comma);
    if (splices.empty()) return;
    if (entry.value.begin == entry.value.end)
      throw InputError(entry.where, strf("{} has no value", in_quotes(entry.key)));
    const std::string after = value_after(entry, splices);
    correction_.changes.push_back(
        {.key = entry.key, .before = entry.value.text, .after = after, .where = entry.where});
    if (own && !makes_child_) {
      splices_.insert(splices_.end(), splices.begin(), splices.end());
    } else {
      override_in_child(entry, after, splices);
    }
  }

  static std::string value_after(const Entry& entry, std::vector<Splice> splices) {
    for (Splice& splice : splices) {
      splice.begin -= entry.value.begin;
      splice.end -= entry.value.begin;
    }
    return spliced(entry.value.text, std::move(splices));
  }

  // mmengine merges dicts but replaces lists, so a value inside a list takes the whole list along.
  void override_in_child(const Entry& entry, const std::string& after, const std::vector<Splice>& splices) {
    for (const Entry& outer : bound_.config.document_of(entry).entries) {
      if (outer.value.kind != Literal::Kind::list || !entry.key.starts_with(outer.key + ".")) continue;
      std::vector<Splice>& inside = list_splices_[&outer];
      inside.insert(inside.end(), splices.begin(), splices.end());
      return;
    }
    overrides_.emplace_back(entry.key, after);
  }

  void keep_required_scale() {
    if (!trainer_.testing.required_scale || answer_.scales) return;
    guarded(std::nullopt, [&] {
      const auto scales = bound_.scales();
      if (!scales) return;
      const std::vector<double> completed = trainer_.testing.with_required_scale(scales->value);
      if (completed != scales->value) set(*bound_.find("test_scales"), Datum::list_of(completed));
    });
  }

  Text corrected_text() {
    for (const auto& [list, splices] : list_splices_)
      overrides_.emplace_back(list->key, value_after(*list, splices));
    const auto folder = [](const std::string& path) {
      return std::filesystem::absolute(path).parent_path().string();
    };
    const std::string assignments = child_assignments(bound_.config, overrides_);
    if (makes_child_ && (!overrides_.empty() || !same_file(folder(path_), folder(source_.path)))) {
      return {base_line(source_.path, path_) + assignments};
    }
    Text text{spliced(source_.text.content, splices_), source_.text.mark};
    for (const std::string& line : split(assignments, '\n')) {
      const std::string variable = line.substr(0, line.find(" = "));
      const auto is_it = [&](const Entry& entry) { return entry.key == variable; };
      if (std::any_of(source_.entries.begin(), source_.entries.end(), is_it)) {
        correction_.by_hand.push_back(
            {FindingCode::manual_edit,
             strf("{}: an inherited part of {} has to change. Use --output to write a child config",
                  source_.path, in_quotes(variable))});
      }
    }
    const std::string line_end = has_text(text.content, "\r\n") ? "\r\n" : "\n";
    if (!assignments.empty())
      text.content +=
          (text.content.ends_with('\n') ? "" : line_end) + replace_all(assignments, "\n", line_end);
    return text;
  }

  const BoundConfig& bound_;
  const Trainer& trainer_;
  const Answer& answer_;
  const Document& source_;
  const std::string& path_;
  const bool makes_child_;
  std::vector<Splice> splices_;
  Overrides overrides_;
  std::map<const Entry*, std::vector<Splice>> list_splices_;
  Correction correction_;
};

}  // namespace

Correction correct(const BoundConfig& config, const Trainer& trainer, const Answer& answer,
                   const std::string& path, const std::optional<BatchChange>& rescale) {
  return Corrector(config, trainer, answer, path).run(rescale);
}

bool lists_gpus(const Trainer& trainer, const BoundConfig* config) {
  if (config != nullptr) return config->has_place_for("gpu_list");
  return trainer.config.prints_flags && trainer.config.settings.contains("gpu_list");
}

std::string flags_for(const Trainer& trainer, const Answer& answer) {
  const ConfigRule& rule = trainer.config;
  const Size input = answer.placement.inputs[0];
  const bool by_sides = input.height != input.width;
  Strings flags;
  for (const Wanted& wanted : wanted_values(trainer, answer)) {
    const auto binding = rule.settings.find(wanted.setting);
    const bool always = wanted.setting.starts_with("gpu_");
    if (!rule.prints_flags || binding == rule.settings.end() || !(wanted.required || always)) continue;
    if (wanted.setting.starts_with("input_") && by_sides == is_size(wanted)) continue;
    const Datum datum = is_size(wanted) ? in_form_of({Literal::Kind::scalar}, wanted.datum) : wanted.datum;
    flags.push_back(
        strf("{} {}", shell_word(last_word(binding->second.keys[0])), spelled(datum, Syntax::shell)));
  }
  return join(flags, " ");
}

}  // namespace plan
