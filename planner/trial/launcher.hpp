#pragma once

#include "base/findings.hpp"
#include "os/program.hpp"
#include "trial/hook_report.hpp"
#include "trial/job.hpp"
#include "trial/trial_log.hpp"

namespace plan {

// The command failed for another reason than memory.
class CommandFailure : public InputError {
 public:
  using InputError::InputError;
};

// `room_bytes` is what the command's process found that the card had for its allocator, once that is known.
Budget trial_budget(const TrialJob& job, const Gpu& gpu, std::optional<Bytes> room_bytes = std::nullopt);

// Starts the command, once for each setting. A simulated card differs from a visible one only in being
// preloaded.
class Launcher {
 public:
  struct Options {
    bool keeps_margin = true;
    bool awaits_validation = true;
  };

  explicit Launcher(const TrialJob& job);

  // The reports of the processes that used a card; there is at least one. Throws CommandFailure, InputError
  // for what cannot be tried, MachineError past the time limit, and Interrupted.
  std::vector<HookReport> launch(const Setting& setting, const Options& options);

  int launches() const { return launches_; }
  const std::string& log_path() const { return log_.path(); }
  const GuardFacts& guard() const { return guard_.facts(); }
  const Findings& findings() const { return findings_; }

 private:
  std::vector<HookReport> launch_once(const Setting& setting, const Options& options);
  std::vector<HookReport> run_once(const Setting& setting, const Options& options);
  std::vector<HookReport> await_reports(Program& program, const Setting& setting);
  void tell_hook(const Options& options);
  std::filesystem::path reports_folder() const { return guard_.scratch().path() / "reports"; }
  void choose_spare_cudnn(const std::string& reason);
  std::string with_output(const std::string& what);

  const TrialJob& job_;
  Guard guard_;
  TrialLog log_;
  int launches_ = 0;
  const CudnnBuild* spare_cudnn_ = nullptr;
  Findings findings_;
};

}  // namespace plan
