// The flags, arguments and variables of a shell script's commands.
#include <map>

#include "config/syntax/shell_words.hpp"

namespace plan {
namespace {

// A word after variables have been put in.
struct Word {
  size_t begin = 0;
  size_t end = 0;
  std::optional<ShellWord> use;  // The variable that it came from, where it is all of that variable.
  bool is_shared = false;        // That variable is used elsewhere too.
  bool is_uncertain = false;     // The variable has several possible values.
};

struct Variable {
  std::vector<Word> words;
  std::vector<size_t> entries;
  bool is_uncertain = false;
};

bool is_flag(const std::string& word) { return word.size() > 1 && word[0] == '-' && !to_number(word); }

bool passes_arguments_on(const std::string& word) {
  return has_text(word, "$@") || has_text(word, "$*") || has_text(word, "${@");
}

bool is_name(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), is_name_character);
}

// As in `train.py SOLVER.BASE_LR 0.01`, which is how yacs takes a setting from the command line.
bool is_yacs_key(const std::string& word) {
  const Strings parts = split(word, '.');
  const auto is_lower_case = [](unsigned char letter) { return std::islower(letter) != 0; };
  return parts.size() > 1 && std::all_of(parts.begin(), parts.end(), is_name) && !to_number(word) &&
         std::none_of(word.begin(), word.end(), is_lower_case);
}

// It runs the first script among its arguments. A variable in a command's place is taken for one.
bool is_interpreter(const std::string& word) {
  static const Strings names = {"python*", "torchrun", "accelerate", "deepspeed", "th", "luajit", "bash",
                                "sh",      "srun",     "sbatch",     "uv",        "$*", "\"$*"};
  return fits_any(names, word);
}

// Their flags and arguments are never a trainer's.
bool is_utility(const std::string& word) {
  static const Strings names = {"echo", "printf", "cp",    "mv",   "rm",   "ln",   "ls",
                                "cd",   "mkdir",  "cat",   "tee",  "grep", "sed",  "awk",
                                "tar",  "git",    "rsync", "scp",  "wget", "curl", "pip",
                                "pip3", "set",    "find",  "test", "[",    "[[",   "chmod"};
  return has_item(names, word);
}

// NAME in $NAME, ${NAME} or ${NAME[@]}, each perhaps in double quotes; empty for any other word.
std::string variable_in(std::string word) {
  if (word.size() > 2 && word.starts_with('"') && word.ends_with('"')) word = word.substr(1, word.size() - 2);
  if (!word.starts_with('$')) return "";
  word.erase(0, 1);
  if (word.starts_with('{') && word.ends_with('}')) word = word.substr(1, word.size() - 2);
  if (word.ends_with("[@]") || word.ends_with("[*]")) word.resize(word.size() - 3);
  return is_name(word) ? word : "";
}

class ShellReader {
 public:
  explicit ShellReader(Document& document)
      : document_(document), source_(document.text.content), lines_(document) {}

  void read() {
    count_uses();
    for (const ShellWords& command : split_commands(document_)) {
      if (!assign(command)) add_command(command);
    }
  }

 private:
  template <class Range>
  std::string text(const Range& word) const {
    return source_.substr(word.begin, word.end - word.begin);
  }

  void count_uses() {
    for (size_t at = source_.find('$'); at != std::string::npos; at = source_.find('$', at + 1)) {
      const size_t begin = at + (source_.compare(at, 2, "${") == 0 ? 2 : 1);
      size_t end = begin;
      while (end < source_.size() && is_name_character(source_[end])) ++end;
      ++uses_[source_.substr(begin, end - begin)];
    }
  }

  bool is_quoted(size_t begin, size_t end) const {
    return end > begin + 1 && (source_[begin] == '"' || source_[begin] == '\'') &&
           source_[end - 1] == source_[begin];
  }

  // Gives the variable that the word consists of, if the script has set it.
  Variable* variable_for(ShellWord word) {
    const auto found = variables_.find(variable_in(text(word)));
    return found == variables_.end() ? nullptr : &found->second;
  }

  void expand(ShellWord word, std::vector<Word>& words) {
    const Variable* variable = variable_for(word);
    if (variable == nullptr) return words.push_back({.begin = word.begin, .end = word.end});
    for (const size_t index : variable->entries) document_.entries[index].is_variable = true;
    word_count_ += std::ssize(variable->words);
    if (word_count_ > limits::kFileItems) {
      throw InputError(lines_.at(word.begin), strf("the script's variables expand past the limit of {} words",
                                                   format_count(limits::kFileItems)));
    }
    for (Word inner : variable->words) {
      if (variable->words.size() == 1) inner.use = word;
      inner.is_shared = inner.is_shared || uses_[variable_in(text(word))] > 1;
      inner.is_uncertain = inner.is_uncertain || variable->is_uncertain;
      words.push_back(inner);
    }
  }

  // The words that a variable's value falls into when it is used.
  void expand_value(size_t begin, size_t end, std::vector<Word>& words) {
    if (!is_quoted(begin, end)) {
      if (begin < end) expand({begin, end}, words);
      return;
    }
    constexpr const char* kSpaces = " \t\r\n\\";
    for (size_t at = source_.find_first_not_of(kSpaces, begin + 1); at < end - 1;) {
      const size_t stop = std::min(source_.find_first_of(kSpaces, at), end - 1);
      expand({at, stop}, words);
      at = source_.find_first_not_of(kSpaces, stop);
    }
  }

  void assign_one(const ShellWords& command, ShellWord word) {
    const size_t sign = source_.find('=', word.begin);
    const bool appends = source_[sign - 1] == '+';
    const std::string name = text(ShellWord{word.begin, sign - (appends ? 1 : 0)});
    std::vector<Word> words;
    expand_value(sign + 1, word.end, words);
    for (size_t i = 1; command.is_array && i < command.words.size(); ++i) expand(command.words[i], words);
    Variable& variable = variables_[name];
    if (!appends && !command.is_conditional) {
      variable.words.clear();
      variable.is_uncertain = false;
    }
    variable.is_uncertain = variable.is_uncertain || command.is_conditional;
    variable.words.insert(variable.words.end(), words.begin(), words.end());
    variable.entries.push_back(document_.entries.size());
    add(name, word.begin, {.begin = sign + 1, .end = word.end});
  }

  bool is_assignment(ShellWord word) const {
    const std::string name = text(word).substr(0, text(word).find('='));
    return name.size() < word.end - word.begin &&
           is_name(name.ends_with('+') ? name.substr(0, name.size() - 1) : name);
  }

  // False where the command does more than set variables.
  bool assign(const ShellWords& command) {
    static const Strings declarers = {"export", "declare", "local", "readonly"};
    const auto first = command.words.begin() + (has_item(declarers, text(command.words[0])) ? 1 : 0);
    const auto last = command.is_array ? command.words.begin() + 1 : command.words.end();
    if (first >= last || !std::all_of(first, last, [&](ShellWord word) { return is_assignment(word); }))
      return false;
    for (auto word = first; word != last; ++word) assign_one(command, *word);
    document_.commands.push_back({.where = lines_.at(first->begin)});
    return true;
  }

  Literal literal(const Word& value) const {
    const bool quoted = is_quoted(value.begin, value.end);
    Literal result = plain_literal(source_, value.begin + (quoted ? 1 : 0), value.end - (quoted ? 1 : 0));
    result.quoted = quoted;
    if (value.is_uncertain)
      return {Literal::Kind::computed, value.begin, value.end, "a variable that is not always set alike"};
    if (result.text.find_first_of("$`\"'\\") != std::string::npos)
      return {Literal::Kind::computed, value.begin, value.end, text(value)};
    return result;
  }

  void add(const std::string& key, size_t offset, const Word& word,
           const std::optional<Literal>& value = std::nullopt) {
    Entry entry{.key = key,
                .value = value && !word.is_uncertain ? *value : literal(word),
                .where = lines_.at(offset),
                .command = static_cast<int>(document_.commands.size()),
                .is_shared = word.is_shared};
    if (word.use) entry.use = {document_.path, word.use->begin, word.use->end};
    add_entry(document_, std::move(entry));
  }

  // NAME=VALUE or --flag=VALUE.
  void add_pair(const Word& word, size_t sign) {
    Word value = word;
    value.begin = sign + 1;
    value.use.reset();
    std::vector<Word> expanded;
    expand({value.begin, value.end}, expanded);
    if (expanded.size() == 1 && expanded[0].use) {
      expanded[0].is_uncertain = expanded[0].is_uncertain || word.is_uncertain;
      if (word.is_shared) expanded[0].use.reset();
      expanded[0].is_shared = expanded[0].is_shared || word.is_shared;
      value = expanded[0];
    }
    add(text(ShellWord{word.begin, sign}), word.begin, value);
  }

  bool starts_override(const std::vector<Word>& words, size_t at) const {
    return at + 1 < words.size() && is_yacs_key(text(words[at])) && !is_flag(text(words[at + 1]));
  }

  // A flag has no value, one, or several numbers. Gives how many words it took.
  size_t add_flag(const std::vector<Word>& words, size_t at) {
    const Word& flag = words[at];
    const std::string next = at + 1 < words.size() ? text(words[at + 1]) : "";
    if (next.empty() || is_flag(next) || starts_override(words, at + 1) || passes_arguments_on(next)) {
      add(text(flag), flag.begin, flag, Literal{Literal::Kind::scalar, flag.end, flag.end, "true"});
      return 0;
    }
    const Word& first = words[at + 1];
    Literal list{.kind = Literal::Kind::list, .begin = first.begin, .style = Literal::Style::bare};
    for (size_t i = at + 1; i < words.size() && to_number(text(words[i])); ++i)
      list.items.push_back(literal(words[i]));
    if (list.items.size() < 2) {
      add(text(flag), flag.begin, first);
      return 1;
    }
    // Numbers from several variables have no one place.
    const auto taken = words.begin() + static_cast<ptrdiff_t>(at) + 1;
    const bool is_scattered =
        std::any_of(taken, taken + std::ssize(list.items), [](const Word& word) { return word.use; });
    list.end = is_scattered ? first.end : list.items.back().end;
    list.text = text(list);
    add(text(flag), flag.begin,
        {.is_shared = first.is_shared || is_scattered, .is_uncertain = first.is_uncertain}, list);
    return list.items.size();
  }

  // The position of the script among the words, or their count.
  size_t find_script(const Strings& names) const {
    bool may_run = true;
    for (size_t i = 0; i < names.size(); ++i) {
      if (may_run && is_script(names[i])) return i;
      if (is_interpreter(names[i])) {
        return std::find_if(names.begin() + static_cast<ptrdiff_t>(i), names.end(), is_script) -
               names.begin();
      }
      may_run =
          has_text(names[i], "=") || has_item(Strings{"nohup", "time", "exec", "env", "sudo"}, names[i]);
    }
    return names.size();
  }

  void add_command(const ShellWords& written) {
    std::vector<Word> words;
    for (const ShellWord word : written.words) expand(word, words);
    if (words.empty() || is_utility(text(words[0]))) return;
    ShellCommand command{.where = lines_.at(written.words[0].begin), .end = written.words.back().end};
    for (const Word& word : words) {
      const bool quoted =
          is_quoted(word.begin, word.end) && is_script(text(ShellWord{word.begin, word.end - 1}));
      const std::string spelt = quoted ? text(ShellWord{word.begin + 1, word.end - 1}) : text(word);
      command.words.push_back(is_flag(spelt)                          ? spelt.substr(0, spelt.find('='))
                              : is_assignment({word.begin, word.end}) ? spelt
                                                                      : spelt.substr(spelt.rfind('/') + 1));
    }
    const size_t script = find_script(command.words);
    if (script < words.size()) command.script = command.words[script];
    int arguments = 0;
    for (size_t i = 0; i < words.size(); ++i) {
      const std::string word = text(words[i]);
      if (const size_t sign = word.find('='); sign != std::string::npos && sign > 0) {
        add_pair(words[i], words[i].begin + sign);
      } else if (is_flag(word)) {
        const size_t taken = add_flag(words, i);
        i += i + 1 == script ? 0 : taken;
      } else if (i > script && starts_override(words, i)) {
        add(word, words[i].begin, words[i + 1]);
        ++i;
      } else if (i > script) {
        add(strf("${}", ++arguments), words[i].begin, words[i]);
      }
    }
    document_.commands.push_back(std::move(command));
  }

  Document& document_;
  const std::string& source_;
  LineIndex lines_;
  std::map<std::string, Variable> variables_;
  std::map<std::string, int> uses_;
  int64_t word_count_ = 0;
};

}  // namespace

bool is_script(const std::string& word) {
  static const Strings scripts = {"*.py", "*.lua", "*.sh"};
  return fits_any(scripts, word) && !has_text(word, "=");
}

void read_shell(Document& document) { ShellReader(document).read(); }

}  // namespace plan
