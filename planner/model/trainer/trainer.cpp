#include "model/trainer/trainer.hpp"

#include <cmath>
#include <functional>

namespace plan {
namespace {

using Reader = std::function<void(const Yaml&)>;
using Readers = std::map<std::string, Reader>;

void read_keys(const Yaml* section, const Readers& readers) {
  if (section == nullptr) return;
  section->allow_keys(keys_of(readers));
  for (const Yaml& item : section->map()) readers.at(item.key)(item);
}

Reader flag(bool& field) {
  return [&field](const Yaml& item) { field = item.boolean(); };
}

// `parse` takes the key's name and the text.
template <class Field, class Parse>
Reader scalar(Field& field, Parse parse) {
  return [&field, parse](const Yaml& item) {
    field = item.parsed([&](const std::string& text) { return parse(item.key, text); });
  };
}

template <class Enum>
Reader word(Enum& field) {
  return scalar(field, parse_enum<Enum>);
}

template <class Field>
Reader count(Field& field) {
  return scalar(field,
                [](const auto& key, const auto& text) { return parse_count(text, key, limits::kSide); });
}

template <class Field>
Reader sides(Field& field) {
  return scalar(field, [](const auto& key, const auto& text) { return parse_size(text, key); });
}

Reader bytes(std::optional<Bytes>& field) {
  return scalar(field, [](const auto& key, const auto& text) { return parse_bytes(text, key); });
}

Reader positive(std::optional<double>& field) {
  return scalar(field, [](const auto& /*key*/, const auto& text) { return parse_scale(text); });
}

Reader formula(std::optional<Block>& field) {
  return [&field](const Yaml& item) { field = parse_formula(item); };
}

Reader choice(RunChoices& run, const RunOption& option) {
  return [&run, &option](const Yaml& item) {
    item.parsed([&](const std::string& text) { run.choose(option, text, item.key); });
  };
}

Readers with_run_options(RunChoices& run, Readers readers) {
  for (const RunOption& option : run_option_table()) readers.try_emplace(option.name, choice(run, option));
  return readers;
}

Reader text(std::string& field) {
  return [&field](const Yaml& item) { field = item.scalar(); };
}

void read_training(const Yaml* section, Training& t) {
  const auto read_checkpointing = [&how = t.checkpointing](const Yaml& item) {
    read_keys(&item, {{"model", text(how.model)},
                      {"config_key", text(how.config_key)},
                      {"reentrant", flag(how.reentrant)},
                      {"remark", text(how.remark)}});
  };
  const Readers own = {{"batch", count(t.batch)},
                       {"input", sides(t.input)},
                       {"learning_rate", positive(t.learning_rate)},
                       {"weight_decay", flag(t.weight_decay)},
                       {"framework", text(t.framework)},
                       {"checkpointing", read_checkpointing},
                       {"holds", word(t.holds)},
                       {"frees_at_last_use", flag(t.frees_at_last_use)},
                       {"workspace_limit", bytes(t.workspace_limit)},
                       {"sync_norm", flag(t.sync_norm)},
                       {"split", word(t.split)},
                       {"least_chunk", count(t.least_chunk)},
                       {"whole_batch_on_first", word(t.whole_batch_on_first)},
                       {"loss_on_first", flag(t.loss_on_first)},
                       {"averages_gpu_losses", flag(t.averages_gpu_losses)},
                       {"nominal_batch", count(t.nominal_batch)}};
  read_keys(section, with_run_options(t.run, own));
}

void read_sizes(const Yaml* section, SizeRule& rule) {
  const auto read_offsets = [&](const Yaml& item) {
    rule.offsets.clear();
    for (const std::string& text : item.strings())
      rule.offsets.push_back(to_integer(text).value_or(limits::kSide));
  };
  const auto read_depth_offset = [&](const Yaml& item) {
    rule.depth_offset = to_integer(item.scalar()).value_or(limits::kSide);
  };
  read_keys(section, {{"multiple", count(rule.multiple)},
                      {"depth_multiple", count(rule.depth_multiple)},
                      {"depth_offset", read_depth_offset},
                      {"offsets", read_offsets},
                      {"step", count(rule.step)},
                      {"fixed", flag(rule.fixed)},
                      {"square", flag(rule.square)},
                      {"output_stride", count(rule.output_stride)}});
  const auto in_range = [&](int64_t offset) { return offset > -rule.multiple && offset < rule.multiple; };
  if (section != nullptr &&
      (rule.offsets.empty() || !std::all_of(rule.offsets.begin(), rule.offsets.end(), in_range))) {
    throw InputError(section->key_location(),
                     "'offsets' must be whole numbers nearer to zero than 'multiple'");
  }
  const int64_t depth_multiple = rule.depth_multiple.value_or(1);
  if (section != nullptr && (rule.depth_offset <= -depth_multiple || rule.depth_offset >= depth_multiple)) {
    throw InputError(section->key_location(),
                     "'depth_offset' must be a whole number nearer to zero than 'depth_multiple'");
  }
}

void read_testing(const Yaml* section, Trainer& trainer) {
  Testing& t = trainer.testing;
  // Validation that runs as the test does needs this too.
  const Reader read_batch = choice(trainer.training.run, run_option("test_batch"));
  const auto read_scales = [&](const Yaml& item) {
    t.scales.clear();
    for (const Yaml& scale : item.list()) t.scales.push_back(scale.parsed(parse_scale));
    if (t.scales.empty() || t.scales.size() > limits::kScales) {
      throw InputError(item.where, strf("'scales' takes from 1 to the limit of {} values", limits::kScales));
    }
  };
  const Reader read_passes = scalar(
      t.passes, [](const auto& key, const auto& text) { return parse_count(text, key, limits::kScales); });
  const Readers own = {{"unit", word(t.unit)},
                       {"image", sides(t.image)},
                       {"scales", read_scales},
                       {"required_scale", positive(t.required_scale)},
                       {"one_scale", flag(t.one_scale)},
                       {"scales_are_optional", flag(t.scales_are_optional)},
                       {"passes", read_passes},
                       {"any_size", flag(t.any_size)},
                       {"keeps_passes", flag(t.keeps_passes)},
                       {"window_parameter", text(t.window_parameter)},
                       {"autocast", flag(t.autocast)},
                       {"validates_whole_chunk", flag(t.validates_whole_chunk)},
                       {"validation_multiple", count(t.validation_multiple)},
                       {"batch", read_batch},
                       {"test_batch", read_batch},
                       {"autograd", flag(t.autograd)},
                       {"workspace_limit", bytes(t.workspace_limit)},
                       {"height", formula(t.height)},
                       {"width", formula(t.width)},
                       {"accumulates", formula(t.accumulates)}};
  read_keys(section, with_run_options(t.run, own));
}

int64_t search_step(const SizeRule& rule) { return rule.multiple > 1 ? rule.multiple : rule.step; }

}  // namespace

// As Python rounds: a half goes to the even number.
int64_t Training::passes_for(int64_t total, const RunOptions& options) const {
  const double passes = static_cast<double>(nominal_batch) / static_cast<double>(std::max<int64_t>(total, 1));
  return std::max<int64_t>(options.accumulate, std::llrint(passes));
}

SizeRule SizeRule::for_depth() const {
  return depth_multiple ? SizeRule{.multiple = *depth_multiple, .offsets = {depth_offset}, .step = 1} : *this;
}

bool SizeRule::allows(int64_t side) const {
  return std::any_of(offsets.begin(), offsets.end(),
                     [&](int64_t offset) { return side > offset && (side - offset) % multiple == 0; });
}

int64_t SizeRule::side_at(int64_t index) const { return index * search_step(*this) + offsets[0]; }

int64_t SizeRule::index_at_most(int64_t side) const { return (side - offsets[0]) / search_step(*this); }

int64_t SizeRule::nearest_to(int64_t side) const {
  return side_at(std::max<int64_t>(index_at_most(side + multiple / 2), 1));
}

Size SizeRule::output_for(Size input) const {
  return {ceil_div(input.height, output_stride), ceil_div(input.width, output_stride),
          ceil_div(input.depth, output_stride)};
}

std::vector<double> Testing::with_required_scale(std::vector<double> chosen) const {
  if (required_scale && !has_item(chosen, *required_scale))
    chosen.insert(std::lower_bound(chosen.begin(), chosen.end(), *required_scale), *required_scale);
  return chosen;
}

RunOptions Trainer::usual_options(Mode mode) const {
  RunOptions options;
  training.run.apply_to(options);
  if (mode == Mode::infer) {
    options.autotune = false;
    testing.run.apply_to(options);
  }
  return options;
}

double parse_scale(std::string_view text) {
  const auto number = to_number(text);
  if (!number || *number <= 0 || *number > limits::kSide) {
    throw InputError(strf("expected a number above 0 and within the limit of {}, not {}",
                          format_count(limits::kSide), in_quotes(text)));
  }
  return *number;
}

void read_trainer(const Yaml& sections, const Strings& parameter_names, Trainer& trainer) {
  read_training(sections.find("training"), trainer.training);
  read_sizes(sections.find("sizes"), trainer.sizes);
  read_testing(sections.find("testing"), trainer);
  if (const Yaml* config = sections.find("config"))
    read_config_rule(*config, parameter_names, trainer.config);
}

}  // namespace plan
