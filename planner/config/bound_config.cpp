#include "config/bound_config.hpp"

#include <cmath>
#include <numeric>

#include "config/plan_file.hpp"

namespace plan {
namespace {

ConfigRule with_overrides(const Config& config, ConfigRule rule,
                          const std::map<std::string, std::string>& bound) {
  // Keys that suit another file than the trainer's own say nothing about this one.
  if (is_plan_file(config) || rule.settings.empty()) {
    rule = {{{"batch", {{"batch_size"}}},
             {"chunks", {{"chunk_sizes"}}},
             {"input_size", {{"input_size"}}},
             {"test_scales", {{"scales"}}}}};
  }
  if (bound.contains("batch")) rule.settings.erase("batch_per_gpu");
  if (bound.contains("batch_per_gpu")) rule.settings.erase("batch");
  if (bound.contains("input_size_wh")) rule.settings.erase("input_size");
  for (const auto& [setting, keys] : bound) rule.settings[setting].keys = split(keys, ',');
  return rule;
}

bool is_computed(const Literal& literal) {
  return literal.kind == Literal::Kind::computed ||
         std::any_of(literal.items.begin(), literal.items.end(), is_computed);
}

void collect_numbers(const Entry& entry, const Literal& literal, std::vector<double>& numbers) {
  if (literal.kind == Literal::Kind::list) {
    for (const Literal& item : literal.items) collect_numbers(entry, item, numbers);
  } else if (const auto number = number_in(literal)) {
    numbers.push_back(*number);
  } else {
    throw InputError(entry.where,
                     strf("{} must hold numbers, not {}", in_quotes(entry.key), in_quotes(literal.text)));
  }
}

[[noreturn]] void fail_repeated(const std::vector<const Entry*>& found) {
  throw InputError(found[1]->where,
                   strf("{} is set here and also on line {}, and plan does not guess which one counts",
                        in_quotes(found[1]->key), found[0]->where.line));
}

void refuse_computed(const Entry& entry) {
  if (!is_computed(entry.value)) return;
  throw InputError(entry.where, strf("{} is computed ({}), and a config is never executed",
                                     in_quotes(entry.key), in_quotes(trim(entry.value.text))));
}

}  // namespace

std::vector<double> numbers_in(const Entry& entry) {
  refuse_computed(entry);
  std::vector<double> numbers;
  collect_numbers(entry, entry.value, numbers);
  if (numbers.empty() || numbers.size() > limits::kGpus) {
    throw InputError(entry.where, strf("{} must hold from 1 to the limit of {} numbers", in_quotes(entry.key),
                                       limits::kGpus));
  }
  return numbers;
}

BoundConfig::BoundConfig(Config source, ConfigRule bindings, const std::map<std::string, std::string>& bound)
    : config(std::move(source)), rule(with_overrides(config, std::move(bindings), bound)) {
  for (const auto& entry : rule.settings)
    all_keys_.insert(all_keys_.end(), entry.second.keys.begin(), entry.second.keys.end());
  for (const auto& entry : bound) {
    if (!has(entry.first) && !config.inherits()) fail_missing(entry.first);
  }
}

void BoundConfig::fail_missing(const std::string& setting) const {
  const auto binding = rule.settings.find(setting);
  const Location where{config.document().path, 1};
  if (binding == rule.settings.end())
    throw InputError(where, strf("say where the setting is, with --bind {}=KEY", setting));
  // The file may be meant for another setting, whose key is what is misspelt.
  for (const std::string& known : all_keys_) {
    for (const Entry& entry : config.document().entries) {
      if (entry.key == known || lower(entry.key) != lower(known)) continue;
      throw InputError(entry.where, strf("{} must be written {} (letter case matters)", in_quotes(entry.key),
                                         in_quotes(known)));
    }
  }
  const std::string& key = binding->second.keys[0];
  const std::string near = config.near_miss(key);
  throw InputError(
      where, strf("cannot find {}{}. Correct the file, or name the key with --bind {}=KEY",
                  in_quotes(last_word(key)),
                  near.empty() ? "" : strf("; it has {} (letter case matters)", in_quotes(near)), setting));
}

std::vector<const Entry*> BoundConfig::entries(const std::string& setting) const {
  std::vector<const Entry*> found;
  const auto binding = rule.settings.find(setting);
  if (binding == rule.settings.end()) return found;
  for (const std::string& key : binding->second.keys) {
    if (!found.empty() && setting != "schedule" && setting != "learning_rate") break;
    for (const Entry* entry : config.matches(key, all_keys_)) found.push_back(entry);
  }
  return found;
}

bool BoundConfig::has_place_for(const std::string& setting) const {
  const auto binding = rule.settings.find(setting);
  return binding != rule.settings.end() &&
         (has(setting) || config.inherits() || config.command_for(binding->second.keys[0]) != nullptr);
}

const Entry* BoundConfig::find(const std::string& setting) const {
  const std::vector<const Entry*> found = entries(setting);
  if (found.size() > 1) fail_repeated(found);
  if (found.empty()) return nullptr;
  refuse_computed(*found[0]);
  return found[0];
}

std::optional<Stated<std::string>> BoundConfig::word(const std::string& setting) const {
  const std::vector<const Entry*> found = entries(setting);
  if (found.empty() || found[0]->value.kind == Literal::Kind::null) return std::nullopt;
  for (const Entry* entry : found) {
    refuse_computed(*entry);
    if (entry->value.text != found[0]->value.text) fail_repeated({found[0], entry});
  }
  const std::map<std::string, std::string>& spellings = rule.settings.at(setting).values;
  std::string text = found[0]->value.text;
  if (const auto known = spellings.find(lower(text)); known != spellings.end())
    return {{known->second, found[0]->where}};
  if (const auto number = number_in(found[0]->value)) text = format_number(*number);
  return {{text, found[0]->where}};
}

std::optional<Stated<std::vector<int64_t>>> BoundConfig::whole_numbers(const std::string& setting,
                                                                       int64_t least, int64_t most) const {
  const Entry* entry = find(setting);
  if (entry == nullptr || entry->value.kind == Literal::Kind::null) return std::nullopt;
  Stated<std::vector<int64_t>> result{{}, entry->where};
  for (const double number : numbers_in(*entry)) {
    if (number != std::floor(number) || number < static_cast<double>(least) ||
        number > static_cast<double>(most)) {
      throw InputError(entry->where,
                       strf("{} must hold whole numbers from {} to the limit of {}, not {}",
                            in_quotes(entry->key), least, format_count(most), format_number(number)));
    }
    result.value.push_back(static_cast<int64_t>(number));
  }
  return result;
}

std::optional<Stated<int64_t>> BoundConfig::whole_number(const std::string& setting, int64_t most) const {
  // argparse scripts write -1 for "not set".
  const auto numbers = whole_numbers(setting, setting.starts_with("batch") ? 1 : -1, most);
  if (!numbers || numbers->value[0] < 1) return std::nullopt;
  if (numbers->value.size() > 1) throw InputError(numbers->where, "expected one number here, without commas");
  return {{numbers->value[0], numbers->where}};
}

Claims BoundConfig::batch_claims(int gpus) const {
  Claims claims;
  claims.gpu_numbers = whole_numbers("gpu_list", 0, limits::kGpus);
  if (const auto count = whole_number("gpu_count", limits::kGpus)) {
    claims.gpu_numbers = {std::vector<int64_t>(count->value), count->where};
    std::iota(claims.gpu_numbers->value.begin(), claims.gpu_numbers->value.end(), 0);
  }
  const int64_t used = claims.gpu_numbers ? std::ssize(claims.gpu_numbers->value) : std::max(gpus, 1);
  claims.batch = whole_number("batch", limits::kBatch);
  claims.chunks = whole_numbers("chunks", 0, limits::kBatch);
  if (const auto each = whole_number("batch_per_gpu", limits::kBatch))
    claims.batch = {each->value * used, each->where};
  const auto first = whole_number("first_chunk", limits::kBatch);
  if (first && claims.batch && used > 1) {
    const int64_t rest = std::max<int64_t>(claims.batch->value - first->value, 0);
    claims.chunks = {{first->value}, first->where};
    for (int64_t i = 0; i < used - 1; ++i)
      claims.chunks->value.push_back(rest / (used - 1) + (i < rest % (used - 1) ? 1 : 0));
  }
  return claims;
}

std::optional<Stated<Size>> BoundConfig::sides(const std::string& setting) const {
  const auto numbers = whole_numbers(setting, 1, limits::kSide);
  if (!numbers) return std::nullopt;
  if (numbers->value.size() > 2)
    throw InputError(numbers->where, "expected one side, or a height and a width");
  return {{{numbers->value.front(), numbers->value.back()}, numbers->where}};
}

std::optional<Stated<Size>> BoundConfig::input(Size usual) const {
  std::optional<Stated<Size>> size = sides("input_size");
  if (const auto swapped = sides("input_size_wh"))
    size = {{swapped->value.width, swapped->value.height}, swapped->where};
  for (const auto& [setting, side] :
       {std::pair{"input_height", &Size::height}, std::pair{"input_width", &Size::width}}) {
    const auto number = whole_number(setting, limits::kSide);
    if (!number) continue;
    Stated<Size>& stated = size.emplace(size.value_or(Stated<Size>{usual, number->where}));
    stated.value.*side = number->value;
  }
  return size;
}

std::optional<Stated<Size>> BoundConfig::output() const { return sides("output_size"); }

std::optional<Stated<std::vector<double>>> BoundConfig::scales() const {
  const Entry* entry = find("test_scales");
  if (entry == nullptr || entry->value.kind == Literal::Kind::null) return std::nullopt;
  const std::vector<double> numbers = numbers_in(*entry);
  const auto is_scale = [](double scale) { return scale > 0 && scale <= limits::kSide; };
  if (numbers.size() > limits::kScales || !std::all_of(numbers.begin(), numbers.end(), is_scale)) {
    throw InputError(entry->where, strf("test scales must be above 0, and within the limit of {} in number",
                                        limits::kScales));
  }
  return {{numbers, entry->where}};
}

}  // namespace plan
