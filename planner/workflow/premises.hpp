#pragma once

#include "workflow/outcome.hpp"

namespace plan {

Premises premises_of(const Model& model, const Answer& answer);

}  // namespace plan
