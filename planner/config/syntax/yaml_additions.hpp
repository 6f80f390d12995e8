#pragma once

#include "config/syntax/edit.hpp"

namespace plan {

// Dotted keys, each with its value as YAML on one line.
using Additions = std::vector<std::pair<std::string, std::string>>;

// Puts each key into the deepest of its maps that the document has. Throws InputError.
std::vector<Splice> yaml_additions(const Document& document, const Additions& additions);

}  // namespace plan
