#pragma once

#include "trial/facts.hpp"

// The user's command, as words with placeholders in them. It never meets a shell.
namespace plan {

inline constexpr std::string_view kBatchPlaceholder = "{batch}";
inline constexpr std::string_view kSizePlaceholder = "{size}";
inline constexpr std::string_view kConfigPlaceholder = "{config}";

bool has_placeholder(const Strings& command, std::string_view placeholder);
Strings filled_in(Strings command, const Setting& setting, const std::string& config_path);
std::string shell_line(const Strings& command);

// Throws InputError for a command that would run out of the reach of the hook and the guard, or that was
// written for a shell.
void require_triable(const Strings& command);

}  // namespace plan
