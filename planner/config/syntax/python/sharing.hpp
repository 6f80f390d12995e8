#pragma once

#include <map>
#include <set>

#include "config/syntax/document.hpp"

// Two names may lead to one object, so that a change through one is a change to the other.
namespace plan::python {

// `holder` may now share objects with `source`.
struct Sharing {
  std::string holder;
  std::string source;
  size_t offset = 0;
  // What is stored in the holder does not land in the source, as with `CfgNode()` or a base class.
  bool is_one_way = false;
};
using Sharings = std::multimap<std::string, Sharing>;  // By the holder.

// The `changes`, and all that they and the `stores` may do under other names. `plain_references` are the
// offsets of the mentions that stand for a variable as it is, in a dict or a list.
std::vector<UnseenEffect> under_every_name(const std::vector<UnseenEffect>& changes,
                                           const std::vector<UnseenEffect>& stores, const Sharings& sharings,
                                           const std::set<size_t>& plain_references);

// The path without its last part; empty where it has only one.
std::string outer_of(const std::string& path);

}  // namespace plan::python
