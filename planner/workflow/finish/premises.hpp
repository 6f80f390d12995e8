#pragma once

#include "config/bind/bound_config.hpp"
#include "workflow/outcome.hpp"

namespace plan {

Premises premises_of(const Model& model, const BoundConfig* config, const Answer& answer,
                     const FrameworkReason& framework, std::optional<GuardFacts> guard);

}  // namespace plan
