// Names of machines.
#include <netdb.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstring>

#include "carried/guard/this_process.hpp"
#include "os/view/sockets.hpp"

namespace plan::guard {
namespace {

bool is_own_name(std::string_view name) {
  std::array<char, HOST_NAME_MAX + 1> own{};
  ::gethostname(own.data(), own.size() - 1);
  const auto first_label = [](std::string_view whole) { return whole.substr(0, whole.find('.')); };
  return name == own.data() || name == first_label(own.data());
}

}  // namespace

// Without the network, names come only from /etc/hosts. A cluster's may lack the machine's own, by which
// torchrun finds itself.
PLAN_INTERPOSE(int, getaddrinfo, const char* name, const char* service, const addrinfo* hints,
               addrinfo** found) {
  const int error = PLAN_REAL(getaddrinfo)(name, service, hints, found);
  if (error == 0 || name == nullptr || mediator().rules().allows_network) return error;
  if (hints != nullptr && (hints->ai_flags & AI_NUMERICHOST) != 0) return error;
  if (is_own_name(name)) return PLAN_REAL(getaddrinfo)("localhost", service, hints, found);
  // Programs ask for a local name in each family of addresses, and expect some to fail.
  addrinfo* any = nullptr;
  if (PLAN_REAL(getaddrinfo)(name, nullptr, nullptr, &any) == 0) {
    ::freeaddrinfo(any);
  } else {
    view::note_refusal(mediator().rules(), name);
  }
  return error;
}

}  // namespace plan::guard
