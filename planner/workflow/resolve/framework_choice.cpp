#include "workflow/resolve/framework_choice.hpp"

namespace plan {
namespace {

const Gpu* first_unsupported(const Framework& framework, const std::vector<Gpu>& gpus) {
  const auto gpu = std::find_if(gpus.begin(), gpus.end(),
                                [&](const Gpu& each) { return !framework.supports(each.card.capability); });
  return gpu == gpus.end() ? nullptr : &*gpu;
}

FrameworkChoice likeliest_framework(const std::string& pin, const RunOptions& options,
                                    const std::vector<Gpu>& gpus, PythonEnvironment& python) {
  const Framework pinned = pin.empty() ? newest_framework() : parse_framework(pin);
  if (pinned.family != Framework::Family::pytorch) return {pinned, "the trainer is written in it"};
  if (const auto installed = python.version_of("torch"))
    return {parse_framework("pytorch-" + split(*installed, '+')[0]), "installed in the active Python"};
  if (pin.empty())
    return {newest_framework(), "the newest that plan was checked against; name yours with --framework"};
  if (const Gpu* gpu = first_unsupported(pinned, gpus))
    return {newest_framework(),
            strf("the trainer pins {}, which does not support the {}", pin, gpu->card.name)};
  // Nobody is taken to have Apex unless they name an old version.
  if (pinned.lacks(options) != nullptr || pinned.lacks_bfloat16(options) ||
      (is_mixed(options.precision) && !pinned.behaviours.has_autocast))
    return {newest_framework(), strf("the trainer pins {}, which lacks what you asked for", pin)};
  return {pinned, "the trainer pins it; name yours with --framework"};
}

}  // namespace

FrameworkChoice choose_framework(const PlanQuestion& question, const Trainer& trainer,
                                 const RunOptions& options, const std::vector<Gpu>& gpus,
                                 PythonEnvironment& python) {
  FrameworkChoice choice = question.framework
                               ? FrameworkChoice{*question.framework, "as you asked"}
                               : likeliest_framework(trainer.training.framework, options, gpus, python);
  if (const RunOption* option = choice.framework.lacks(options)) {
    throw InputError(strf("{} does not have what {} {} asks for; name another with --framework",
                          choice.framework.name(), option->flag(), option->print(options)));
  }
  if (question.command == PlanCommand::measure && choice.framework.behaviours.cudnn_api != CudnnApi::engines)
    return {newest_framework(), strf("this cuDNN says nothing about {}", choice.framework.name())};
  return choice;
}

RunOptions as_run_by(const Framework& framework, RunOptions options) {
  if (framework.lacks_bfloat16(options)) options.precision = Precision::fp32;
  return options;
}

Findings framework_findings(const Framework& framework, const RunOptions& wanted,
                            const std::vector<Gpu>& gpus) {
  Findings findings;
  if (framework.lacks_bfloat16(wanted)) {
    findings.push_back({FindingCode::unused_flag, strf("--precision {0} was not used: {1} has no {0}, so "
                                                       "this plan is for fp32. Name another with --framework",
                                                       name_of(wanted.precision), framework.name())});
  }
  if (const Gpu* gpu = first_unsupported(framework, gpus)) {
    findings.push_back(
        {FindingCode::unsupported_card,
         strf("the published builds of {} do not support the {}, so this holds only for a build of "
              "your own. Name the version that you will run with --framework",
              framework.name(), gpu->card.name)});
  }
  return findings;
}

}  // namespace plan
