#pragma once

#include "answer/finding.hpp"
#include "os/program.hpp"
#include "trial/attempt.hpp"
#include "trial/trial_log.hpp"

namespace plan {

// The command failed for another reason than memory.
class CommandFailure : public InputError {
 public:
  using InputError::InputError;
};

// Starts the command, once for each setting. A simulated card differs from a visible one only in being
// preloaded.
class Launcher {
 public:
  explicit Launcher(const TrialJob& job);

  // The reports of the processes that used a card; there is at least one. Throws CommandFailure, InputError
  // for what cannot be tried, MachineError past the time limit, and Interrupted.
  std::vector<HookReport> launch(const Setting& setting, const LaunchOptions& options);

  // The quickest pace at which the hook would not have done what it did to the last launch, if anything.
  std::optional<Pace> pace_without_interference() const;

  int launches() const { return launches_; }
  const std::string& log_path() const { return log_.path(); }
  const GuardFacts& guard() const { return guard_.facts(); }
  Strings refused_places() const { return guard_.refused_places(); }
  const Findings& findings() const { return findings_; }

 private:
  std::vector<HookReport> launch_once(const Setting& setting, const LaunchOptions& options);
  std::vector<HookReport> run_once(const Setting& setting, const LaunchOptions& options);
  std::vector<HookReport> await_reports(Program& program, const Setting& setting);
  void install_simulated_card();
  std::string remarks_on(const LaunchOptions& options) const;
  void tell_hook(const LaunchOptions& options);
  std::filesystem::path reports_folder() const { return guard_.scratch().path() / "reports"; }
  const CudnnBuild& choose_spare_cudnn(const std::string& reason);
  std::string with_output(const std::string& what);

  const TrialJob& job_;
  Guard guard_;
  TrialLog log_;
  std::map<std::string, std::string> variables_;  // For the command's first process.
  int launches_ = 0;
  const CudnnBuild* spare_cudnn_ = nullptr;
  Findings findings_;
};

}  // namespace plan
