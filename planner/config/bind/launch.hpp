#pragma once

#include "config/syntax/config.hpp"
#include "config/syntax/spellings.hpp"

// How a script starts its trainer: on how many machines, and with how many processes on each.
namespace plan {

struct Launch {
  // A flag that counts GPUs or the processes on them, and has to follow when their number changes.
  struct Count {
    const Entry* entry = nullptr;
    bool is_of_all_machines = false;
  };

  std::string launcher;  // That starts the script once for each GPU; empty where none does.
  std::optional<Stated<int64_t>> processes;     // On each machine, where that is known.
  std::optional<Stated<int64_t>> granted_gpus;  // On each machine, by a scheduler.
  const Entry* grant = nullptr;                 // The flag that says so.
  Stated<int64_t> machines{1};
  std::vector<Count> counts;
  bool states_processes = false;  // Otherwise `processes` is the launcher's default.
  Entries flags;                  // All that say any of this, known or not.
};

// Of a command of the script, with its #SBATCH lines. `command` may be null. Throws InputError.
Launch launch_of(const Config& config, const ShellCommand* command);

// The line on which the command's own script shares its batch out among the processes, if it is there to
// read.
std::optional<Location> batch_division_in(const Config& config, const ShellCommand& command);

}  // namespace plan
