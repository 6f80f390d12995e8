#include "os/guard/local_network.hpp"

#include <ifaddrs.h>
#include <netdb.h>

#include <array>
#include <fstream>
#include <set>
#include <sstream>

namespace plan {

Strings own_addresses() {
  Strings addresses;
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return addresses;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    std::array<char, NI_MAXHOST> text{};
    if (each->ifa_addr != nullptr && ::getnameinfo(each->ifa_addr, sizeof(sockaddr_in6), text.data(),
                                                   text.size(), nullptr, 0, NI_NUMERICHOST) == 0)
      addresses.push_back(split(text.data(), '%')[0]);
  }
  ::freeifaddrs(first);
  return addresses;
}

Strings taken_ports() {
  std::set<std::string> ports;
  for (const char* table : {"tcp", "tcp6", "udp", "udp6"}) {
    std::ifstream rows(strf("/proc/net/{}", table));
    for (std::string row; std::getline(rows, row);) {
      std::string number;
      std::string here;
      std::string there;
      std::istringstream(row) >> number >> here >> there;
      if (there.ends_with(":0000"))
        ports.insert(std::to_string(std::stoi(split(here, ':').back(), nullptr, 16)));
    }
  }
  return {ports.begin(), ports.end()};
}

}  // namespace plan
