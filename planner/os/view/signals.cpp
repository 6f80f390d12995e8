#include "os/view/signals.hpp"

#include <algorithm>
#include <cstdio>

namespace plan::view {
namespace {

std::optional<ProcessFacts> facts_of(pid_t process) {
  const std::string line = bytes_at("/proc/" + std::to_string(process) + "/stat");
  const size_t name_end = line.rfind(')');
  if (name_end == std::string::npos) return std::nullopt;
  const std::vector<std::string> fields = pieces_of(line.substr(name_end + 2), ' ');
  return ProcessFacts{process, std::stoi(fields.at(1)), std::stoi(fields.at(2))};
}

// The job is all that descends from the keeper, which is plan's child and adopts the job's orphans.
bool is_outside_job(const Rules& rules, const ProcessFacts& process) {
  std::optional<ProcessFacts> ancestor = facts_of(process.parent);
  while (ancestor && ancestor->parent != rules.plan_process) ancestor = facts_of(ancestor->parent);
  return !ancestor;
}

}  // namespace

std::vector<ProcessFacts> all_processes() {
  std::vector<ProcessFacts> processes;
  for (const FolderItem& item : items_in("/proc")) {
    if (std::isdigit(item.name[0]) == 0) continue;
    if (const std::optional<ProcessFacts> facts = facts_of(std::stoi(item.name))) processes.push_back(*facts);
  }
  return processes;
}

Settled mediate_signal(const Rules& rules, const SystemCall& call) {
  const auto target = static_cast<pid_t>(call.arguments[0]);
  const bool only_asks = static_cast<int>(call.arguments[1]) == 0;
  if (only_asks || target == 0) return std::nullopt;
  const auto is_outside_in_group = [&](const ProcessFacts& process) {
    return process.group == -target && is_outside_job(rules, process);
  };
  const std::optional<ProcessFacts> single = facts_of(target);
  const bool reaches_outside =
      target > 0 ? single && is_outside_job(rules, *single)
                 : target == -1 || std::ranges::any_of(all_processes(), is_outside_in_group);
  return reaches_outside ? Settled(0) : std::nullopt;
}

}  // namespace plan::view
