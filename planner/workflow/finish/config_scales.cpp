#include "workflow/finish/config_scales.hpp"

#include "answer/findings/rules.hpp"
#include "solve/rules.hpp"
#include "solve/solver.hpp"
#include "workflow/resolve/framework_choice.hpp"
#include "workflow/resolve/goal_choice.hpp"

namespace plan {
namespace {

Findings memory_findings(const ModelAndConfig& loaded, const Job& training,
                         const Stated<std::vector<double>>& scales, Size image) {
  Job testing = training;
  testing.workload.mode = Mode::infer;
  testing.workload.options = as_run_by(training.workload.framework, loaded.options(Mode::infer));
  const Estimate run{
      .claims = {.batch = Stated<int64_t>{testing.workload.options.test_batch}, .scales = scales},
      .image = image};
  Findings findings = Solver(testing, run).evidence({}).findings;
  std::erase_if(findings, [](const Finding& finding) {
    return finding.as<RequiredScaleMissing>() || finding.as<SeveralScales>();
  });
  return findings;
}

}  // namespace

ConfigScalesCheck check_config_scales(const PlanQuestion& question, const ModelAndConfig& loaded,
                                      const Job& training) {
  if (!loaded.config || training.workload.mode != Mode::train) return {};
  const bool is_check = question.command == PlanCommand::check;
  const bool are_optional = loaded.model.trainer.testing.scales_are_optional;
  const bool are_judged = is_check && !are_optional;
  std::optional<Stated<std::vector<double>>> scales;
  try {
    for (const Entry* entry : loaded.config->entries("test_scales")) refuse_computed(*entry);
    scales = loaded.config->scales();
  } catch (const InputError& error) {
    return {.findings = {UnreadableScales{error.what(), are_judged}}};
  }
  if (!scales) return {};
  ConfigScalesCheck check{.was_run = !training.gpus.empty()};
  const auto add = [&](const Findings& found, std::optional<Size> image) {
    for (const Finding& finding : found)
      check.findings.emplace_back(AtTestScales{finding, image, are_optional, are_judged}, finding.where());
  };
  if (is_check) add(check_claims(training, {.scales = scales}), std::nullopt);
  // Here --input is the size for training.
  const Size image = test_image({.image = question.sizes.image}, loaded.model.trainer);
  if (check.was_run) add(memory_findings(loaded, training, *scales, image), image);
  return check;
}

}  // namespace plan
