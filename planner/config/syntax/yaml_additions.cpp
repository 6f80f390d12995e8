#include "config/syntax/yaml_additions.hpp"

#include <map>

namespace plan {
namespace {

// The lines of a block map, without its own indentation.
Strings block_lines(const Additions& additions) {
  Strings lines;
  Strings done;
  for (const auto& [key, value] : additions) {
    const std::string name = key.substr(0, key.find('.'));
    if (has_item(done, name)) continue;
    done.push_back(name);
    lines.push_back(name == key ? strf("{}: {}", name, value) : name + ":");
    Additions inner;
    for (const auto& [other, its_value] : additions) {
      if (other.starts_with(name + ".")) inner.emplace_back(other.substr(name.size() + 1), its_value);
    }
    for (const std::string& line : block_lines(inner)) lines.push_back("  " + line);
  }
  return lines;
}

}  // namespace

std::vector<Splice> yaml_additions(const Document& document, const Additions& additions) {
  const std::string& source = document.text.content;
  std::map<const Entry*, Additions> by_map;
  for (const auto& [key, value] : additions) {
    const Entry* deepest = nullptr;
    for (const Entry& entry : document.entries) {
      if (key.starts_with(entry.key + ".")) deepest = &entry;
    }
    by_map[deepest].emplace_back(deepest == nullptr ? key : key.substr(deepest->key.size() + 1), value);
  }
  const std::string line_end = line_end_of(source);
  std::vector<Splice> splices;
  for (const auto& [map, inner] : by_map) {
    const Strings lines = block_lines(inner);
    if (map == nullptr) {
      const bool ends_line = source.empty() || source.ends_with('\n');
      splices.push_back(
          {source.size(), source.size(), (ends_line ? "" : line_end) + join(lines, line_end) + line_end});
      continue;
    }
    // A block map starts at its first key, which only spaces come before.
    const size_t begin = map->value.begin;
    const size_t line_start = source.rfind('\n', begin) + 1;
    if (map->value.kind != Literal::Kind::map || map->is_shared ||
        source.find_first_not_of(' ', line_start) != begin || source[begin] == '{') {
      throw InputError(map->where,
                       strf("plan cannot add a key to {} as it is written. Add '{}: {}' there yourself",
                            in_quotes(map->key), inner[0].first, inner[0].second));
    }
    const std::string margin = line_end + std::string(begin - line_start, ' ');
    splices.push_back({begin, begin, join(lines, margin) + margin});
  }
  return splices;
}

}  // namespace plan
