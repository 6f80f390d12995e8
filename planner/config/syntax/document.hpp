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
  std::string
      meaning;  // Where the format reads the text otherwise than it looks, as YAML does 010 and `yes`.

  const std::string& plain() const { return meaning.empty() ? text : meaning; }
};

struct TextSpan {
  std::string file;
  size_t begin = 0;
  size_t end = 0;
};

struct Entry {
  enum class Role {
    key,          // Of a config, or a variable of a script.
    flag,         // Of the program that a command runs.
    argument,     // $1
    pair,         // KEY=VALUE or KEY VALUE, which overrides a config.
    environment,  // Of a command.
    launcher,     // A flag of torchrun or the like.
    wrapper,      // A flag of anything else that comes before the program, such as a scheduler.
  };

  std::string key;  // A dotted path, or a flag with its dashes.
  Literal value;
  Location where;
  int command = -1;             // In a shell script: which of Document::commands.
  bool is_shared = false;       // Other values stand on the same text, so it cannot be edited there.
  bool is_variable = false;     // It only carries a value to or from another entry.
  std::optional<TextSpan> use;  // Where the key itself stands for the value, if that is stated elsewhere.
  std::string variable;         // The variable that the value came through.
  Role role = Role::key;
  std::string given_to;    // The launcher or scheduler whose flag it is.
  std::string default_of;  // The value is what ${NAME:-...} gives where nothing outside the script sets NAME.
  int cause_line = 0;      // Of a computed value: what makes it so, if that is not its own text.
  Strings choices;         // Of a computed value: all that it may be, where that is known. "" is its absence.
};

using Entries = std::vector<const Entry*>;

struct ShellCommand {
  Strings words;
  std::string script;  // The name of the file that it runs, if any.
  Location where;
  size_t end = 0;  // Where another flag can be added.
  std::string script_path;
  std::string folder;           // What `cd` has added to the one that the file is started in.
  size_t pairs_end = 0;         // Where another override can be added, if it has any.
  size_t bare_pairs_begin = 0;  // No flag may come after yacs's KEY VALUE words, so one is added here.
  bool has_unseen_launcher_flags = false;

  bool evaluates() const;  // As `python eval.py` and `yolo val` do.
};

// Code that may change values, in a way that cannot be followed.
struct UnseenEffect {
  std::string name;        // What it is called to the user.
  std::string path;        // It reaches what lies within this; anything, if it is empty;
  std::string part;        // and of that only what lies within a part of this name, if one is given.
  bool replaces = false;   // It also reaches that path or part itself, and not only what is inside it.
  bool is_merged = false;  // It is a plain assignment, which a merged config has followed.
  size_t offset = 0;
  size_t reaches_up_to = 0;  // A value that is set after this offset is safe from it.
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
  std::vector<UnseenEffect> effects;
  std::vector<Location> unread_commands;  // As an `eval` that cannot be followed, which may train.
  std::string first_path;  // Of a corrected file: that of the original, beside its other files.
};

// These throw InputError with the line.
Document parse_document(const std::string& path, Text text, std::optional<Syntax> syntax = std::nullopt);
void read_json(Document& document);
void read_python(Document& document);
void read_yaml(Document& document);
void read_shell(Document& document);
void read_ini(Document& document);
void read_toml(Document& document);

bool is_script(const std::string& word);   // Of a command.
bool is_computed(const Literal& literal);  // In any part.
// Whether `key` is `outer` or lies within it.
bool is_within(const std::string& key, const std::string& outer);

// 0x10, 0o20 or 0b10000 in decimal; empty for any other text.
std::string prefixed_integer(const std::string& text);
// A scalar, or a bare list if there are commas in the range.
Literal plain_literal(const std::string& source, size_t begin, size_t end);
// The same, unless the range holds numbers in brackets.
Literal literal_in(const Document& document, size_t begin, size_t end);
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
