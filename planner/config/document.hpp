#pragma once

#include <optional>
#include <vector>

#include "base/files.hpp"
#include "base/text.hpp"

// A config file as a list of keys and the byte ranges of their values. Nothing in it is ever executed.
namespace plan {

enum class Syntax { json, yaml, python, shell, ini };
PLAN_ENUM_NAMES(Syntax, "JSON", "YAML", "Python", "shell", "INI")

std::optional<Syntax> syntax_named_by(const std::string& path);  // By its extension.

struct Literal {
  enum class Kind { scalar, null, list, map, computed };
  enum class Style { bracketed, bare, dashed };  // Of a list: [1, 2]; 1,2; or YAML's lines.

  Kind kind = Kind::computed;
  size_t begin = 0;  // For a quoted scalar, the range lies inside the quotes.
  size_t end = 0;
  std::string text;  // The source of that range.
  std::vector<Literal> items;
  Style style = Style::bracketed;
  bool quoted = false;
};

struct Entry {
  std::string key;  // A dotted path, or a flag with its dashes.
  Literal value;
  Location where;
  int command = -1;  // In a shell script: which of Document::commands.
};

struct ShellCommand {
  Strings words;
  size_t end = 0;  // Where another flag can be added.
};

struct Document {
  std::string path;
  Text text;
  Syntax syntax = Syntax::json;
  std::vector<Entry> entries;  // Lists and maps come before what they contain.
  std::vector<ShellCommand> commands;
};

// These throw InputError with the line.
Document parse_document(const std::string& path, Text text, std::optional<Syntax> syntax = std::nullopt);
void read_json(Document& document);
void read_python(Document& document);
void read_yaml(Document& document);
void read_shell(Document& document);
void read_ini(Document& document);

// A scalar, or a bare list if there are commas in the range.
Literal plain_literal(const std::string& source, size_t begin, size_t end);
// A bracketed list in Python's or JSON's spelling, starting at `begin`.
Literal bracketed_literal(const Document& document, size_t begin);

// Finds line numbers without counting from the top each time.
class LineIndex {
 public:
  explicit LineIndex(const Document& document);
  Location at(size_t offset) const;

 private:
  std::string path_;
  std::vector<size_t> line_ends_;
};

// Adds an entry, within the limits on their number and the length of their keys.
void add_entry(Document& document, Entry entry);

}  // namespace plan
