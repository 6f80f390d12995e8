#include "answer/goal.hpp"

namespace plan {
namespace {

struct GoalClaims {
  Claims operator()(const LargestBatch& goal) const { return {.input = goal.input}; }
  Claims operator()(const SplitBatch& goal) const { return {.batch = goal.batch, .input = goal.input}; }
  Claims operator()(const LargestInput& goal) const { return {.batch = goal.batch, .chunks = goal.chunks}; }
  Claims operator()(const TestScales& goal) const { return {.batch = Stated<int64_t>{goal.batch}}; }
  Claims operator()(const Estimate& goal) const { return goal.claims; }
  Claims operator()(const Check& goal) const { return goal.run.claims; }
};

}  // namespace

const Estimate* stated_run(const Goal& goal) {
  const Check* check = std::get_if<Check>(&goal);
  return check != nullptr ? &check->run : std::get_if<Estimate>(&goal);
}

Preference preference_of(const Goal& goal) {
  return std::visit(
      [](const auto& kind) {
        if constexpr (requires { kind.prefers; }) return kind.prefers;
        return Preference::batch;
      },
      goal);
}

Claims claims_of(const Goal& goal) { return std::visit(GoalClaims(), goal); }

}  // namespace plan
