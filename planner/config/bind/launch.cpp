#include "config/bind/launch.hpp"

#include <filesystem>

#include "base/pattern.hpp"
#include "config/syntax/named_config.hpp"

namespace plan {
namespace {

// What one launcher is told.
class Flags {
 public:
  // A flag of `srun` counts before the #SBATCH line for the same thing.
  Flags(const Config& config, const ShellCommand& command, const KnownLauncher& launcher) {
    for (const Entry& entry : config.entries()) {
      if (entry.given_to.empty() || launcher_named(entry.given_to) != &launcher) continue;
      const ShellCommand* own = config.command_of(entry);
      if (own == &command || (own->words[0] == "sbatch" && own->script.empty())) entries_.push_back(&entry);
    }
  }

  Entries all(const Strings& names) const {
    Entries found;
    std::ranges::copy_if(entries_, std::back_inserter(found),
                         [&](const Entry* entry) { return has_item(names, entry->key); });
    return found;
  }

  std::optional<Stated<int64_t>> number(const Strings& names) const {
    const Entries found = all(names);
    const std::optional<int64_t> value = found.empty() ? std::nullopt : count_in(*found.back());
    return value ? std::optional(Stated<int64_t>{*value, found.back()->where}) : std::nullopt;
  }

  // Nothing for a word such as `gpu`, which starts one for each that is visible. Of a range of machines, the
  // least.
  static std::optional<int64_t> count_in(const Entry& entry) {
    if (is_computed(entry.value)) return std::nullopt;
    if (entry.value.kind == Literal::Kind::list) return std::ssize(entry.value.items);
    const std::optional<int64_t> count =
        to_integer(entry.value.text.substr(0, entry.value.text.find_first_of(":-")));
    if (count > limits::kGpus)
      throw InputError(entry.where,
                       strf("{} is past the limit of {}", in_quotes(entry.key), format_count(limits::kGpus)));
    return count > 0 ? count : std::nullopt;
  }

 private:
  Entries entries_;
};

// The machines follow from the two counts where no flag gives them.
std::optional<Stated<int64_t>> machines_by(const Flags& flags, const KnownLauncher& launcher) {
  if (!flags.all(launcher.machines).empty()) return flags.number(launcher.machines);
  const auto each = flags.number(launcher.processes.on_each_machine);
  const auto all = flags.number(launcher.processes.in_all);
  return each && all ? std::optional(Stated<int64_t>{ceil_div(all->value, each->value), all->where})
                     : std::nullopt;
}

std::optional<Stated<int64_t>> on_each_machine(const Flags& flags, const CountFlags& names,
                                               int64_t machines) {
  std::optional<Stated<int64_t>> each = flags.number(names.on_each_machine);
  std::optional<Stated<int64_t>> all = flags.number(names.in_all);
  if (all) all->value = ceil_div(all->value, machines);
  // Beside a total, the count for each machine is only the most.
  return all && (!each || all->value < each->value) ? all : each;
}

void add_counts(const Flags& flags, const CountFlags& names, Launch& launch) {
  for (const bool is_of_all : {false, true}) {
    for (const Entry* entry : flags.all(is_of_all ? names.in_all : names.on_each_machine)) {
      launch.flags.push_back(entry);
      if (Flags::count_in(*entry)) launch.counts.push_back({entry, is_of_all});
    }
  }
}

void take_machines(const Flags& flags, const KnownLauncher& launcher, Launch& launch) {
  launch.machines = machines_by(flags, launcher).value_or(launch.machines);
  for (const Entry* entry : flags.all(launcher.machines)) launch.flags.push_back(entry);
}

// A line that is too long to be written by hand is left blank.
Strings lines_of_source(const std::string& path) {
  constexpr size_t kLongestLine = 300;
  Strings lines =
      std::filesystem::file_size(path) > limits::kFileBytes ? Strings() : split(read_bytes(path), '\n');
  for (std::string& line : lines) {
    if (line.size() > kLongestLine) line.clear();
  }
  return lines;
}

// The script, and those of the modules that it imports which lie in its folder or below.
Strings with_modules_beside(const std::string& script) {
  const Pattern import("^ *(from|import) +([a-z_][a-z0-9_.]*)");
  Strings paths = {script};
  for (const std::string& line : lines_of_source(script)) {
    const std::optional<Pattern::Match> match = has_text(line, "import") ? import.find(line) : std::nullopt;
    if (!match) continue;
    const std::filesystem::path module =
        std::filesystem::path(script).parent_path() / replace_all(match->groups[1], ".", "/");
    for (const std::string& path : {module.string() + ".py", (module / "__init__.py").string()}) {
      std::error_code error;
      if (std::filesystem::is_regular_file(path, error) && !has_item(paths, path)) paths.push_back(path);
    }
  }
  return paths;
}

}  // namespace

Launch launch_of(const Config& config, const ShellCommand* command) {
  Launch launch;
  if (command == nullptr) return launch;
  // In `srun torchrun`, it is the last that starts the processes.
  for (const std::string& word : command->words) {
    if (word == command->script) break;
    if (word != "sbatch" && launcher_named(word) != nullptr) launch.launcher = word;
  }
  const KnownLauncher& slurm = *launcher_named("srun");
  const Flags of_slurm(config, *command, slurm);
  const KnownLauncher* launcher = launcher_named(launch.launcher);
  if (has_item(command->words, "srun") || (launcher != nullptr && launcher->machines.empty()))
    take_machines(of_slurm, slurm, launch);
  launch.granted_gpus =
      on_each_machine(of_slurm, slurm.gpus, machines_by(of_slurm, slurm).value_or(launch.machines).value);
  add_counts(of_slurm, slurm.gpus, launch);
  if (launch.granted_gpus) launch.grant = launch.counts.back().entry;
  if (launcher == nullptr) return launch;

  const Flags flags(config, *command, *launcher);
  const bool is_told = !flags.all(launcher->processes.on_each_machine).empty() ||
                       !flags.all(launcher->processes.in_all).empty();
  // Slurm starts one task on each machine unless told, and a task that has several GPUs shares them out
  // itself.
  const bool has_one_task =
      launcher == &slurm &&
      (!is_told ||
       on_each_machine(flags, slurm.processes, launch.machines.value).value_or(Stated<int64_t>{0}).value ==
           1);
  if (has_one_task && launch.granted_gpus && launch.granted_gpus->value > 1) {
    launch.launcher.clear();
    return launch;
  }
  if (launcher != &slurm) take_machines(flags, *launcher, launch);
  launch.processes = on_each_machine(flags, launcher->processes, launch.machines.value);
  launch.states_processes = is_told || command->has_unseen_launcher_flags;
  add_counts(flags, launcher->processes, launch);
  const std::optional<int64_t> usual =
      launcher == &slurm && launch.granted_gpus ? 1 : launcher->usual_processes;
  if (!launch.states_processes && usual) launch.processes = {*usual, command->where};
  return launch;
}

std::optional<Location> batch_division_in(const Config& config, const ShellCommand& command) {
  const std::string script =
      command.script.ends_with(".py") ? find_from(config.document(), command, command.script_path) : "";
  if (script.empty()) return std::nullopt;
  const Pattern division(spellings().batch.division);
  for (const std::string& path : with_modules_beside(script)) {
    int number = 0;
    for (const std::string& line : lines_of_source(path)) {
      ++number;
      if (has_text(line, "/") && division.find(line)) return Location{path, number};
    }
  }
  return std::nullopt;
}

}  // namespace plan
