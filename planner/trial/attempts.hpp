#pragma once

#include "trial/launcher.hpp"

namespace plan {

// Tries settings. Where a launch leaves it unclear how the command has to be launched, a further one settles
// that, for all later settings too. Each method throws what Launcher::launch does.
class Attempts {
 public:
  // `settled` is how an earlier trial of the command, on as many GPUs, came to launch it.
  Attempts(const TrialJob& job, const std::optional<LaunchOptions>& settled);

  Attempt try_setting(const Setting& setting);
  void forget_last() { tried_.pop_back(); }

  // These launch an attempt that is short once more.
  bool runs_without_margin(const Attempt& attempt);
  // On a simulated card that hands out whatever is asked for. Nothing where the command fails there.
  std::optional<Attempt> without_limit(const Attempt& attempt,
                                       std::optional<Remedy::Kind> remedy = std::nullopt);

  const std::vector<TriedSetting>& tried() const { return tried_; }
  const LaunchOptions& options() const { return options_; }
  const Launcher& launcher() const { return launcher_; }

 private:
  Attempt launch_with(const Setting& setting, const LaunchOptions& options);
  Attempt launch_at_bearable_pace(const Setting& setting);
  void reconsider(Attempt& attempt, const LaunchOptions& changed, bool (*is_borne_out)(const Attempt&));

  const TrialJob& job_;
  Launcher launcher_;
  LaunchOptions options_;
  bool has_looked_longer_ = false;
  bool has_waited_unhurried_ = false;
  std::vector<TriedSetting> tried_;
};

}  // namespace plan
