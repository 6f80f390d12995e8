#pragma once

#include "trial/job.hpp"

// The user's command, as words with placeholders in them. It never meets a shell.
namespace plan {

inline constexpr std::string_view kBatchPlaceholder = "{batch}";
inline constexpr std::string_view kSizePlaceholder = "{size}";
inline constexpr std::string_view kConfigPlaceholder = "{config}";
inline constexpr std::string_view kDepthPlaceholder = "{depth}";
inline constexpr std::string_view kHeightPlaceholder = "{height}";
inline constexpr std::string_view kWidthPlaceholder = "{width}";

bool has_placeholder(const Strings& command, std::string_view placeholder);
Strings filled_in(const TrialJob& job, const Setting& setting);
std::string shell_line(const Strings& command);

// Throws InputError for a command that would run out of the reach of the hook and the guard, or that was
// written for a shell.
void require_triable(const Strings& command);

}  // namespace plan
