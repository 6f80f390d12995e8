#include "cli/flags.hpp"

#include "cli/flag_values.hpp"

namespace plan {

CLI::Option* Flags::add(const std::string& flag, const std::string& placeholder, const std::string& help,
                        std::function<void(const Strings&)> take_all) {
  const CLI::callback_t callback = [flag, take_all = std::move(take_all)](const Strings& texts) {
    if (has_item(texts, "")) throw InputError(strf("{} needs a value", flag));
    take_all(texts);
    return true;
  };
  return command_.add_option(flag, callback, help)
      ->option_text(placeholder)
      ->type_name(placeholder)
      ->expected(1)
      ->take_all()
      ->group(heading_);
}

CLI::Option* Flags::value(const std::string& flag, const std::string& placeholder, const std::string& help,
                          Take take) {
  return add(flag, placeholder, help, [take = std::move(take)](const Strings& texts) { take(texts.back()); });
}

CLI::Option* Flags::on_or_off(const std::string& flag, const std::string& help, Take take) {
  return value(flag, kOnOrOff, help, std::move(take))->expected(0, 1)->default_str("on");
}

CLI::Option* Flags::repeated(const std::string& flag, const std::string& placeholder, const std::string& help,
                             Take take) {
  return add(flag, placeholder + " ...", help, [take = std::move(take)](const Strings& texts) {
    for (const std::string& text : texts) take(text);
  });
}

CLI::Option* Flags::toggle(const std::string& flag, const std::string& help, std::function<void()> turn_on) {
  const auto on_each = [turn_on = std::move(turn_on)](const std::string& /*value*/) { turn_on(); };
  return command_.add_flag(flag)->description(help)->each(on_each)->option_text(" ")->group(heading_);
}

CLI::Option* Flags::toggle(const std::string& flag, const std::string& help, bool& field) {
  return toggle(flag, help, [&field] { field = true; });
}

CLI::Option* Flags::text(const std::string& flag, const std::string& placeholder, const std::string& help,
                         std::string& field) {
  return value(flag, placeholder, help, [&field](const std::string& text) { field = text; });
}

void Flags::count(const std::string& flag, const std::string& help, std::optional<int64_t>& field) {
  value(flag, "N", help,
        [flag, &field](const std::string& text) { field = parse_count(text, flag, limits::kBatch); });
}

void Flags::size(const std::string& flag, const std::string& help, std::optional<Size>& field) {
  value(flag, "HxW", help, [flag, &field](const std::string& text) { field = parse_size(text, flag); });
}

CLI::Option* Flags::bytes(const std::string& flag, const std::string& help, std::optional<Bytes>& field) {
  return value(flag, "SIZE", help,
               [flag, &field](const std::string& text) { field = parse_bytes(text, flag); });
}

CLI::Option* Flags::assignments(const std::string& flag, const std::string& placeholder,
                                const std::string& help, Assignments& field) {
  return repeated(flag, placeholder, help,
                  [flag, &field](const std::string& text) { add_assignment(flag, text, field); });
}

}  // namespace plan
