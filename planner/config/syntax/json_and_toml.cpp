#include <map>

#include "config/syntax/literal_reader.hpp"

namespace plan {
namespace {

class JsonReader : public LiteralReader {
 public:
  using LiteralReader::LiteralReader;

  void read() {
    skip_space(true);
    if (peek() != '{') fail("a JSON config starts with '{'");
    value("", 1);
    skip_space(true);
    if (at_ < source_.size()) fail("there is more after the closing '}'; check the brackets");
  }
};

class TomlReader : public LiteralReader {
 public:
  using LiteralReader::LiteralReader;

  void read() {
    for (skip_space(true); at_ < source_.size(); skip_space(true)) {
      if (accept('[')) {
        header();
      } else {
        pair();
      }
      skip_space(false);
      if (at_ < source_.size() && peek() != '\n') fail("expected the end of the line after this value");
    }
  }

 private:
  // The tables of an array are numbered, as the items of a list are.
  void header() {
    const bool is_array = accept('[');
    const std::string table = toml_key();
    if (!accept(']') || (is_array && !accept(']'))) fail("this table's name is not closed with ']'");
    prefix_ = is_array ? strf("{}.{}.", table, counts_[table]++) : table + ".";
  }

  void pair() {
    const size_t start = at_;
    const std::string key = prefix_ + toml_key();
    if (!accept('=')) fail("expected '=' after this key");
    record(key, start, [&] { return value(key, 0); });
  }

  std::string prefix_;
  std::map<std::string, int> counts_;
};

}  // namespace

void read_json(Document& document) { JsonReader(document, &document).read(); }

void read_toml(Document& document) { TomlReader(document, &document).read(); }

}  // namespace plan
