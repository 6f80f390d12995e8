#include "answer/setting.hpp"

#include "base/format.hpp"

namespace plan {

std::string describe(const Setting& setting) {
  if (!setting.batch) return setting.input ? "size " + format_size(*setting.input) : "the command as it is";
  return strf("batch {}{}", *setting.batch, setting.input ? " at " + format_size(*setting.input) : "");
}

}  // namespace plan
