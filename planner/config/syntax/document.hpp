#pragma once

#include <optional>
#include <vector>

#include "base/text.hpp"
#include "os/files.hpp"

// A config file as a list of keys and the byte ranges of their values. Nothing in it is ever executed.
namespace plan {

enum class Syntax { json, yaml, python, shell, ini, toml };
PLAN_ENUM_NAMES(Syntax, "JSON", "YAML", "Python", "shell", "INI", "TOML")

std::optional<Syntax> syntax_named_by(const std::string& path);  // By its extension.

struct Literal {
  enum class Kind { scalar, null, list, map, computed };
  // Of a list: [1, 2]; 1,2; or YAML's lines. A map that is `called` is some constructor's arguments, and a
  // computed value that is `repeated` is a comprehension, whose items are its element and its source.
  enum class Style { bracketed, bare, dashed, called, repeated };

  Kind kind = Kind::computed;
  size_t begin = 0;  // For a quoted scalar, the range lies inside the quotes.
  size_t end = 0;
  std::string text;  // The source of that range.
  std::vector<Literal> items;
  Style style = Style::bracketed;
  bool quoted = false;
  std::string name;  // Its key in a map, empty for what is unpacked into one; or a comprehension's variable.
};

struct TextSpan {
  std::string file;
  size_t begin = 0;
  size_t end = 0;
};

struct Entry {
  std::string key;  // A dotted path, or a flag with its dashes.
  Literal value;
  Location where;
  int command = -1;             // In a shell script: which of Document::commands.
  bool is_shared = false;       // Other values stand on the same text, so it cannot be edited there.
  bool is_variable = false;     // It only carries a value to or from another entry.
  std::optional<TextSpan> use;  // Where the key itself stands for the value, if that is stated elsewhere.
  std::string variable;         // The variable that the value came through.
};

using Entries = std::vector<const Entry*>;

struct ShellCommand {
  Strings words;
  std::string script;  // The name of the file that it runs, if any.
  Location where;
  size_t end = 0;  // Where another flag can be added.
};

// What a statement at the top of a Python file does to a variable, or to a part of one.
struct Assignment {
  enum class Kind { set, update, unknown };
  Kind kind = Kind::set;
  std::string target;  // As a dotted path.
  Literal value;
};

struct Document {
  std::string path;
  Text text;
  Syntax syntax = Syntax::json;
  std::vector<Entry> entries;  // Lists and maps come before what they contain.
  std::vector<ShellCommand> commands;
  std::vector<Assignment> assignments;  // Only here do maps have their items.
};

// These throw InputError with the line.
Document parse_document(const std::string& path, Text text, std::optional<Syntax> syntax = std::nullopt);
void read_json(Document& document);
void read_python(Document& document);
void read_yaml(Document& document);
void read_shell(Document& document);
void read_ini(Document& document);
void read_toml(Document& document);

bool is_script(const std::string& word);  // Of a command.

// A scalar, or a bare list if there are commas in the range.
Literal plain_literal(const std::string& source, size_t begin, size_t end);
// A bracketed list in Python's or JSON's spelling, starting at `begin`.
Literal bracketed_literal(const Document& document, size_t begin);

// `a.b['c'][0]` as a.b.c.0; empty where the text is more than such a path.
std::string path_in(const std::string& python);
// The last part of a dotted path.
std::string last_name(const std::string& path);
// Whether the value only passes on a variable of the key's own name, as in `batch_size=args.batch_size`.
bool passes_on(const std::string& key, const Literal& value);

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
