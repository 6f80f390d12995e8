#include "config/syntax/shell/word_parser.hpp"

#include <utility>

namespace plan::shell {
namespace {

void add_text(std::vector<Part>& parts, Span span, bool is_quoted) {
  const bool goes_on = !parts.empty() && parts.back().kind == Part::Kind::text &&
                       parts.back().span.end == span.begin && parts.back().is_quoted == is_quoted;
  if (goes_on) {
    parts.back().span.end = span.end;
  } else {
    parts.push_back({.span = span, .is_quoted = is_quoted});
  }
}

// NAME=, NAME+= or NAME[INDEX]=
bool starts_as_assignment(std::string_view word) {
  const std::string_view rest = word.substr(std::ranges::find_if_not(word, is_name_character) - word.begin());
  return rest.size() < word.size() && !is_digit(word[0]) &&
         (rest.starts_with('=') || rest.starts_with("+=") ||
          (rest.starts_with('[') && (has_text(rest, "]=") || has_text(rest, "]+="))));
}

}  // namespace

WordParser::WordParser(const Document& document)
    : source_(document.text.content), end_(source_.size()), path_(document.path) {}

WordParser::Level::Level(WordParser& parser) : depth_(parser.depth_) {
  if (depth_ >= limits::kNesting)
    parser.fail(parser.at_, strf("nesting is past the limit of {} levels", limits::kNesting));
  ++depth_;
}

void WordParser::fail(size_t offset, const std::string& message) const {
  throw InputError({path_, line_at(source_, offset)}, message);
}

bool WordParser::accept(std::string_view text) {
  if (!ahead(text)) return false;
  at_ += text.size();
  return true;
}

bool WordParser::skip_continuation() { return accept("\\\n") || accept("\\\r\n"); }

void WordParser::skip_blanks() {
  while (accept(" ") || accept("\t") || accept("\r") || skip_continuation()) {
  }
  if (peek() == '#') at_ = std::min(source_.find('\n', at_), end_);
}

// As <path/to/data>, which published scripts leave for their reader to fill in.
bool WordParser::at_placeholder() const {
  constexpr size_t kLongest = 80;
  if (peek() != '<' || !(is_name_character(peek(1)) || peek(1) == '/')) return false;
  const std::string_view rest = source_.substr(at_ + 1, std::min(kLongest, end_ - at_ - 1));
  const size_t close = rest.find_first_of("<>\n;&|$=");
  return close != std::string::npos && rest[close] == '>' && is_name_character(rest[close - 1]) &&
         !rest.substr(0, close).ends_with(" 2") && !has_text(rest.substr(0, close), " -");
}

std::string_view WordParser::name() {
  const size_t begin = at_;
  while (is_name_character(peek())) ++at_;
  return source_.substr(begin, at_ - begin);
}

void WordParser::expect_closer(char closer, size_t opening) {
  if (!accept(std::string_view(&closer, 1)))
    fail(opening, "a quote or substitution that starts here is not closed");
}

Word WordParser::word(std::string_view stops) {
  Word word{.span = {at_, at_}};
  read_parts(word.parts, stops, Quoting::none);
  word.span.end = at_;
  // A continuation after the word is not part of it, so that a flag can be added at its end.
  for (const std::string_view continuation : {"\\\n", "\\\r\n"}) {
    if (source_.substr(word.span.begin, at_ - word.span.begin).ends_with(continuation))
      word.span.end = at_ - continuation.size();
  }
  word.is_assignment = starts_as_assignment(source_.substr(word.span.begin, at_ - word.span.begin));
  return word;
}

void WordParser::read_parts(std::vector<Part>& parts, std::string_view stops, Quoting quoting) {
  const bool is_quoted = quoting == Quoting::double_quotes;
  while (!at_end()) {
    const size_t count = parts.size();
    if (skip_continuation() || read_expansion(parts, quoting)) {
    } else if (at_one_of(stops)) {
      return;
    } else if (peek() == '\\' && at_ + 1 < end_ &&
               (!is_quoted || has_text("$`\"\\", source_.substr(at_ + 1, 1)))) {
      at_ += 2;
      parts.push_back({.span = {at_ - 1, at_}, .is_quoted = true});
    } else if ((peek() == '"' && !stops.empty()) ||
               (!is_quoted && (peek() == '\'' || ahead("$'") || ahead("$\"")))) {
      read_quoted(parts);
    } else {
      ++at_;
      add_text(parts, {at_ - 1, at_}, is_quoted);
    }
    part_count_ += static_cast<int64_t>(parts.size() - count);
    if (part_count_ > limits::kFileItems)
      fail(at_, strf("the script is past the limit of {} words", format_count(limits::kFileItems)));
  }
}

void WordParser::read_quoted(std::vector<Part>& parts) {
  const Level level(*this);
  const size_t opening = at_;
  const bool has_escapes = accept("$");
  const char quote = source_[at_++];
  const size_t begin = at_;
  if (quote == '"') {
    if (peek() == '"') parts.push_back({.span = {at_, at_}, .is_quoted = true});
    read_parts(parts, "\"", Quoting::double_quotes);
    return expect_closer(quote, opening);
  }
  while (!at_end() && peek() != quote) at_ = std::min(at_ + (has_escapes && peek() == '\\' ? 2 : 1), end_);
  const bool is_plain = !has_escapes || !has_text(source_.substr(begin, at_ - begin), "\\");
  parts.push_back(
      {.kind = is_plain ? Part::Kind::text : Part::Kind::other, .span = {begin, at_}, .is_quoted = true});
  expect_closer(quote, opening);
}

bool WordParser::read_expansion(std::vector<Part>& parts, Quoting quoting) {
  if (!at_one_of("$`<>")) return false;
  const Level level(*this);
  Part part{.kind = Part::Kind::variable, .span = {at_, at_}, .is_quoted = quoting == Quoting::double_quotes};
  const bool is_special = has_text("0123456789@*#?$!-", std::string(1, peek(1)));
  if (accept("$((")) {
    std::optional<Word> sum = arithmetic();
    if (sum) {
      part.kind = Part::Kind::arithmetic;
      part.inner = std::move(sum->parts);
    } else {
      --at_;
      read_output(part, ')');
    }
  } else if (accept("$[")) {
    part.kind = Part::Kind::arithmetic;
    read_parts(part.inner, "]", Quoting::double_quotes);
    expect_closer(']', part.span.begin);
  } else if (accept("$(") || (!part.is_quoted && (accept("<(") || accept(">(")))) {
    read_output(part, ')');
  } else if (accept("`")) {
    read_output(part, '`');
  } else if (accept("${")) {
    read_braces(part, quoting);
  } else if (peek() == '$' && (is_special || is_name_character(peek(1)))) {
    ++at_;
    part.name = is_special ? source_.substr(at_++, 1) : name();
  } else if (!part.is_quoted && at_placeholder()) {
    part.kind = Part::Kind::other;
    at_ = source_.find('>', at_) + 1;
  } else {
    return false;
  }
  part.span.end = at_;
  parts.push_back(std::move(part));
  return true;
}

void WordParser::read_braces(Part& part, Quoting quoting) {
  // ${#NAME} is a length, and ${!NAME} another variable's value.
  if (at_one_of("#!") && peek(1) != '}') part.operation = source_[at_++];
  part.name = name();
  if (part.name.empty() && at_one_of("@*#?$!-")) part.name = source_[at_++];
  if (peek() == '[') {
    const size_t begin = at_;
    read_parts(part.inner, "]}", Quoting::double_quotes);
    if (accept("]")) part.operation += source_.substr(begin, at_ - begin);
  }
  if (peek() == ':') part.operation += source_[at_++];
  if (!at_end() && peek() != '}') part.operation += at_one_of("-=+?") ? source_[at_++] : '~';
  read_parts(part.inner, "}", quoting);
  expect_closer('}', part.span.begin);
}

void WordParser::read_output(Part& part, char closer) {
  part.kind = Part::Kind::output;
  if (closer == ')') {
    part.commands.push_back(commands());
    return expect_closer(closer, part.span.begin);
  }
  size_t close = at_;
  while (close < end_ && source_[close] != closer) close += source_[close] == '\\' ? 2 : 1;
  close = std::min(close, end_);
  // Backslashes mean something else between backquotes, so with one the commands stay unread.
  if (!has_text(source_.substr(at_, close - at_), "\\")) {
    const size_t outer_end = std::exchange(end_, close);
    part.commands.push_back(commands());
    end_ = outer_end;
  }
  at_ = close;
  expect_closer(closer, part.span.begin);
}

std::optional<Word> WordParser::arithmetic() {
  size_t close = at_;
  for (int depth = 0; close < end_ && (depth > 0 || source_[close] != ')'); ++close)
    depth += source_[close] == '(' ? 1 : source_[close] == ')' ? -1 : 0;
  if (close + 1 >= end_ || source_[close + 1] != ')') return std::nullopt;
  Word sum = here_document({at_, close});
  at_ = close + 2;
  return sum;
}

Word WordParser::here_document(Span body) {
  Word word{.span = body};
  const size_t outer_end = std::exchange(end_, body.end);
  at_ = body.begin;
  read_parts(word.parts, "", Quoting::double_quotes);
  end_ = outer_end;
  return word;
}

}  // namespace plan::shell
