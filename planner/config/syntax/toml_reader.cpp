#include "config/syntax/document.hpp"
#include "config/syntax/toml_library.hpp"

namespace plan {
namespace {

class TomlEntries {
 public:
  explicit TomlEntries(Document& document) : document_(document), source_(document.text.content) {
    for (size_t at = 0; at < source_.size(); ++at) {
      if ((source_[at] & 0xC0) != 0x80) character_offsets_.push_back(at);
      if (source_[at] == '\n') line_starts_.push_back(character_offsets_.size());
    }
    character_offsets_.push_back(source_.size());
  }

  // The tables of an array are numbered, as the items of a list are.
  void add_within(const toml::node& node, const std::string& prefix, int depth) {
    if (depth > limits::kNesting)
      throw InputError(place_of(node.source()),
                       strf("nesting is past the limit of {} levels", limits::kNesting));
    std::vector<std::pair<std::string, const toml::node*>> items;
    if (const toml::table* table = node.as_table()) {
      for (const auto& [key, item] : *table) items.emplace_back(key.str(), &item);
      std::ranges::stable_sort(items, [](const auto& a, const auto& b) {
        return a.second->source().begin < b.second->source().begin;
      });
    }
    for (size_t i = 0; node.is_array() && i < node.as_array()->size(); ++i) {
      if (!node.as_array()->at(i).is_value()) items.emplace_back(std::to_string(i), node.as_array()->get(i));
    }
    for (const auto& [name, item] : items) {
      if (node.is_table() || item->is_table())
        add_entry(document_,
                  {.key = prefix + name, .value = literal_of(*item), .where = place_of(item->source())});
      add_within(*item, strf("{}{}.", prefix, name), depth + 1);
    }
  }

  Location place_of(const toml::source_region& region) const {
    return {document_.path, static_cast<int>(region.begin.line)};
  }

 private:
  // toml++ counts lines and characters, each from 1.
  size_t offset_of(toml::source_position position) const {
    const size_t line = std::clamp<size_t>(position.line, 1, line_starts_.size()) - 1;
    return character_offsets_[std::min(line_starts_[line] + position.column - 1,
                                       character_offsets_.size() - 1)];
  }

  Literal literal_of(const toml::node& node) const {
    const size_t begin = offset_of(node.source().begin);
    if (node.is_table()) return {Literal::Kind::map, begin, begin};
    const size_t end = std::max(begin, offset_of(node.source().end));
    Literal literal{Literal::Kind::scalar, begin, end, source_.substr(begin, end - begin)};
    if (const toml::array* array = node.as_array()) {
      literal.kind = Literal::Kind::list;
      for (const toml::node& item : *array) literal.items.push_back(literal_of(item));
    } else if (const auto* text = node.as_string()) {
      const size_t quotes = literal.text.starts_with(std::string(3, source_[begin])) ? 3 : 1;
      literal =
          plain_literal(source_, begin + quotes, trim(text->get()).empty() ? begin + quotes : end - quotes);
      literal.quoted = true;
      if (literal.text != trim(text->get())) literal.meaning = text->get();
    } else if (node.is_integer()) {
      literal.meaning = prefixed_integer(literal.text);
    }
    return literal;
  }

  Document& document_;
  const std::string& source_;
  std::vector<size_t> character_offsets_;
  std::vector<size_t> line_starts_{0};  // In characters.
};

// toml++ goes through a key's parts by recursion, however many there are.
void refuse_long_keys(const Document& document) {
  constexpr int kMostDots = 2'000;
  int dots = 0;
  char previous = ' ';
  for (size_t at = 0; at < document.text.content.size(); ++at) {
    const char c = document.text.content[at];
    dots = c == '\n' || (c == ',' && is_digit(previous)) ? 0 : dots + (c == '.' ? 1 : 0);
    previous = c;
    if (dots > kMostDots) {
      throw InputError({document.path, line_at(document.text.content, at)},
                       strf("nesting is past the limit of {} levels", limits::kNesting));
    }
  }
}

}  // namespace

void read_toml(Document& document) {
  refuse_long_keys(document);
  TomlEntries entries(document);
  try {
    entries.add_within(toml::parse(document.text.content), "", 0);
  } catch (const toml::parse_error& error) {
    const Location where = entries.place_of(error.source());
    const Strings lines = split(document.text.content, '\n');
    if (has_text(lines[std::clamp<size_t>(where.line, 1, lines.size()) - 1], kNoBreakSpace))
      throw InputError(where,
                       "a no-break space stands on this line, which TOML does not count; type a plain space");
    throw InputError(
        where, strf("not valid TOML ({}); check the quotes and brackets", printable(error.description())));
  }
}

}  // namespace plan
