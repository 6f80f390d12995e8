// The commands that plan: from the options to a printed result.
#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/saving.hpp"
#include "solve/batch_search.hpp"
#include "solve/calibration.hpp"

namespace plan {
namespace {

using Severity = Finding::Severity;

constexpr auto kCommonCards = std::to_array({"1080ti", "t4", "3060", "3090", "4090", "a100-80gb"});

void refuse_contradictions(const Options& options) {
  for (const auto& [one, other] : {std::pair{"--output", "--in-place"},
                                   {"--gpu", "--device"},
                                   {"--profile", "--device"},
                                   {"--context", "--observed"},
                                   {"--advise", "--no-advice"}}) {
    if (options.has(one) && options.has(other)) throw InputError(strf("give {} or {}, not both", one, other));
  }
  for (const char* flag : {"--in-place", "--bind", "--rescale"}) {
    if (options.has(flag) && !options.has("--config")) throw InputError(strf("{} needs --config", flag));
  }
  if (options.command == Command::check && !options.has("--config"))
    throw InputError("name the file to check with --config");
  if (options.command == Command::measure && !options.has("--output"))
    throw InputError("name the profile to write with --output");
  for (const char* written : {"--html", "--output"}) {
    for (const char* source : {"--model", "--profile", "--config"}) {
      const bool corrects_it =
          options.command == Command::solve && has_text(written, "output") && has_text(source, "config");
      if (options.has(written) && !corrects_it && same_file(options.text(written), options.text(source))) {
        throw InputError(strf("{} would overwrite the file of {}; choose another", written, source));
      }
    }
  }
}

// On a terminal one line is rewritten; elsewhere each stage is named once.
Prover::Progress progress_printer() {
  return [terminal = ::isatty(STDERR_FILENO) != 0, last = std::string()](const std::string& doing,
                                                                         double part) mutable {
    const std::string line = !terminal  ? doing + "\n"
                             : part < 1 ? strf("\r{}: {:.0f}%\x1b[K", doing, 100 * part)
                                        : "\r\x1b[K";
    if (line != last) print_message(last = line);
  };
}

class Planning {
 public:
  explicit Planning(const Options& options)
      : options_(options),
        python_(options.text("--python")),
        brief_(read_brief(options, python_)),
        machine_(options.text("--cudnn"), python_, !options.has("--no-cache")) {}

  ExitStatus run() {
    const std::vector<Gpu> gpus = find_gpus();
    if (options_.command == Command::measure) return measure(gpus);
    if (gpus.empty()) return survey();
    Job job = make_job(brief_, options_, gpus, machine_, python_, framework_reason_);
    Request request = make_request(brief_, options_, job);
    Prover prover(machine_, progress_printer());
    if (job.gpus[0].ordinal && !options_.has("--no-measure")) {
      const bool uses_this_cudnn = job.workload.framework.behaviours.cudnn_api == CudnnApi::engines;
      for (const std::string& reason : uses_this_cudnn ? machine_.attach(job.gpus) : Strings()) {
        notes_.push_back({"not-measured", reason, Severity::risk});
      }
      request.prover = &prover;
      request.rehearse = options_.command == Command::solve;
    }
    try {
      return finish(job, request, solve(job, request));
    } catch (const DeviceFault& fault) {
      return report_fault(fault, job, request);
    }
  }

 private:
  std::vector<Gpu> find_gpus() {
    std::vector<Gpu> gpus = machine_.from_profiles(options_.all("--profile"));
    for (Gpu& gpu : Machine::named(options_.all("--gpu"))) {
      gpu.entry = std::to_string(gpus.size());
      gpus.push_back(std::move(gpu));
    }
    if (!gpus.empty()) return gpus;
    std::vector<int> devices;
    for (const std::string& item : options_.comma_list("--device")) {
      const int64_t number = to_integer(item).value_or(-1);
      if (number < 0 || number > limits::kGpus || has_item(devices, number)) {
        throw InputError(
            strf("--device takes different numbers from 0, such as 0,1, not {}; name a card with --gpu",
                 in_quotes(item)));
      }
      devices.push_back(static_cast<int>(number));
    }
    return machine_.visible(devices);
  }

  std::vector<Observation> observations() const {
    std::vector<Observation> all;
    for (const std::string& item : options_.all("--observed")) {
      const Strings parts = split(item, '=');
      if (parts.size() != 2)
        throw InputError(strf("--observed takes BATCH=SIZE, such as 8=9500MiB, not {}", in_quotes(item)));
      all.push_back({parse_count(parts[0], "the batch in --observed", limits::kBatch),
                     parse_bytes(parts[1], "the size in --observed")});
    }
    return all;
  }

  Result solve(Job& job, const Request& request) {
    Findings notes = notes_;
    if (options_.has("--observed")) {
      if (request.image)
        throw InputError("--observed is for one input size; give it with --input rather than as test scales");
      const Size input = request.claims.input ? request.claims.input->value : job.workload.training().input;
      notes.push_back(calibrate(job, nearest_legal_input(job.workload, input), observations()));
    }
    Result result = answer(job, request);
    result.framework_reason = framework_reason_;
    for (const CudnnOperation& operation : result.gpus[0].assessment->schedule->trace.operations) {
      if (!options_.has("--engines") || !operation.is_convolution()) continue;
      result.engines[operation.key()] = job.engines(result.gpus[0].gpu).engines(operation, true);
    }
    Strings reasons;
    for (GpuResult& gpu : result.gpus) {
      const Workspaces& workspaces = machine_.of(gpu.gpu.card, job.workload.framework.behaviours.cudnn_api);
      gpu.cudnn_version = workspaces.cudnn_version();
      if (gpu.source != Source::estimated || workspaces.why_estimated().empty() ||
          has_item(reasons, workspaces.why_estimated()))
        continue;
      reasons.push_back(workspaces.why_estimated());
      notes.push_back({"no-cudnn",
                       strf("workspace is estimated by formula: {}. {}", reasons.back(),
                            CudnnBuilds::how_to_get_one(gpu.gpu.card)),
                       Severity::risk});
    }
    for (const std::string& base : brief_.settings ? brief_.settings->config.missing_bases() : Strings()) {
      notes.push_back({"missing-base",
                       strf("cannot read the _base_ file {}, so its settings are taken to be the usual ones",
                            in_quotes(base)),
                       Severity::risk});
    }
    result.findings.insert(result.findings.end(), notes.begin(), notes.end());
    return result;
  }

  static void compare_with_pinned(const Job& job, Result& result) {
    const std::string& pin = job.workload.training().framework;
    if (pin.empty() || result.question != Result::Question::largest_batch) return;
    Job pinned = job;
    const Framework& framework = pinned.workload.framework = parse_framework(pin);
    pinned.max_batch = result.setting.total();
    if (framework.name() == job.workload.framework.name() || job.workload.format != MemoryLayout::nchw ||
        job.workload.allocator != AllocatorKind::standard ||
        framework.family != job.workload.framework.family ||
        !framework.supports(job.gpus[0].card.capability)) {
      return;
    }
    Schedules schedules(pinned.workload);
    Fitter fitter(pinned, schedules);
    const std::optional<Placement> less = BatchSearch(fitter, {{}, {}, result.setting.inputs}).largest();
    if (less && less->total() == result.setting.total()) return;
    result.findings.push_back(
        {"pinned-framework",
         strf("the trainer pins {}, which would allow {}. If you run that version, add --framework {}", pin,
              less ? strf("only a batch of {}", less->total()) : std::string("no batch at all"), pin),
         Severity::risk});
  }

  ExitStatus finish(const Job& job, const Request& request, Result result) {
    const bool checking = options_.command == Command::check;
    check_config_scales(brief_, options_, job, checking, result.findings);
    result.fits = result.fits && !has_fault(result.findings);
    bool written_if_asked = true;
    if (result.fits && options_.command == Command::solve) {
      compare_with_pinned(job, result);
      written_if_asked = apply_plan(brief_, options_, job, request, result);
    }
    print(result);
    if (written_if_asked) return result.fits ? kDone : kDoesNotFit;
    for (const Finding& finding : result.findings) {
      if (finding.code == "manual-edit")
        print_message(strf("error: {}. Nothing was written\n", printable(finding.message)));
    }
    return kBadInput;
  }

  static void warn(const Findings& findings) {
    for (const Finding& finding : findings) {
      if (is_warning(finding)) print_message(text_warning(finding.message));
    }
  }

  void print(const Result& result) const {
    warn(result.findings);
    if (options_.has("--html")) write_atomically(options_.text("--html"), html_report(result));
    print_result(options_.has("--json") ? json_report(result) : text_report(result, text_style(options_)));
  }

  static std::string describe(const DeviceFault& fault) {
    if (fault.operation.empty())
      return strf("work on the device failed before any layer ran: {}", fault.what());
    return strf("cuDNN failed on the device at the layer {} ({}): {}", in_quotes(fault.layer),
                fault.operation, fault.what());
  }

  // The prediction is still shown, but nothing that failed on the card is called a fit.
  ExitStatus report_fault(const DeviceFault& fault, Job& job, Request request) {
    machine_.forget();
    request.prover = nullptr;
    request.advice = Request::Advice::never;
    Result result = solve(job, request);
    result.fits = false;
    const std::string message =
        describe(fault) +
        ". Training would probably meet the same fault; try another cuDNN or driver. The "
        "figures here are predicted, as with --no-measure, and no config was written";
    result.findings.insert(result.findings.begin(), {"device-fault", message});
    print_message(strf("error: {}\n", printable(describe(fault))));
    print(result);
    return kMachineFailed;
  }

  ExitStatus survey() {
    Survey survey{machine_.why_none_visible()};
    const Job without_gpus = make_job(brief_, options_, {}, machine_, python_, framework_reason_);
    const Request stated = make_request(brief_, options_, without_gpus);
    if (stated.question != Result::Question::test_scales)
      survey.findings = check_claims(without_gpus, stated.claims);
    check_config_scales(brief_, options_, without_gpus, options_.command == Command::check, survey.findings);
    const size_t count = stated.claims.chunks        ? stated.claims.chunks->value.size()
                         : stated.claims.gpu_numbers ? stated.claims.gpu_numbers->value.size()
                                                     : 1;
    for (const char* card : kCommonCards) {
      Job job = make_job(brief_, options_, Machine::named({strf("{}x{}", count, card)}), machine_, python_,
                         framework_reason_);
      Request request = make_request(brief_, options_, job);
      request.extras = false;
      request.advice = Request::Advice::never;
      survey.cards.push_back(solve(job, request));
    }
    for (const Result& result : survey.cards) {
      if (std::none_of(result.findings.begin(), result.findings.end(), is_warning)) continue;
      warn(result.findings);
      break;
    }
    if (options_.has("--output") || options_.has("--in-place") || options_.has("--html")) {
      print_message(
          text_warning("no file was written, since there is no GPU to plan for; name one with --gpu"));
    }
    print_result(options_.has("--json") ? json_report(survey) : text_report(survey, text_style(options_)));
    return has_fault(survey.findings) ? kDoesNotFit : kDone;
  }

  ExitStatus measure(const std::vector<Gpu>& gpus) {
    if (gpus.empty())
      throw MachineError(
          strf("there is nothing to measure, as no GPU is visible: {}", machine_.why_none_visible()));
    if (const Strings reasons = machine_.attach(gpus); !reasons.empty())
      throw MachineError(join(reasons, "\n"));
    Job job = make_job(brief_, options_, gpus, machine_, python_, framework_reason_);
    if (job.workload.framework.behaviours.cudnn_api != CudnnApi::engines) {
      framework_reason_ = strf("this cuDNN says nothing about {}", job.workload.framework.name());
      job.workload.framework = newest_framework();
    }
    Request request = make_request(brief_, options_, job);
    Prover prover(machine_, progress_printer());
    request.prover = &prover;
    request.advice = Request::Advice::never;
    Result result;
    try {
      result = solve(job, request);
    } catch (const DeviceFault& fault) {
      throw MachineError(describe(fault));
    }
    std::vector<ProfiledGpu> profile;
    for (size_t i = 0; i < gpus.size(); ++i) {
      ProfiledGpu& entry = profile.emplace_back(
          ProfiledGpu{gpus[i].card, gpus[i].free_bytes, machine_.of(gpus[i].card).recording()});
      if (i < job.gpus.size()) entry.recording.overhead_bytes = job.gpus[i].measured_overhead_bytes;
      const auto same_card = [&](const ProfiledGpu& other) { return other.card == entry.card; };
      if (std::count_if(profile.begin(), profile.end(), same_card) > 1) entry.recording.layers.clear();
    }
    result.written = options_.text("--output");
    write_atomically(result.written, write_profile(profile));
    print(result);
    return kDone;
  }

  const Options& options_;
  PythonEnvironment python_;
  const Brief brief_;
  Machine machine_;
  std::string framework_reason_;
  Findings notes_;
};

}  // namespace

ExitStatus run_planning(const Options& options) {
  refuse_contradictions(options);
  return Planning(options).run();
}

}  // namespace plan
