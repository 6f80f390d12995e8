#pragma once

#include "workflow/outcome.hpp"

// What the text and the page both say of a comparison.
namespace plan {

// The headings, and then a row for each card.
std::vector<Strings> comparison_table(const Comparison& comparison);
inline constexpr const char* kComparisonColumnsInWords =
    "Headroom is what the job leaves free on its fullest GPU, the safety margin included. The speeds "
    "are a rough estimate.";

std::string comparison_headline(const Comparison& comparison);

// Each finding once, with the cards that have it; that list is empty where all do. Notes about a config are
// left out.
struct SharedFinding {
  Finding finding;
  Strings cards;
};
std::vector<SharedFinding> comparison_findings(const Comparison& comparison);

// Those that hold for every card.
std::vector<std::pair<std::string, std::string>> comparison_assumptions(const Comparison& comparison);

}  // namespace plan
