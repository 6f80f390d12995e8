#pragma once

#include <map>

#include "config/syntax/document.hpp"

// Hydra's configs, which are put together from a list of defaults.
namespace plan {

struct Composition {
  std::vector<Document> documents;  // Those that the main config brings in.
  std::vector<Entry> entries;       // The values that win, under their whole keys.
  Strings missing;
  Strings groups;             // The keys of the command's overrides that chose a file.
  Strings files_before_main;  // The main config's own keys replace what these set.
};

// Whether it has a list of `defaults`.
bool has_defaults_list(const Document& document);

// As Hydra 1.1 and later compose it. `choices` are the command's overrides, of which some may name a file for
// a group. Throws InputError.
Composition compose(const Document& main, const std::map<std::string, std::string>& choices);

// Gives each value that is all of one ${KEY} the value of that key, as OmegaConf does.
void resolve_interpolations(std::vector<Entry>& entries);

}  // namespace plan
