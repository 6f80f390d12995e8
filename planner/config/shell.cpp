// Flags and variable assignments in a shell script.
#include "config/document.hpp"

namespace plan {
namespace {

struct Word {
  size_t begin = 0;
  size_t end = 0;
};

class ShellReader {
 public:
  explicit ShellReader(Document& document)
      : document_(document), source_(document.text.content), lines_(document) {}

  void read() {
    while (at_ < source_.size()) {
      const char c = source_[at_];
      if (const size_t length = continuation(); length > 0) {
        at_ += length;
      } else if (c == ' ' || c == '\t' || c == '\r') {
        ++at_;
      } else if (c == '#') {
        at_ = std::min(source_.find('\n', at_), source_.size());
      } else if (has_text("\n;&|()", std::string_view(&c, 1))) {
        ++at_;
        finish_command();
        if (c == '\n') skip_here_document();
      } else {
        words_.push_back(word());
        if (++word_count_ > limits::kFileItems) {
          throw InputError(lines_.at(at_), strf("the script is past the limit of {} words",
                                                format_count(limits::kFileItems)));
        }
      }
    }
    finish_command();
  }

 private:
  size_t continuation() const {
    return source_.compare(at_, 2, "\\\n") == 0 ? 2 : source_.compare(at_, 3, "\\\r\n") == 0 ? 3 : 0;
  }
  std::string text(Word word) const { return source_.substr(word.begin, word.end - word.begin); }

  Word word() {
    const size_t begin = at_;
    std::string closers;  // Of the quotes and substitutions that are open.
    while (at_ < source_.size()) {
      const char c = source_[at_];
      const char open = closers.empty() ? '\0' : closers.back();
      const bool redirects =
          (c == '>' || c == '<') && at_ > begin && source_.find_first_not_of("<>12", begin) < at_;
      if (open == '\0' &&
          (continuation() > 0 || redirects || has_text(" \t\r\n;&|()", std::string_view(&c, 1))))
        break;
      const char next = at_ + 1 < source_.size() ? source_[at_ + 1] : '\0';
      if (c == open) {
        closers.pop_back();
      } else if (open != '\'' && (c == '\\' || (c == '$' && (next == '(' || next == '{')))) {
        if (c == '$') closers += next == '(' ? ')' : '}';
        ++at_;
      } else if (open != '\'' && (c == '"' || c == '`' || (open != '"' && (c == '\'' || c == '(')))) {
        closers += c == '(' ? ')' : c;
      }
      at_ = std::min(at_ + 1, source_.size());
    }
    if (!closers.empty())
      throw InputError(lines_.at(begin), "a quote or substitution that starts here is not closed");
    return {begin, at_};
  }

  void skip_here_document() {
    while (!here_end_.empty() && at_ < source_.size()) {
      const size_t end = std::min(source_.find('\n', at_), source_.size());
      if (trim(text({at_, end})) == here_end_) here_end_.clear();
      at_ = std::min(end + 1, source_.size());
    }
  }

  void note_here_document(size_t index) {
    std::string marker = text(words_[index]);
    if (!marker.starts_with("<<") || marker.starts_with("<<<")) return;
    if (marker.size() <= 3 && index + 1 < words_.size()) marker = text(words_[index + 1]);
    std::erase_if(marker, [](char c) { return !is_name_character(c); });
    here_end_ = marker;
  }

  Literal literal(Word value) const {
    const std::string raw = text(value);
    const bool quoted = raw.size() > 1 && (raw[0] == '"' || raw[0] == '\'') && raw.back() == raw[0];
    Literal result = plain_literal(source_, value.begin + (quoted ? 1 : 0), value.end - (quoted ? 1 : 0));
    result.quoted = quoted;
    if (result.text.find_first_of("$`\"'\\") != std::string::npos)
      return {Literal::Kind::computed, value.begin, value.end, raw};
    return result;
  }

  static bool is_flag(const std::string& word) {
    return word.size() > 1 && word[0] == '-' && !to_number(word);
  }
  static bool is_redirection(const std::string& word) {
    const size_t first = word.find_first_not_of("12");
    return first != std::string::npos && (word[first] == '>' || word[first] == '<');
  }

  // The words after a flag: none, one, or several numbers.
  Literal flag_value(size_t flag, size_t last) const {
    if (flag + 1 == last || is_flag(text(words_[flag + 1]))) {
      return {Literal::Kind::scalar, words_[flag].end, words_[flag].end, "true"};
    }
    Literal list{.kind = Literal::Kind::list, .begin = words_[flag + 1].begin, .style = Literal::Style::bare};
    for (size_t i = flag + 1; i < last && to_number(text(words_[i])); ++i)
      list.items.push_back(literal(words_[i]));
    if (list.items.size() < 2) return literal(words_[flag + 1]);
    list.end = list.items.back().end;
    list.text = text({list.begin, list.end});
    return list;
  }

  void finish_command() {
    if (words_.empty()) return;
    size_t last = 0;
    while (last < words_.size() && !is_redirection(text(words_[last]))) ++last;
    for (size_t i = last; i < words_.size(); ++i) note_here_document(i);
    const std::string program = text(words_[0]);
    if (program == "echo" || program == "printf") last = 0;
    const int number = static_cast<int>(document_.commands.size());
    ShellCommand command;
    for (size_t i = 0; i < last; ++i) {
      const std::string word = text(words_[i]);
      const size_t sign = word.find('=');
      command.words.push_back(is_flag(word) ? word.substr(0, sign) : word.substr(word.rfind('/') + 1));
      command.end = words_[i].end;
      const Location where = lines_.at(words_[i].begin);
      if (sign != std::string::npos && sign > 0) {
        add_entry(document_, {word.substr(0, sign), literal({words_[i].begin + sign + 1, words_[i].end}),
                              where, number});
      } else if (is_flag(word)) {
        add_entry(document_, {word, flag_value(i, last), where, number});
      }
    }
    document_.commands.push_back(std::move(command));
    words_.clear();
  }

  Document& document_;
  const std::string& source_;
  LineIndex lines_;
  size_t at_ = 0;
  int word_count_ = 0;
  std::vector<Word> words_;
  std::string here_end_;
};

}  // namespace

void read_shell(Document& document) { ShellReader(document).read(); }

}  // namespace plan
