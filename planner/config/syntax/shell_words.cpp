#include "config/syntax/shell_words.hpp"

namespace plan {
namespace {

class WordReader {
 public:
  explicit WordReader(const Document& document) : source_(document.text.content), lines_(document) {}

  std::vector<ShellWords> read() {
    while (at_ < source_.size()) {
      const char c = source_[at_];
      if (const size_t length = continuation(); length > 0) {
        at_ += length;
      } else if (c == ' ' || c == '\t' || c == '\r' || (c == '\n' && in_array_)) {
        ++at_;
      } else if (c == '#') {
        at_ = std::min(source_.find('\n', at_), source_.size());
      } else if (c == '(' && !words_.empty() && words_.back().end == at_ && source_[at_ - 1] == '=') {
        ++at_;
        words_ = {words_.back()};
        in_array_ = true;
      } else if (has_text("\n;&|()", std::string_view(&c, 1))) {
        const bool chains = source_.compare(at_, 2, "&&") == 0 || source_.compare(at_, 2, "||") == 0;
        at_ += chains ? 2 : 1;
        finish_command();
        is_chained_ = chains;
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
    return std::move(commands_);
  }

 private:
  size_t continuation() const {
    return source_.compare(at_, 2, "\\\n") == 0 ? 2 : source_.compare(at_, 3, "\\\r\n") == 0 ? 3 : 0;
  }
  std::string text(ShellWord word) const { return source_.substr(word.begin, word.end - word.begin); }

  ShellWord word() {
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

  static bool is_redirection(const std::string& word) {
    const size_t first = word.find_first_not_of("12");
    return first != std::string::npos && (word[first] == '>' || word[first] == '<');
  }

  // Follows the nesting of blocks, and takes the keywords that lead a command off it.
  void take_keywords() {
    static const Strings opening = {"if", "for", "while", "until", "case", "{"};
    static const Strings closing = {"fi", "done", "esac", "}"};
    static const Strings leading = {"then", "else", "elif", "do"};
    for (; !words_.empty(); words_.erase(words_.begin())) {
      const std::string first = text(words_[0]);
      if (has_item(opening, first) || (first == "function" && text(words_.back()) == "{")) {
        ++depth_;
      } else if (has_item(closing, first)) {
        depth_ = std::max(depth_ - 1, 0);
      } else if (!has_item(leading, first)) {
        return;
      }
      if (words_.size() > limits::kNesting) return;
    }
  }

  void finish_command() {
    take_keywords();
    size_t last = 0;
    while (last < words_.size() && !is_redirection(text(words_[last]))) ++last;
    for (size_t i = last; i < words_.size(); ++i) note_here_document(i);
    words_.resize(last);
    if (!words_.empty())
      commands_.push_back(
          {.words = words_, .is_array = in_array_, .is_conditional = depth_ > 0 || is_chained_});
    words_.clear();
    in_array_ = false;
  }

  const std::string& source_;
  LineIndex lines_;
  size_t at_ = 0;
  int word_count_ = 0;
  int depth_ = 0;
  bool in_array_ = false;
  bool is_chained_ = false;
  std::vector<ShellWord> words_;
  std::vector<ShellWords> commands_;
  std::string here_end_;
};

}  // namespace

std::vector<ShellWords> split_commands(const Document& document) { return WordReader(document).read(); }

}  // namespace plan
