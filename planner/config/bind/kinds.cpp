#include "config/bind/kinds.hpp"

#include "config/bind/key_search.hpp"

namespace plan {
namespace {

// A size may be written 512x1024, and a computed value may be anything. Pasted numbers can come with a
// no-break space or a multiplication sign, which must not hide their key.
bool may_be_numbers(const Literal& value) {
  std::string text = plain_text(value);
  if (std::ranges::any_of(text, is_digit))
    std::erase_if(text, [](unsigned char c) { return isascii(c) == 0; });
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

const SettingKind* kind_of(const Config& config, const Entry& entry) {
  if (entry.role == Entry::Role::wrapper) return nullptr;
  std::string name = spelt_name(entry.key);
  if (entry.role == Entry::Role::environment && name.size() == 1)
    return nullptr;  // Only -a and -b mean anything.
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

bool is_width_of_layer(const Config& config, const Entry& entry, bool model_takes_images) {
  constexpr int64_t kLeastImageSide = 16;  // Below MNIST's 28, and above the features of most time series.
  const std::optional<int64_t> number = to_integer(entry.value.text);
  if (spelt_name(entry.key) != "input_size") return false;
  if (!number || !model_takes_images) return !model_takes_images;
  const std::string section = entry.key.substr(0, entry.key.size() - last_name(entry.key).size());
  const auto is_layer = [](const std::string& part) { return fits_any(spellings().layer_sections, part); };
  const auto is_beside = [&](const Entry& other) {
    return other.command == entry.command && other.key == section + last_name(other.key) &&
           fits_any(spellings().layer_keys, spelt_name(other.key));
  };
  return (*number > 0 && *number < kLeastImageSide) || std::ranges::any_of(split(section, '.'), is_layer) ||
         std::ranges::any_of(config.entries(), is_beside);
}

}  // namespace plan
