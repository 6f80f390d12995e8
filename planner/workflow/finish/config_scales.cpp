#include "workflow/finish/config_scales.hpp"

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
  Findings findings = Solver(testing, run).answer({}).findings;
  std::erase_if(findings, [](const Finding& finding) { return finding.code == FindingCode::test_scales; });
  for (Finding& finding : findings) {
    finding.message = strf("with these test scales on {} images, {}", format_size(image), finding.message);
    if (finding.code == FindingCode::out_of_memory)
      finding.message += "; add --mode infer --solve scale to keep those that fit";
  }
  return findings;
}

}  // namespace

ConfigScalesCheck check_config_scales(const PlanQuestion& question, const ModelAndConfig& loaded,
                                      const Job& training) {
  if (!loaded.config || training.workload.mode != Mode::train) return {};
  std::optional<Stated<std::vector<double>>> scales;
  try {
    scales = loaded.config->scales();
  } catch (const InputError& error) {
    return {.findings = {{.code = FindingCode::test_scales,
                          .message = strf("{}, so the test scales were not checked", error.what()),
                          .severity = Severity::risk}}};
  }
  if (!scales) return {};
  const bool is_check = question.command == PlanCommand::check;
  ConfigScalesCheck check{.was_run = !training.gpus.empty(),
                          .findings = is_check ? check_claims(training, {.scales = scales}) : Findings()};
  // Here --input is the size for training.
  const Size image = test_image({.image = question.sizes.image}, loaded.model.trainer);
  if (check.was_run) append(check.findings, memory_findings(loaded, training, *scales, image));
  for (Finding& finding : check.findings) {
    const bool is_optional = loaded.model.trainer.testing.scales_are_optional;
    if (is_optional) finding.message += ". The usual test does not use these scales";
    if ((!is_check || is_optional) && finding.severity == Severity::fault) finding.severity = Severity::risk;
  }
  return check;
}

}  // namespace plan
