#include "config/bind/spellings.hpp"

#include "base/embedded.hpp"
#include "base/yaml.hpp"
#include "config/bind/key_search.hpp"

namespace plan {
namespace {

SettingKind read_kind(const Yaml& item) {
  const auto is_on = [&](const char* key) { return item.find(key) != nullptr && item.at(key).boolean(); };
  SettingKind kind{.name = item.key,
                   .decides = item.at("decides").scalar(),
                   .names = item.at("names").strings(),
                   .takes_numbers = is_on("numbers"),
                   .takes_sections = is_on("sections"),
                   .is_for_training = is_on("training")};
  if (const Yaml* option = item.find("option")) kind.option = option->scalar();
  if (const Yaml* neutral = item.find("neutral")) kind.neutral = neutral->strings();
  if (const Yaml* numbered = item.find("numbered")) {
    for (const Yaml& word : numbered->map()) kind.numbered[word.key] = word.scalar();
  }
  return kind;
}

Spellings read_spellings() {
  const char* path = "data/spellings.yaml";
  const Yaml root = parse_yaml(std::string(embedded_files().at(path)), path);
  Spellings table{.neutral = root.at("neutral").strings(),
                  .attributes = root.at("attributes").strings(),
                  .process_flags = root.at("process_flags").strings(),
                  .gpu_numbers = root.at("gpu_numbers").strings(),
                  .gpu_counts = root.at("gpu_counts").strings(),
                  .layer_sections = root.at("layer_sections").strings(),
                  .layer_keys = root.at("layer_keys").strings(),
                  .learning_rates = root.at("learning_rates").strings()};
  for (const Yaml& item : root.at("kinds").map()) table.kinds.push_back(read_kind(item));
  for (const auto& [key, stage] :
       {std::pair{"training", Stage::training}, std::pair{"validation", Stage::validation},
        std::pair{"testing", Stage::testing}}) {
    for (const std::string& word : root.at(key).strings()) table.stages[word] = stage;
  }
  for (const Yaml& item : root.at("launchers").map())
    table.launchers[item.key] = static_cast<int>(to_integer(item.scalar()).value_or(0));
  return table;
}

// A size may be written 512x1024, and a computed value may be anything.
bool may_be_numbers(const Literal& value) {
  const std::string text = plain_text(value);
  return value.kind == Literal::Kind::computed ||
         text.find_first_not_of("0123456789.,-x*()[] ") == std::string::npos;
}

bool has_attribute(const Config& config, const Entry& map) {
  return std::any_of(spellings().attributes.begin(), spellings().attributes.end(), [&](std::string name) {
    if (config.entry_at(strf("{}.{}", map.key, name)) != nullptr) return true;
    for (char& c : name) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    return config.entry_at(strf("{}.{}", map.key, name)) != nullptr;
  });
}

}  // namespace

const Spellings& spellings() {
  static const Spellings table = read_spellings();
  return table;
}

std::string spelt_name(const std::string& key) {
  const std::string name = last_name(key);
  return replace_all(lower(name.substr(std::min(name.find_first_not_of("-+"), name.size()))), "-", "_");
}

const SettingKind* kind_of(const Config& config, const Entry& entry) {
  std::string name = spelt_name(entry.key);
  if (has_item(spellings().attributes, name) && has_text(entry.key, "."))
    name = spelt_name(entry.key.substr(0, entry.key.rfind('.')));
  for (const SettingKind& kind : spellings().kinds) {
    if (!fits_any(kind.names, name)) continue;
    if (entry.value.kind == Literal::Kind::map ? kind.takes_sections && !has_attribute(config, entry)
                                               : !kind.takes_numbers || may_be_numbers(entry.value))
      return &kind;
  }
  return nullptr;
}

bool is_neutral(const Literal& value, const SettingKind* kind) {
  if (value.kind == Literal::Kind::map) return false;
  const std::string text = lower(plain_text(value));
  const bool is_empty_list = value.kind == Literal::Kind::list && value.items.empty();
  return value.kind == Literal::Kind::null || is_empty_list ||
         (has_item(spellings().neutral, text) && (value.kind != Literal::Kind::list || !text.empty())) ||
         (kind != nullptr && has_item(kind->neutral, text));
}

bool is_width_of_layer(const Config& config, const Entry& entry) {
  constexpr int64_t kLeastImageSide = 16;  // Below MNIST's 28, and above the features of most time series.
  const std::optional<int64_t> number = to_integer(entry.value.text);
  if (!number || spelt_name(entry.key) != "input_size") return false;
  const std::string section = entry.key.substr(0, entry.key.size() - last_name(entry.key).size());
  const auto is_layer = [](const std::string& part) { return fits_any(spellings().layer_sections, part); };
  const auto is_beside = [&](const Entry& other) {
    return other.command == entry.command && other.key == section + last_name(other.key) &&
           fits_any(spellings().layer_keys, spelt_name(other.key));
  };
  return (*number > 0 && *number < kLeastImageSide) || std::ranges::any_of(split(section, '.'), is_layer) ||
         std::ranges::any_of(config.entries(), is_beside);
}

Stage stage_of(const std::string& key) {
  std::string words = lower(key);
  std::replace_if(
      words.begin(), words.end(), [](char c) { return c == '_' || !is_name_character(c); }, ' ');
  Stage stage = Stage::any;
  for (const std::string& word : split(words, ' ')) {
    if (spellings().stages.contains(word)) stage = spellings().stages.at(word);
  }
  return stage;
}

}  // namespace plan
