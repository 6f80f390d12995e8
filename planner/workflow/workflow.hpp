#pragma once

#include "workflow/outcome.hpp"
#include "workflow/question.hpp"

namespace plan {

// Is told what is being done and how far it is, from 0 to 1.
using Progress = std::function<void(const std::string& doing, double part)>;

// What the caller supplies, since the workflow itself neither prints nor renders.
struct Presenters {
  // Is told what work comes next. Most is over at once, so it need only be shown if it takes a while.
  std::function<void(const std::string& doing)> stage;
  Progress progress;
  std::function<void(const std::string&)> remark;  // A line of progress that stays.
  // The page is written together with the other files, so it is made before the outcome is handed over.
  std::function<std::string(const PlanOutcome&)> page;
  std::function<std::string(const Comparison&)> comparison_page;
};

// Reads, measures, solves and writes. Throws InputError and MachineError.
Outcome respond(const Question& question, const Presenters& presenters);

}  // namespace plan
