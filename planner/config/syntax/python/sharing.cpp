#include "config/syntax/python/sharing.hpp"

#include <deque>
#include <tuple>

namespace plan::python {
namespace {

using Effects = std::vector<UnseenEffect>;

class Spread {
 public:
  Spread(const Sharings& sharings, const std::set<size_t>& plain_references)
      : sharings_(sharings), plain_references_(plain_references) {}

  bool is_past_limit() const { return steps_ > limits::kFileItems; }

  // What the effects do to the sources of their variables, and to the sources of those.
  Effects on_sources(const Effects& effects, bool takes_one_way) {
    Effects found;
    std::deque<UnseenEffect> open(effects.begin(), effects.end());
    std::map<std::tuple<std::string, std::string, bool, bool>, size_t> reaches;
    for (; !open.empty() && !is_past_limit(); open.pop_front()) {
      for (const Sharing* sharing : sharings_under(open.front())) {
        ++steps_;
        if (sharing->is_one_way && !takes_one_way) continue;
        UnseenEffect passed = passed_on(open.front(), *sharing);
        size_t& reach = reaches[{passed.path, passed.part, passed.replaces, passed.is_merged}];
        if (reach >= passed.reaches_up_to) continue;
        reach = passed.reaches_up_to;
        found.push_back(passed);
        open.push_back(std::move(passed));
      }
    }
    return found;
  }

  // What was stored through one name lies in an object that a later change may reach through another.
  Effects on_stores(Effects changes, const Effects& stores) {
    const Effects passed = on_sources(changes, false);
    changes.insert(changes.end(), passed.begin(), passed.end());
    Effects found;
    for (const UnseenEffect& store : stores) {
      for (const UnseenEffect& shared : on_sources({store}, false)) {
        steps_ += std::ssize(changes);
        const auto change = std::ranges::find_if(changes, [&](const UnseenEffect& each) {
          const bool is_on_the_way =
              each.part.empty() || has_item(split(strf("{}.{}", shared.path, store.path), '.'), each.part);
          return each.reaches_up_to > store.offset && !each.path.empty() && is_on_the_way &&
                 (is_within(each.path, shared.path) || is_within(shared.path, each.path));
        });
        if (is_past_limit()) return found;
        if (change == changes.end()) continue;
        found.push_back({.name = change->name,
                         .path = store.path,
                         .replaces = true,
                         .offset = change->offset,
                         .reaches_up_to = change->reaches_up_to});
      }
    }
    return found;
  }

 private:
  std::vector<const Sharing*> sharings_under(const UnseenEffect& effect) const {
    std::vector<const Sharing*> found;
    // Putting something else into a holder does nothing to what it held.
    const bool replaces_path = effect.replaces && effect.part.empty();
    for (std::string path = replaces_path ? outer_of(effect.path) : effect.path; !path.empty();
         path = outer_of(path)) {
      for (auto [each, end] = sharings_.equal_range(path); each != end; ++each)
        found.push_back(&each->second);
    }
    const std::string inside = effect.path + ".";
    for (auto each = sharings_.lower_bound(inside);
         !replaces_path && each != sharings_.end() && each->first.starts_with(inside); ++each)
      found.push_back(&each->second);
    return found;
  }

  UnseenEffect passed_on(const UnseenEffect& effect, const Sharing& sharing) const {
    UnseenEffect passed = effect;
    passed.name = passed.path = sharing.source;
    if (effect.path.size() > sharing.holder.size() && effect.part.empty())
      passed.part = last_name(effect.path);
    // A list's items have other numbers in a slice of it, and are one by one in a loop.
    if (to_integer(passed.part)) {
      passed.part.clear();
      passed.replaces = false;
    }
    passed.is_merged = effect.is_merged && plain_references_.contains(sharing.offset);
    return passed;
  }

  const Sharings& sharings_;
  const std::set<size_t>& plain_references_;
  int64_t steps_ = 0;
};

}  // namespace

std::string outer_of(const std::string& path) {
  return path.substr(0, has_text(path, ".") ? path.rfind('.') : 0);
}

Effects under_every_name(const Effects& changes, const Effects& stores, const Sharings& sharings,
                         const std::set<size_t>& plain_references) {
  Spread spread(sharings, plain_references);
  Effects all = changes;
  all.insert(all.end(), stores.begin(), stores.end());
  Effects found = changes;
  for (const Effects& more : {spread.on_sources(all, true), spread.on_stores(changes, stores)})
    found.insert(found.end(), more.begin(), more.end());
  if (!spread.is_past_limit()) return found;
  return {
      {.name = all[0].name, .replaces = true, .offset = all[0].offset, .reaches_up_to = std::string::npos}};
}

}  // namespace plan::python
