#include "os/view/sockets.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/uio.h>
#include <sys/un.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "os/view/file_call.hpp"

namespace plan::view {
namespace {

constexpr int kNameServerPort = 53;
constexpr size_t kPathAt = offsetof(sockaddr_un, sun_path);

// What listens there would start a program for the job, where no guard is.
constexpr std::array kStartersOfPrograms = {"*/docker.sock", "*/podman.sock", "*/containerd.sock",
                                            "*/tmux-[0-9]*/*", "*/systemd/private"};

struct Endpoint {
  std::string host;
  int port = 0;
};

Endpoint endpoint_of(const sockaddr_storage& address) {
  const auto& old_form = reinterpret_cast<const sockaddr_in&>(address);
  const auto& new_form = reinterpret_cast<const sockaddr_in6&>(address);
  std::array<char, INET6_ADDRSTRLEN> text{};
  const void* host =
      address.ss_family == AF_INET ? static_cast<const void*>(&old_form.sin_addr) : &new_form.sin6_addr;
  std::string spelt = ::inet_ntop(address.ss_family, host, text.data(), text.size());
  if (spelt.starts_with("::ffff:") && spelt.find('.') != std::string::npos)
    spelt.erase(0, spelt.rfind(':') + 1);
  return {spelt, ntohs(old_form.sin_port)};
}

bool is_port_of_a_proxy(const Caller& caller, const std::string& port) {
  return std::ranges::any_of(caller.environment(), [&](const std::string& entry) {
    if (::fnmatch("no_proxy=*", entry.c_str(), FNM_CASEFOLD) == 0) return false;
    return ::fnmatch(("*_proxy=*:" + port + "?(/*)").c_str(), entry.c_str(), FNM_CASEFOLD | FNM_EXTMATCH) ==
           0;
  });
}

// The ranks of a job also meet on the machine's outward addresses, at ports of their own.
bool stays_on_this_machine(const Rules& rules, const Caller& caller, const Endpoint& to) {
  const std::string port = std::to_string(to.port);
  const bool is_taken = std::ranges::count(rules.taken_ports, port) > 0;
  if (to.port == kNameServerPort || is_port_of_a_proxy(caller, port)) return false;
  if (to.host.starts_with("127.") || to.host == "::1" || to.host == "0.0.0.0" || to.host == "::") return true;
  return !is_taken && std::ranges::count(rules.own_addresses, to.host) > 0;
}

class Addressing {
 public:
  Addressing(const Rules& rules, Overlay& overlay, Caller& caller, bool binds)
      : rules_(rules), overlay_(overlay), caller_(caller), binds_(binds) {}

  // Either may be replaced.
  template <class Size>
  void mediate(Word& place, Size& size) {
    sockaddr_storage address{};
    const auto given_bytes = static_cast<socklen_t>(size);
    if (place == 0 || given_bytes < sizeof(sa_family_t) || given_bytes > sizeof address) return;
    caller_.read(place, &address, given_bytes);
    if (address.ss_family != AF_UNIX) return require_allowed(address);
    const char* name = reinterpret_cast<const sockaddr_un&>(address).sun_path;
    const std::string path(name, ::strnlen(name, given_bytes - kPathAt));
    if (path.empty()) return;  // It is abstract, and so no file.
    const std::string real = binds_ ? path_for_binding(path) : path_for_reaching(path);
    if (real == path) return;
    place = caller_.place(bytes_of(address.ss_family) + real);
    size = kPathAt + real.size() + 1;
  }

 private:
  void require_allowed(const sockaddr_storage& address) const {
    const int family = address.ss_family;
    if (rules_.allows_network || family == AF_UNSPEC || family == AF_NETLINK) return;
    if (family != AF_INET && family != AF_INET6) fail(ENETUNREACH);
    const Endpoint to = endpoint_of(address);
    if (binds_ || stays_on_this_machine(rules_, caller_, to)) return;
    note_refusal(rules_, to.port == kNameServerPort ? "a name server" : to.host);
    fail(ENETUNREACH);
  }

  static bool fits_in_an_address(const std::string& path) {
    return path.size() < sizeof(sockaddr_un::sun_path);
  }

  // A short name for a path, which is a link to the path's folder followed by its last name.
  std::string shortened(const std::string& path) const {
    if (fits_in_an_address(path)) return path;
    const std::string folder = path.substr(0, path.rfind('/'));
    const std::string link = rules_.memory_scratch + "/" + std::to_string(std::hash<std::string>()(folder));
    kernel(SYS_symlinkat, folder, AT_FDCWD, link);
    std::string short_path = link + path.substr(folder.size());
    if (!fits_in_an_address(short_path)) fail(ENAMETOOLONG);
    return short_path;
  }

  std::string path_for_binding(const std::string& path) const {
    Entry entry = overlay_.find(caller_.thread(), AT_FDCWD, path, false);
    if (entry.error != 0 || entry.exists()) fail(entry.error != 0 ? entry.error : EADDRINUSE);
    if (entry.realm == Entry::Realm::scratch) return path;
    require_writable_original(overlay_.taken_over_folder_of(entry).original);
    return shortened(overlay_.copy_path(entry));
  }

  std::string path_for_reaching(const std::string& path) const {
    const Entry entry = overlay_.find(caller_.thread(), AT_FDCWD, path, true);
    if (!entry.exists()) fail(entry.error != 0 ? entry.error : ENOENT);
    if (entry.has_copy()) return shortened(overlay_.copy_path(entry));
    const auto names_it = [&](const char* pattern) {
      return ::fnmatch(pattern, entry.original.c_str(), 0) == 0;
    };
    if (std::ranges::any_of(kStartersOfPrograms, names_it)) fail(EACCES);
    return entry.is_as_given ? path : shortened(entry.original);
  }

  const Rules& rules_;
  Overlay& overlay_;
  Caller& caller_;
  bool binds_;
};

// Gives the message, if its address has to be replaced.
std::optional<msghdr> readdressed(Addressing& addressing, msghdr message) {
  Word place = as_word(message.msg_name);
  addressing.mediate(place, message.msg_namelen);
  if (place == as_word(message.msg_name)) return std::nullopt;
  message.msg_name = std::bit_cast<void*>(place);
  return message;
}

}  // namespace

void note_refusal(const Rules& rules, const std::string& place) {
  const std::vector<std::string> earlier = pieces_of(bytes_at(rules.refusals_path()), '\n');
  if (std::ranges::count(earlier, place) == 0) append_to(rules.refusals_path(), place + '\n');
}

Settled mediate_socket(const Rules& rules, Overlay& overlay, Caller& caller, SystemCall& call) {
  Addressing addressing(rules, overlay, caller, call.number == SYS_bind);
  auto& arguments = call.arguments;
  if (call.number == SYS_sendmmsg) {
    for (uint32_t i = 0; i < std::min<uint32_t>(arguments[2], UIO_MAXIOV); ++i)
      readdressed(addressing, caller.value_at<mmsghdr>(arguments[1] + i * sizeof(mmsghdr)).msg_hdr);
  } else if (call.number == SYS_sendmsg) {
    if (const auto message = readdressed(addressing, caller.value_at<msghdr>(arguments[1])))
      arguments[1] = caller.place(bytes_of(*message));
  } else {
    const int address_at = call.number == SYS_sendto ? 4 : 1;
    addressing.mediate(arguments[address_at], arguments[address_at + 1]);
  }
  return std::nullopt;
}

}  // namespace plan::view
