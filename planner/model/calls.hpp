#pragma once

#include "model/description.hpp"

// Which signature a call in a description has, and whether its arguments suit that.
namespace plan {

inline constexpr std::string_view kNameKeyword = "name";

// A block of the description comes before a built-in layer of the same name. Null if there is neither.
const Signature* find_signature(const Description& description, const std::string& name);

// Whether the keyword gives the path of a module. A block's own parameter of that name comes first.
bool names_module(const Signature& signature, const std::string& keyword);
size_t position_of(const Signature& signature, const std::string& keyword);  // Throws InputError.

// Finds unknown layers and arguments everywhere, also in steps that would not run. Throws InputError.
void check_calls(const Description& description);
void check_calls(const Description& description, const Block& formula);

}  // namespace plan
