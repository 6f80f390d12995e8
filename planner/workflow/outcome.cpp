#include "workflow/outcome.hpp"

#include "answer/findings/machine.hpp"
#include "answer/judge.hpp"

namespace plan {
namespace {

Ending ending_for(Verdict verdict) {
  if (verdict == Verdict::fits) return Ending::done;
  return verdict == Verdict::does_not_fit ? Ending::does_not_fit : Ending::not_established;
}

Ending ending_for(const PlanOutcome& outcome) {
  if (first_of<FailedOnCard>(outcome.answer.ruling.findings) != nullptr) return Ending::machine_failed;
  if (has_fault(outcome.config.findings)) return Ending::bad_input;
  // A profile is of the card, and is whole whatever fits on that.
  return outcome.command == PlanCommand::measure ? Ending::done : ending_for(outcome.answer.ruling.verdict);
}

}  // namespace

Findings PlanOutcome::findings() const {
  Findings all = answer.ruling.findings;
  append(all, config.findings);
  return all;
}

Verdict Comparison::verdict() const {
  std::vector<Verdict> verdicts;
  for (const ComparedCard& card : cards) verdicts.push_back(card.outcome.answer.ruling.verdict);
  return worst_of(verdicts);
}

Ending ending_of(const Outcome& outcome) {
  if (const auto* planned = std::get_if<PlanOutcome>(&outcome)) return ending_for(*planned);
  if (const auto* survey = std::get_if<Survey>(&outcome)) return ending_for(survey->ruling.verdict);
  if (const auto* comparison = std::get_if<Comparison>(&outcome)) return ending_for(comparison->verdict());
  return std::holds_alternative<Refusal>(outcome) ? Ending::bad_input : Ending::done;
}

}  // namespace plan
