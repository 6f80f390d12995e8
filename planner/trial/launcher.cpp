#include "trial/launcher.hpp"

#include "answer/findings/trial.hpp"
#include "engines/simulation.hpp"
#include "engines/wire.hpp"
#include "os/files.hpp"
#include "trial/command.hpp"

namespace plan {
namespace {

using Clock = std::chrono::steady_clock;

// Each process's latest report. A file is read again only when it has been replaced.
class ReportReader {
 public:
  void refresh(const std::filesystem::path& folder) {
    for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder)) {
      if (path.extension() != ".json") continue;
      const auto written = std::filesystem::last_write_time(path);
      if (std::exchange(times_[path], written) != written) reports_[path] = read_hook_report(path);
    }
  }

  template <class Test>
  int count(Test test) const {
    return static_cast<int>(std::count_if(reports_.begin(), reports_.end(),
                                          [&](const auto& entry) { return test(entry.second); }));
  }

  int processes() const {
    int most = 1;
    for (const auto& [path, report] : reports_) most = std::max(most, report.processes);
    return most;
  }

  std::vector<HookReport> take() {
    std::vector<HookReport> all;
    for (auto& [path, report] : reports_) all.push_back(std::move(report));
    return all;
  }

 private:
  std::map<std::string, std::filesystem::file_time_type> times_;
  std::map<std::string, HookReport> reports_;
};

bool has_run(const HookReport& report) { return !report.cards.empty(); }
bool is_cut_off(const HookReport& report) { return report.ending > HookEnding::ended; }

const HookReport* with_ending(const std::vector<HookReport>& reports, HookEnding ending) {
  const auto found = std::find_if(reports.begin(), reports.end(),
                                  [&](const HookReport& report) { return report.ending == ending; });
  return found == reports.end() ? nullptr : &*found;
}

}  // namespace

Launcher::Launcher(const TrialJob& job) : job_(job), guard_(job.allows_network), log_(job.command) {
  const TemporaryFolder& scratch = guard_.scratch();
  guard_.set_variable("PLAN_TRIAL_REPORTS", reports_folder());
  guard_.set_variable("TRITON_CACHE_DIR", scratch.path() / "triton");
  guard_.set_variable("TORCHINDUCTOR_CACHE_DIR", scratch.path() / "inductor");
  Strings entries;
  for (const Gpu& gpu : job.gpus) entries.push_back(gpu.entry);
  variables_ = {{"CUDA_VISIBLE_DEVICES", join(entries, ",")},
                {"PYTHONUNBUFFERED", "1"},
                {"PYTHONFAULTHANDLER", "1"},
                {"PYTHONDONTWRITEBYTECODE", ""}};
  if (!job.is_visible()) install_simulated_card();
}

void Launcher::install_simulated_card() {
  namespace fs = std::filesystem;
  const TemporaryFolder& scratch = guard_.scratch();
  scratch.write("simulated_card.so", simulated_card_named("libcuda.so.1"));
  guard_.preload(scratch.path() / "simulated_card.so");
  const fs::path driver = scratch.path() / "driver";
  scratch.write(driver / "nvidia-smi",
                strf("#!/bin/sh\nexec python3 -I -S {} \"$@\"\n",
                     shell_word((scratch.path() / "hook/gpuplan_hook/nvidia_smi.py").string())));
  fs::permissions(driver / "nvidia-smi", fs::perms::owner_all);
  const char* path = std::getenv("PATH");
  variables_["PATH"] = strf("{}:{}", driver.string(), path != nullptr ? path : "/usr/bin:/bin");
  // Triton links its launchers against the driver.
  for (const char* name : {"libcuda.so", "libcuda.so.1"})
    fs::create_symlink("../simulated_card.so", driver / name);
  guard_.set_variable("TRITON_LIBCUDA_PATH", driver);
}

std::optional<Pace> Launcher::pace_without_interference() const {
  const auto is_noted = [&](Pace pace) { return std::filesystem::exists(reports_folder() / name_of(pace)); };
  if (is_noted(Pace::hurried)) return Pace::shortened;
  return is_noted(Pace::shortened) ? std::optional(Pace::natural) : std::nullopt;
}

std::string Launcher::remarks_on(const LaunchOptions& options) const {
  std::string text;
  if (job_.gpus.size() > 1 && !options.uses_nccl) text += ", on one GPU";
  if (options.pace == Pace::natural) text += ", with whole passes";
  if (options.pace == Pace::shortened) text += ", with nothing brought forward";
  if (options.epoch_batches != job_.epoch_batches)
    text += strf(", with passes of {} batches", options.epoch_batches);
  if (!options.keeps_margin) text += ", with no margin";
  if (options.lifts_limit && !options.remedy) text += ", with all the memory that it asks for";
  if (options.remedy) text += ", with " + replace_all(name_of(*options.remedy), "-", " ");
  return text;
}

std::vector<HookReport> Launcher::launch(const Setting& setting, const LaunchOptions& options) {
  try {
    return launch_once(setting, options);
  } catch (const CommandFailure&) {
    if (!guard_.stop_keeping_loose_downloads()) throw;
    return launch_once(setting, options);
  }
}

std::vector<HookReport> Launcher::launch_once(const Setting& setting, const LaunchOptions& options) {
  if (job_.insists_on_spare_cudnn && spare_cudnn_ == nullptr) choose_spare_cudnn("");
  std::vector<HookReport> reports = run_once(setting, options);
  if (const HookReport* unaskable = with_ending(reports, HookEnding::other_cudnn)) {
    const std::string reason = strf("the command's own cuDNN {} cannot be asked about a simulated {}",
                                    format_cudnn_version(unaskable->cudnn_version), job_.gpus[0].card.name);
    if (spare_cudnn_ != nullptr)
      throw InputError(
          strf("{}, and its PyTorch takes no other. Try it on a real card, without --gpu", reason));
    findings_.emplace_back(SpareCudnn{format_cudnn_version(choose_spare_cudnn(reason).version),
                                      format_cudnn_version(unaskable->cudnn_version),
                                      job_.gpus[0].card.name});
    return launch_once(setting, options);
  }
  if (const HookReport* refusal = with_ending(reports, HookEnding::refused))
    throw InputError(refusal->message);
  if (const HookReport* refusal = with_ending(reports, HookEnding::unsimulated))
    throw InputError(strf("{}. Try this job on a real card, by leaving --gpu out", refusal->message));
  if (with_ending(reports, HookEnding::crashed) != nullptr)
    throw CommandFailure(with_output(command_with(setting) + " crashed, and not for want of GPU memory"));
  std::erase_if(reports, [](const HookReport& report) { return !has_run(report); });
  if (!reports.empty()) return reports;
  throw CommandFailure(
      with_output(strf("{} ended without using a GPU. A trial needs a command that runs PyTorch on CUDA",
                       command_with(setting))));
}

std::vector<HookReport> Launcher::run_once(const Setting& setting, const LaunchOptions& options) {
  InterruptWatch::throw_if_interrupted();
  tell_hook(options);
  guard_.begin_launch();
  remove_tree(reports_folder());
  std::filesystem::create_directory(reports_folder());
  if (job_.config_bytes) guard_.lay_over(job_.config_path, job_.config_bytes(setting));
  const Strings command = filled_in(job_, setting);
  log_.begin_launch(command);
  job_.on_progress(strf("Launch {}: {}{}", ++launches_, describe(setting), remarks_on(options)));
  Program program({.command = command,
                   .guard = &guard_,
                   .variables = variables_,
                   .on_output = [this](std::string_view output) { log_.add(output); }});
  return await_reports(program, setting);
}

std::vector<HookReport> Launcher::await_reports(Program& program, const Setting& setting) {
  // The other ranks may be a little behind the first, or waiting for it.
  constexpr Seconds kTimeForOtherRanks(10);
  const auto is_stopped = [](const HookReport& report) { return report.ending == HookEnding::stopped; };
  const Clock::time_point started = Clock::now();
  std::optional<Clock::time_point> first_stopped;
  for (ReportReader reports;;) {
    program.wait_briefly();
    reports.refresh(reports_folder());
    if (reports.count(is_cut_off) > 0 || reports.count(is_stopped) >= reports.processes())
      return reports.take();
    if (!first_stopped &&
        reports.count([&](const HookReport& each) { return is_stopped(each) && each.rank == 0; }) > 0)
      first_stopped = Clock::now();
    if (first_stopped && Clock::now() > *first_stopped + kTimeForOtherRanks &&
        reports.count(has_run) >= reports.processes())
      return reports.take();
    if (const int status = program.status().value_or(0); status != 0) {
      throw CommandFailure(with_output(
          strf("{} failed with status {}, and not for want of GPU memory", command_with(setting), status)));
    }
    if (program.is_empty() || (program.status() && reports.count(has_run) > 0)) return reports.take();
    if (Clock::now() > started + job_.time_limit) {
      throw MachineError(
          with_output(strf("{} did not get through its steps within the time "
                           "limit of {:g} s. If it is only slow, raise --timeout",
                           command_with(setting), job_.time_limit.count())));
    }
  }
}

void Launcher::tell_hook(const LaunchOptions& options) {
  // For how long the hook goes on past its usual end, to settle a doubt.
  constexpr Seconds kMostPatience(60);
  // Far more than any card has, and still an end to a script that takes memory until it is refused.
  const Bytes lifted_bytes = options.lifts_limit ? 1024 * kGiB : 0;
  const Margin margin = options.keeps_margin ? job_.allowance.margin : Margin{.fraction = 0};
  Json request = {{"pace", name_of(options.pace)},
                  {"remedy", options.remedy ? name_of(*options.remedy) : ""},
                  {"batches", options.epoch_batches},
                  {"patience_seconds", std::min(kMostPatience, job_.time_limit / 4).count()},
                  {"awaits_validation", options.awaits_validation},
                  {"spare_cudnn", spare_cudnn_ != nullptr ? spare_cudnn_->path : ""}};
  auto [least_cudnn, most_cudnn] = askable_cudnn_versions(job_.gpus[0].card);
  std::vector<SimulatedCard> simulated;
  for (const Gpu& gpu : job_.gpus) {
    const Budget budget = trial_budget(job_, gpu, options.uses_nccl);
    request["cards"][gpu.entry] = {
        {"margin_bytes", options.keeps_margin ? budget.margin_bytes : 0},
        {"margin_share", margin.bytes ? 0 : margin.fraction},
        {"least_margin_bytes", margin.bytes.value_or(0)},
        {"lifted_bytes", lifted_bytes},
        {"most_bytes", budget.capacity(options.keeps_margin ? 0 : Budget::kSteps - 1)}};
    least_cudnn = std::max(least_cudnn, askable_cudnn_versions(gpu.card).first);
    most_cudnn = std::min(most_cudnn, askable_cudnn_versions(gpu.card).second);
    if (!job_.is_visible())
      simulated.push_back({.card = gpu.card,
                           .free_bytes = std::max<Bytes>(gpu.free_bytes - budget.context_bytes, 0),
                           .context_bytes = std::min(budget.context_bytes, gpu.free_bytes),
                           .hidden_bytes = lifted_bytes});
  }
  request["cudnn_versions"] = {least_cudnn, most_cudnn};
  guard_.set_variable("PLAN_TRIAL", one_line(request));
  if (!simulated.empty()) guard_.set_variable("PLAN_SIMULATED_CARDS", describe_simulated_cards(simulated));
}

// `reason` is empty where the user has named one.
const CudnnBuild& Launcher::choose_spare_cudnn(const std::string& reason) {
  const Card& card = job_.gpus[0].card;
  const auto serves_all = [&](const CudnnBuild& build) {
    for (const Gpu& gpu : job_.gpus) {
      if (const std::string objection = build.objection(gpu.card, false); !objection.empty())
        throw MachineError(objection);
    }
  };
  std::string why_not;
  spare_cudnn_ = job_.spare_cudnns->first(card, false, serves_all, why_not);
  if (spare_cudnn_ == nullptr) {
    throw InputError(strf("{}no cuDNN here can answer for the simulated card ({}). {}",
                          reason.empty() ? "" : reason + ", and ", why_not, how_to_get_cudnn(card)));
  }
  return *spare_cudnn_;
}

std::string Launcher::with_output(const std::string& what) {
  const std::string end = log_.end_of_launch();
  if (end.empty()) return what + ". It printed nothing" + guard_.network_advice();
  const bool may_be_our_fault =
      !job_.is_visible() &&
      fits_any({"*CUDA error*", "*CUDA driver*", "*_STATUS_*", "*NCCL error*", "*Fatal Python error*"}, end);
  return strf(
      "{}. Its output ends:\n{}\nIts log is in {}{}{}", what, end, log_.path(), guard_.network_advice(),
      may_be_our_fault
          ? "\nThat error comes from native code, so the command may use something that is not simulated, "
            "such as a compiled extension with its own CUDA runtime. Try it on a real card, by "
            "leaving --gpu out"
          : "");
}

}  // namespace plan
