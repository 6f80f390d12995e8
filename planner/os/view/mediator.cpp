#include "os/view/mediator.hpp"

#include <system_error>

#include "os/view/file_call.hpp"
#include "os/view/signals.hpp"
#include "os/view/sockets.hpp"

namespace plan::view {

Settled Mediator::mediate(Caller& caller, SystemCall& call, bool may_change) {
  const CallRule& rule = *rule_for(call.number);
  try {
    switch (rule.action) {
      case Action::list: return std::nullopt;
      case Action::signal: return mediate_signal(rules_, call);
      case Action::bind:
      case Action::connect:
      case Action::send: return mediate_socket(rules_, overlay_, caller, call);
      default: return FileCall(rules_, overlay_, caller, call, may_change).mediate();
    }
  } catch (const std::system_error& error) {
    return -error.code().value();
  }
}

std::optional<std::vector<FolderItem>> Mediator::changed_listing(pid_t thread, int descriptor) {
  const Entry folder = overlay_.find(thread, descriptor, ".", true);
  if (!folder.is_folder() || !folder.has_copy()) return std::nullopt;
  return overlay_.list(folder);
}

}  // namespace plan::view
