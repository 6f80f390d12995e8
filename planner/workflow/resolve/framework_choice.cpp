#include "workflow/resolve/framework_choice.hpp"
#include "answer/findings/flags.hpp"
#include "answer/findings/machine.hpp"
#include "os/files.hpp"

namespace plan {
namespace {

using FrameworkKind = FrameworkReason::Kind;

const Gpu* first_unsupported(const Framework& framework, const std::vector<Gpu>& gpus) {
  const auto gpu = std::find_if(gpus.begin(), gpus.end(),
                                [&](const Gpu& each) { return !framework.supports(each.card.capability); });
  return gpu == gpus.end() ? nullptr : &*gpu;
}

FrameworkChoice likeliest_framework(const std::string& pin, const RunOptions& options,
                                    const std::vector<Gpu>& gpus, PythonEnvironment& python) {
  const Framework pinned = pin.empty() ? newest_framework() : parse_framework(pin);
  if (pinned.family != Framework::Family::pytorch) return {pinned, {FrameworkKind::trainers_own}};
  if (const auto installed = python.version_of("torch"))
    return {parse_framework("pytorch-" + split(*installed, '+')[0]), {FrameworkKind::installed}};
  if (pin.empty()) return {newest_framework(), {FrameworkKind::newest}};
  if (const Gpu* gpu = first_unsupported(pinned, gpus))
    return {newest_framework(), {FrameworkKind::pin_lacks_card, pin, gpu->card.name}};
  // Nobody is taken to have Apex unless they name an old version.
  if (pinned.lacks(options) != nullptr || pinned.lacks_bfloat16(options) ||
      (is_mixed(options.precision) && !pinned.behaviours.has_autocast))
    return {newest_framework(), {FrameworkKind::pin_lacks_option, pin}};
  return {pinned, {FrameworkKind::pinned}};
}

// What torch.cuda.get_arch_list() would give, without starting PyTorch. Empty for a build without CUDA.
Strings installed_architectures(PythonEnvironment& python) {
  for (const std::string& folder : python.package_folders()) {
    const std::string library = folder + "/torch/lib/libtorch_python.so";
    if (!is_file(library)) continue;
    const std::string bytes = read_bytes(library, limits::kTensorBytes);
    for (size_t at = bytes.find("sm_"); at != std::string::npos; at = bytes.find("sm_", at + 1)) {
      if (at > 0 && bytes[at - 1] == '\0' && is_digit(bytes[at + 3])) return split(bytes.c_str() + at, ' ');
    }
    break;
  }
  return {};
}

// Every CUDA build of PyTorch 2 has kernels from Turing to Hopper, so its library need not be read for these.
bool is_in_every_build(const Framework& framework, const Card& card) {
  constexpr int kHopperCapability = 90;
  return framework.supports(card.capability) && card.capability >= kTuringCapability &&
         card.capability <= kHopperCapability;
}

}  // namespace

FrameworkChoice choose_framework(const PlanQuestion& question, const Trainer& trainer,
                                 const RunOptions& options, const std::vector<Gpu>& gpus,
                                 PythonEnvironment& python) {
  FrameworkChoice choice = question.framework
                               ? FrameworkChoice{*question.framework, {FrameworkKind::asked}}
                               : likeliest_framework(trainer.training.framework, options, gpus, python);
  if (const RunOption* option = choice.framework.lacks(options)) {
    throw InputError(strf("{} does not have what {} {} asks for; name another with --framework",
                          choice.framework.name(), option->flag(), option->print(options)));
  }
  if (question.command == PlanCommand::measure && choice.framework.behaviours.cudnn_api != CudnnApi::engines)
    return {newest_framework(), {FrameworkKind::for_profile, choice.framework.name()}};
  return choice;
}

RunOptions as_run_by(const Framework& framework, RunOptions options) {
  if (framework.lacks_bfloat16(options)) options.precision = Precision::fp32;
  return options;
}

Findings framework_findings(const FrameworkChoice& choice, const RunOptions& wanted,
                            const std::vector<Gpu>& gpus, PythonEnvironment& python) {
  const Framework& framework = choice.framework;
  Findings findings;
  if (framework.lacks_bfloat16(wanted)) findings.emplace_back(NoBfloat16{wanted.precision, framework.name()});
  const auto is_sure = [&](const Gpu& gpu) { return is_in_every_build(framework, gpu.card); };
  const bool asks_build =
      choice.reason.kind == FrameworkKind::installed && !std::ranges::all_of(gpus, is_sure);
  const Strings architectures = asks_build ? installed_architectures(python) : Strings();
  for (const Gpu& gpu : gpus) {
    if (architectures.empty() ? framework.supports(gpu.card.capability)
                              : has_kernels_for(gpu.card, architectures))
      continue;
    findings.push_back(architectures.empty()
                           ? Finding(NoPublishedBuild{framework.name(), gpu.card.name})
                           : NoKernels{framework.name(), gpu.card, architectures, gpu.ordinal.has_value()});
    break;
  }
  return findings;
}

}  // namespace plan
