#pragma once

#include "answer/answer.hpp"

namespace plan {

// What to set for a remedy in the trainer whose `functions` were seen running, from data/remedy_keys.yaml.
// Empty where that is not known.
std::string trainers_line(const Remedy& remedy, const Strings& functions);

}  // namespace plan
