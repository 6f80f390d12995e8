#include "os/view/rules.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "os/view/kernel.hpp"

namespace plan::view {
namespace {

// The file is a series of texts, each ended by a zero byte. Those of a list begin with its position here.
constexpr std::array kLists = {&Rules::own_addresses, &Rules::taken_ports, &Rules::variables,
                               &Rules::list_variables};
constexpr size_t kSingleValues = 5;

// The first of two entries with one name is the one that counts for some programs, and the last for others.
std::string take_value(std::vector<std::string>& environment, const std::string& name_and_sign) {
  std::string value;
  std::erase_if(environment, [&](const std::string& entry) {
    if (entry.starts_with(name_and_sign)) value = entry.substr(name_and_sign.size());
    return entry.starts_with(name_and_sign);
  });
  return value;
}

std::string name_and_sign(const std::string& entry) { return entry.substr(0, entry.find('=') + 1); }

}  // namespace

void Rules::save() const {
  std::string bytes;
  for (const std::string& value : {memory_scratch, std::to_string(plan_process), std::to_string(is_traced),
                                   std::to_string(allows_network), std::to_string(notes_openings)})
    (bytes += value) += '\0';
  for (size_t list = 0; list < kLists.size(); ++list) {
    for (const std::string& item : this->*kLists[list]) ((bytes += std::to_string(list)) += item) += '\0';
  }
  const Descriptor file(scratch + "/rules", O_WRONLY | O_CREAT | O_TRUNC);
  if (checked(kernel(SYS_write, file.number(), bytes, bytes.size())) != std::ssize(bytes)) fail(ENOSPC);
}

Rules Rules::load(const std::string& scratch) {
  const std::vector<std::string> texts = pieces_of(bytes_at(scratch + "/rules"), '\0');
  Rules rules{scratch,           texts.at(0), std::stol(texts.at(1)), texts.at(2) == "1", texts.at(3) == "1",
              texts.at(4) == "1"};
  for (size_t i = kSingleValues; i < texts.size(); ++i)
    (rules.*kLists.at(texts[i][0] - '0')).push_back(texts[i].substr(1));
  return rules;
}

std::vector<std::string> Rules::environment_for(std::vector<std::string> given) const {
  for (const std::string& entry : variables) {
    take_value(given, name_and_sign(entry));
    given.push_back(entry);
  }
  for (std::string entry : list_variables) {
    const std::vector<std::string> ours = pieces_of(entry.substr(entry.find('=') + 1), ':');
    const std::string theirs = take_value(given, name_and_sign(entry));
    // An empty item of PYTHONPATH stands for the working folder, but an empty list does not.
    for (const std::string& item : pieces_of(theirs.empty() ? "" : theirs + ':', ':')) {
      if (std::ranges::count(ours, item) == 0) (entry += ':') += item;
    }
    given.push_back(entry);
  }
  return given;
}

}  // namespace plan::view
