#pragma once

#include "trial/facts.hpp"
#include "workflow/finish/config_update.hpp"
#include "workflow/resolve/config_reading.hpp"

namespace plan {

// The config of a trial. Only the values that are tried are read or changed: the command itself reads the
// rest.
class TriedConfig {
 public:
  // Without --config, it is a plan file that is written. Throws InputError.
  TriedConfig(const PlanQuestion& question, std::vector<Gpu> gpus, RunFiles& files);

  const SizeRule& sizes() const { return trainer_.sizes; }
  const std::string& trainer_name() const { return trainer_name_; }
  std::optional<Size> input() const;

  // The file with the setting in it. Throws InputError where that cannot be written safely.
  std::string bytes_with(const Setting& setting) const;
  // The same edit, for the setting of an answer that fits.
  ConfigUpdate update(const Setting& setting, const Answer& answer) const;

 private:
  ConfigUpdate correct_for(const PlanQuestion& question, const Setting& setting, size_t gpus,
                           Mode mode) const;

  const PlanQuestion& question_;
  const std::vector<Gpu> gpus_;
  Trainer trainer_;
  std::string trainer_name_;
  std::optional<BoundConfig> config_;
};

}  // namespace plan
