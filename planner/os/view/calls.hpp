#pragma once

#include <span>

#include "os/view/kernel.hpp"

// The system calls that the guard has a say in. The kernel's filter and the mediator both follow this table.
namespace plan::view {

inline constexpr long kFchmodat2 = 452;  // Older headers lack these, and they are the same on every machine.
inline constexpr long kFaccessat2 = 439;

enum class Action {
  // These only read.
  look,
  status,
  read_link,
  enter,
  execute,
  list,
  name_working_folder,
  // Its flags decide.
  open,
  // These make and remove names.
  create,
  link,
  remove,
  rename,
  bind,
  // These change what a file has.
  set_attribute,
  set_attribute_of_descriptor,
  truncate,
  // These reach other processes.
  connect,
  send,
  signal,
};

struct CallRule {
  static constexpr int kFollowsLink = -1;
  static constexpr int kStaysOnLink = -2;

  long number;
  Action action;
  int path_at = 0;
  bool has_folder = false;      // A descriptor, just before the path.
  int flags_at = kFollowsLink;  // Where AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH may be.
};

std::span<const CallRule> call_rules();
const CallRule* rule_for(long number);  // Null where the guard has no say.

// Most calls that have a newer form are dealt with in that form. Any other call is left as it is.
SystemCall in_newest_form(const SystemCall& call);
std::span<const long> calls_with_newer_forms();

bool opens_for_changing(Word flags);
bool may_change_something(const SystemCall& newest_form);

}  // namespace plan::view
