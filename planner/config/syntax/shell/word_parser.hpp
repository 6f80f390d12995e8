#pragma once

#include "config/syntax/shell/tree.hpp"

namespace plan::shell {

// The half of the parser that reads words: their quotes, escapes and expansions.
class WordParser {
 public:
  explicit WordParser(const Document& document);
  virtual ~WordParser() = default;

 protected:
  // Holds the parser to the limit on nesting while it lives.
  class Level {
   public:
    explicit Level(WordParser& parser);
    ~Level() { --depth_; }

   private:
    int& depth_;
  };

  // Up to a word or an operator that ends a list of commands.
  virtual Node commands() = 0;

  bool at_end() const { return at_ >= end_; }
  char peek(size_t skipped = 0) const { return at_ + skipped < end_ ? source_[at_ + skipped] : '\0'; }
  bool at_one_of(std::string_view characters) const { return characters.find(peek()) != std::string::npos; }
  bool ahead(std::string_view text) const { return source_.substr(at_, end_ - at_).starts_with(text); }
  bool accept(std::string_view text);
  bool skip_continuation();
  void skip_blanks();  // With comments, but not the end of the line.
  bool at_placeholder() const;
  [[noreturn]] void fail(size_t offset, const std::string& message) const;

  // Any of `stops` ends it, outside quotes.
  Word word(std::string_view stops = " \t\r\n;&|()<>");
  // From after "((" to after "))". Nothing, and no move, where those are two subshells.
  std::optional<Word> arithmetic();
  Word here_document(Span body);

  const std::string_view source_;
  size_t at_ = 0;
  size_t end_;

 private:
  enum class Quoting { none, double_quotes };

  void read_parts(std::vector<Part>& parts, std::string_view stops, Quoting quoting);
  void read_quoted(std::vector<Part>& parts);
  bool read_expansion(std::vector<Part>& parts, Quoting quoting);
  void read_braces(Part& part, Quoting quoting);
  void read_output(Part& part, char closer);
  std::string_view name();
  void expect_closer(char closer, size_t opening);

  std::string path_;
  int depth_ = 0;
  int64_t part_count_ = 0;
};

}  // namespace plan::shell
