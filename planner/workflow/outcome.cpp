#include "workflow/outcome.hpp"

namespace plan {

Ending ending_of(const Outcome& outcome) {
  if (const auto* planned = std::get_if<PlanOutcome>(&outcome)) return planned->ending;
  if (std::holds_alternative<Refusal>(outcome)) return Ending::bad_input;
  const auto* survey = std::get_if<Survey>(&outcome);
  return survey != nullptr && has_fault(survey->findings) ? Ending::does_not_fit : Ending::done;
}

}  // namespace plan
