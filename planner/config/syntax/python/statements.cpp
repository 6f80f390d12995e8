#include "config/syntax/python/statements.hpp"
#include <set>

namespace plan::python {
namespace {

bool is_letter(char c) { return is_name_character(c) || static_cast<unsigned char>(c) >= 0x80; }

class Lexer {
 public:
  Lexer(std::string_view source, std::string path, size_t begin = 0)
      : source_(source), path_(std::move(path)), at_(begin) {}

  // The next logical line; empty at the end of the file.
  Statement line() {
    Statement line;
    std::vector<size_t> open;
    for (skip_space(true); at_ < source_.size() && source_[at_] != '\n'; skip_space(!open.empty())) {
      Token token = next();
      if (token.closes() && open.empty())
        fail(token.begin, strf("unexpected {}; check the brackets", in_quotes(token.text)));
      if (token.closes()) open.pop_back();
      token.depth = static_cast<int>(open.size());
      if (token.opens()) open.push_back(token.begin);
      if (open.size() > limits::kNesting)
        fail(token.begin, strf("nesting is past the limit of {} levels", limits::kNesting));
      if (token.kind == Token::Kind::string) add_formatted(token, line.formatted);
      line.tokens.push_back(token);
    }
    if (!open.empty()) fail(open.back(), "a bracket opened here is not closed");
    return line;
  }

 private:
  [[noreturn]] void fail(size_t offset, const std::string& message) const {
    throw InputError({path_, line_at(source_, offset)}, message);
  }

  bool ahead(std::string_view text) const { return source_.substr(at_).starts_with(text); }

  void skip_space(bool across_lines) {
    while (at_ < source_.size()) {
      if (ahead("#")) {
        at_ = std::min(source_.find('\n', at_), source_.size());
      } else if (ahead("\\\n") || ahead("\\\r\n")) {
        at_ = source_.find('\n', at_) + 1;
      } else if (has_text(" \t\r\f", source_.substr(at_, 1)) || (across_lines && ahead("\n"))) {
        ++at_;
      } else {
        return;
      }
    }
  }

  Token next() {
    const size_t begin = at_;
    Token::Kind kind = is_digit(source_[at_]) ? Token::Kind::number : Token::Kind::name;
    while (at_ < source_.size() && (is_letter(source_[at_]) || (kind == Token::Kind::number && ahead("."))))
      ++at_;
    const std::string_view prefix = source_.substr(begin, at_ - begin);
    if ((ahead("'") || ahead("\"")) && prefix.size() <= 2 &&
        prefix.find_first_not_of("rRbBuUfF") == std::string::npos) {
      kind = Token::Kind::string;
      skip_string();
    } else if (at_ == begin) {
      kind = Token::Kind::sign;
      const bool may_go_on = has_text("+-*/%&|^<>=!:@", source_.substr(at_++, 1));
      if (at_ < source_.size() && source_[at_] == source_[begin] && has_text("*/<>", source_.substr(at_, 1)))
        ++at_;
      if (may_go_on && ahead("=")) ++at_;
    }
    if (++count_ > 4 * int64_t{limits::kFileItems})
      fail(begin, strf("the config is past the limit of {} items", format_count(limits::kFileItems)));
    return {kind, source_.substr(begin, at_ - begin), begin};
  }

  void skip_string() {
    const size_t opening = at_;
    const std::string quote(ahead(std::string(3, source_[at_])) ? 3 : 1, source_[at_]);
    for (at_ += quote.size(); !ahead(quote);) {
      if (at_ >= source_.size() || (ahead("\n") && quote.size() == 1))
        fail(opening, "a quote on this line is not closed");
      at_ = std::min(at_ + (!ahead("\\") ? 1 : ahead("\\\r\n") ? 3 : 2), source_.size());
    }
    at_ += quote.size();
  }

  void add_formatted(const Token& string, std::vector<Token>& tokens) const {
    if (!has_text(lower(string.text.substr(0, string.text.find_first_of("'\""))), "f")) return;
    for (size_t open = string.text.find('{'); open != std::string::npos;) {
      const size_t close = std::min(string.text.find('}', open), string.text.size());
      try {
        const Statement inner =
            Lexer(source_.substr(0, string.begin + close), "", string.begin + open + 1).line();
        tokens.insert(tokens.end(), inner.tokens.begin(), inner.tokens.end());
        tokens.push_back({.text = ",", .begin = string.begin + close});
      } catch (const InputError&) {  // It was text between doubled braces, or a format.
      }
      open = string.text.find('{', close);
    }
  }

  std::string_view source_;
  std::string path_;
  size_t at_;
  int64_t count_ = 0;
};

class Splitter {
 public:
  explicit Splitter(const Document& document) : document_(document) {}

  Module split() {
    const std::string& source = document_.text.content;
    Lexer lexer(source, document_.path);
    for (Statement line = lexer.line(); !line.tokens.empty(); line = lexer.line()) {
      const size_t begin = line.tokens[0].begin;
      const size_t indent = begin - (source.rfind('\n', begin) + 1);
      while (!blocks_.empty() && blocks_.back().indent >= indent) blocks_.pop_back();
      const size_t first = module_.statements.size();
      for (const Tokens tokens : split_at(after_header(line.tokens, indent), ";")) {
        if (!tokens.empty()) add(tokens);
      }
      if (first < module_.statements.size()) module_.statements[first].formatted = std::move(line.formatted);
    }
    return std::move(module_);
  }

 private:
  struct Block {
    size_t indent = 0;
    Statement setting;  // Of the statements inside it.
    bool is_match = false;
  };

  Statement& add(Tokens tokens) {
    Statement& statement =
        module_.statements.emplace_back(blocks_.empty() ? Statement() : blocks_.back().setting);
    statement.tokens.assign(tokens.begin(), tokens.end());
    return statement;
  }

  // Opens the block that the line starts, if it does, and gives the rest of the line.
  Tokens after_header(Tokens line, size_t indent) {
    static const Strings keywords = {"class", "def",  "if",  "elif",   "else",   "for",
                                     "while", "with", "try", "except", "finally"};
    if (line.size() > 1 && line[0].is("async")) line = line.subspan(1);
    const std::string_view keyword = line[0].text;
    const bool is_match = keyword == "match" && line.back().is(":");
    if (!has_item(keywords, keyword) && !is_match && (blocks_.empty() || !blocks_.back().is_match))
      return line;
    const Tokens header = split_at(line, ":")[0];
    if (header.empty()) return line;
    Statement& opening = add(header);
    opening.is_header = true;
    Block block{.indent = indent,
                .setting = blocks_.empty() ? Statement() : blocks_.back().setting,
                .is_match = is_match};
    Statement& inside = block.setting;
    if ((keyword == "class" || keyword == "def") && header.size() > 1) {
      const Scope& outer = module_.scopes[inside.scope];
      module_.scopes.push_back({strf("{}{}.", outer.prefix, header[1].text), inside.scope, keyword == "class",
                                keyword == "def" || outer.is_in_function});
      opening.inner_scope = module_.scopes.size() - 1;
      // A second definition that may not run leaves the first in doubt.
      const bool is_second = !prefixes_.insert(module_.scopes.back().prefix).second;
      inside = {.scope = opening.inner_scope, .is_conditional = is_second && inside.is_conditional};
    } else if (keyword != "with") {
      inside.is_for_main =
          !inside.is_conditional && header.size() == 4 && header[1].is("__name__") && header[2].is("==");
      inside.is_conditional = true;
      inside.is_in_loop = opening.is_in_loop = inside.is_in_loop || keyword == "for" || keyword == "while";
    }
    blocks_.push_back(std::move(block));
    if (blocks_.size() > limits::kNesting) {
      throw InputError({document_.path, line_at(document_.text.content, line[0].begin)},
                       strf("nesting is past the limit of {} levels", limits::kNesting));
    }
    return line.subspan(std::min(header.size() + 1, line.size()));
  }

  const Document& document_;
  Module module_;
  std::vector<Block> blocks_;
  std::set<std::string> prefixes_;
};

}  // namespace

Module split_statements(const Document& document) { return Splitter(document).split(); }

std::vector<Tokens> split_at(Tokens tokens, std::string_view sign) {
  std::vector<Tokens> parts;
  size_t begin = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].depth > tokens[0].depth) continue;
    if (tokens[i].is("lambda") && sign != ";") break;
    if (!tokens[i].is(sign)) continue;
    parts.push_back(tokens.subspan(begin, i - begin));
    begin = i + 1;
  }
  parts.push_back(tokens.subspan(begin));
  return parts;
}

Path path_at(Tokens tokens, size_t first) {
  if (first >= tokens.size() || tokens[first].kind != Token::Kind::name) return {"", first};
  Path path{std::string(tokens[first].text), first + 1};
  while (path.end + 1 < tokens.size() && path.text.size() <= limits::kNameLength) {
    const Tokens rest = tokens.subspan(path.end);
    const size_t close = rest[1].is("-") ? 3 : 2;
    if (rest[0].is(".") && rest[1].kind == Token::Kind::name) {
      path = {strf("{}.{}", path.text, rest[1].text), path.end + 2};
      continue;
    }
    if (!rest[0].is("[") || close >= rest.size() || !rest[close].is("]")) break;
    const std::string_view key = rest[close - 1].text;
    const bool is_text = (key.starts_with('\'') || key.starts_with('"')) && key.size() > 2 &&
                         key[1] != key[0] && !has_text(key, "\\");
    if (!is_text && !to_integer(key)) break;
    path = {strf("{}.{}{}", path.text, close == 3 ? "-" : "", is_text ? key.substr(1, key.size() - 2) : key),
            path.end + close + 1};
  }
  return path;
}

std::string whole_path(Tokens tokens) {
  const Path path = path_at(tokens, 0);
  return path.end == tokens.size() ? path.text : "";
}

}  // namespace plan::python

namespace plan {

std::string path_in(const std::string& text) {
  if (text.size() > limits::kNameLength) return "";
  try {
    return python::whole_path(python::Lexer(text, "").line().tokens);
  } catch (const InputError&) {  // The text was cut short inside a quote.
    return "";
  }
}

}  // namespace plan
