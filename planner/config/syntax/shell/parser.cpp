// The half of the parser that reads commands.
#include <array>
#include <utility>

#include "config/syntax/shell/word_parser.hpp"

namespace plan::shell {
namespace {

class Parser : public WordParser {
 public:
  using WordParser::WordParser;

  Node script() {
    Node whole = commands();
    if (!at_end()) unexpected();
    return whole;
  }

 private:
  using Kind = Node::Kind;

  [[noreturn]] void unexpected() const {
    const std::string_view rest = source_.substr(at_, source_.find_first_of(" \r\n", at_) - at_);
    fail(at_, strf("the shell would not expect {} here; check the quotes and the blocks before it",
                   at_end()       ? "the end of the file"
                   : rest.empty() ? "the end of the line"
                                  : in_quotes(rest)));
  }

  bool at_keyword(std::string_view keyword) const {
    const char next = peek(keyword.size());
    return ahead(keyword) && (next == '\0' || has_text(" \t\r\n;&|()<>", std::string_view(&next, 1)));
  }

  bool accept_keyword(std::string_view keyword) { return at_keyword(keyword) && accept(keyword); }

  void close(std::string_view keyword, const Node& node) {
    if (keyword == ")" ? accept(keyword) : accept_keyword(keyword)) return;
    if (!at_end()) unexpected();
    fail(node.span.begin, strf("what starts here has no '{}'", keyword));
  }

  // Whether there were any.
  bool skip_lines() {
    skip_blanks();
    const bool has_any = ahead("\n");
    for (; accept("\n"); skip_blanks()) at_ = std::max(at_, std::min(after_documents_, end_));
    return has_any;
  }

  bool at_end_of_list() const {
    constexpr auto kClosers = std::to_array({"then", "elif", "else", "fi", "do", "done", "esac", "}"});
    return at_end() || ahead(")") || ahead(";;") || ahead(";&") ||
           std::ranges::any_of(kClosers, [&](const char* keyword) { return at_keyword(keyword); });
  }

  static Node around(Kind kind, Node child) {
    Node node{.kind = kind, .span = child.span};
    node.children.push_back(std::move(child));
    return node;
  }

  Node commands() override {
    const Level level(*this);
    Node list{.span = {at_, at_}};
    bool starts_line = true;
    for (skip_lines(); !at_end_of_list(); starts_line = skip_lines()) {
      Node next = chain();
      const bool is_in_background = accept("&");
      list.children.push_back(is_in_background ? around(Kind::subshells, std::move(next)) : std::move(next));
      list.children.back().starts_line = starts_line;
      if (!is_in_background && !at_end_of_list() && !accept(";") && peek() != '\n') unexpected();
    }
    return list;
  }

  Node chain() {
    Node first = pipeline();
    if (!ahead("&&") && !ahead("||")) return first;
    Node list = around(Kind::sequence, std::move(first));
    while (ahead("&&") || ahead("||")) {
      const Node::Link link = peek() == '&' ? Node::Link::on_success : Node::Link::on_failure;
      at_ += 2;
      skip_lines();
      list.children.push_back(pipeline());
      list.children.back().link = link;
    }
    return list;
  }

  Node pipeline() {
    if (accept_keyword("time")) skip_blanks();
    const bool is_negated = accept_keyword("!");
    Node node = command();
    for (bool is_first = true; !ahead("||") && (accept("|&") || accept("|")); is_first = false) {
      if (is_first) node = around(Kind::subshells, std::move(node));
      skip_lines();
      node.children.push_back(command());
    }
    return is_negated ? around(Kind::negation, std::move(node)) : node;
  }

  Node command() {
    const Level level(*this);
    skip_blanks();
    Node node{.span = {at_, at_}};
    if (!read_compound(node)) read_simple(node);
    for (skip_blanks(); read_redirection(node); skip_blanks()) {
    }
    node.span.end = at_;
    return node;
  }

  bool read_compound(Node& node) {
    if (accept("((")) {
      if (std::optional<Word> sum = arithmetic()) {
        node.kind = Kind::arithmetic;
        node.words.push_back(*std::move(sum));
        return true;
      }
      at_ = node.span.begin;
    }
    if (accept("(") || accept_keyword("{")) {
      const bool is_group = source_[node.span.begin] == '{';
      node.kind = is_group ? Kind::sequence : Kind::subshells;
      node.children.push_back(commands());
      close(is_group ? "}" : ")", node);
    } else if (accept_keyword("if")) {
      read_branch(node);
    } else if (accept_keyword("while") || accept_keyword("until")) {
      node.kind = Kind::loop;
      node.children.push_back(source_[node.span.begin] == 'u' ? around(Kind::negation, commands())
                                                              : commands());
      read_body(node);
    } else if (accept_keyword("for") || accept_keyword("select")) {
      read_for(node);
    } else if (accept_keyword("case")) {
      read_choice(node);
    } else if (accept_keyword("[[")) {
      node.kind = Kind::test;
      for (skip_lines(); !at_end() && !at_keyword("]]"); skip_lines()) node.words.push_back(word(" \t\r\n"));
      close("]]", node);
    } else if (accept_keyword("function")) {
      skip_blanks();
      read_function(node, word());
    } else {
      return false;
    }
    return true;
  }

  void read_branch(Node& node) {
    node.kind = Kind::branch;
    do {
      node.children.push_back(commands());
      close("then", node);
      node.children.push_back(commands());
    } while (accept_keyword("elif"));
    if (accept_keyword("else")) node.children.push_back(commands());
    close("fi", node);
  }

  void read_body(Node& node) {
    skip_blanks();
    accept(";");
    skip_lines();
    const bool has_braces = accept_keyword("{");
    if (!has_braces) close("do", node);
    node.children.push_back(commands());
    close(has_braces ? "}" : "done", node);
  }

  // In for ((start; condition; step)), all three count as one unknown sum before each round.
  void read_for(Node& node) {
    skip_blanks();
    if (ahead("((")) {
      node.kind = Kind::loop;
      node.children.push_back(command());
      return read_body(node);
    }
    node.kind = Kind::each;
    node.name = text_of(word());
    skip_lines();
    const bool has_words = accept_keyword("in");
    for (skip_blanks(); has_words && !at_end() && !at_one_of(";\n"); skip_blanks())
      node.words.push_back(needed_word());
    node.has_list = has_words && source_[node.span.begin] == 'f';
    read_body(node);
  }

  void read_choice(Node& node) {
    node.kind = Kind::choice;
    skip_blanks();
    node.words.push_back(needed_word());
    skip_lines();
    close("in", node);
    for (skip_lines(); !at_end() && !at_keyword("esac"); skip_lines()) {
      Node arm{.kind = Kind::arm, .span = {at_, at_}};
      accept("(");
      do {
        skip_blanks();
        arm.words.push_back(needed_word());
        skip_blanks();
      } while (accept("|"));
      close(")", arm);
      arm.children.push_back(commands());
      arm.falls_through = accept(";;&") || accept(";&");
      if (!arm.falls_through && !accept(";;") && !at_end() && !at_keyword("esac")) unexpected();
      node.children.push_back(std::move(arm));
    }
    close("esac", node);
  }

  void read_function(Node& node, const Word& name) {
    node.kind = Kind::function;
    node.name = text_of(name);
    skip_blanks();
    if (accept("(")) {
      skip_blanks();
      close(")", node);
    }
    skip_lines();
    node.children.push_back(command());
  }

  void read_simple(Node& node) {
    node.kind = Kind::simple;
    for (; !at_end() && (!at_one_of("\n;&|)") || ahead("&>")); skip_blanks()) {
      if (read_redirection(node)) continue;
      if (peek() == '(' && node.words.size() == 1 && !node.words[0].is_assignment)
        return read_function(node, std::exchange(node.words, {})[0]);
      Word& next = node.words.emplace_back(needed_word());
      if (next.is_assignment && source_[at_ - 1] == '=' && accept("(")) read_array(next, node);
    }
    if (node.words.empty() && node.redirections.empty()) unexpected();
  }

  void read_array(Word& assignment, const Node& node) {
    assignment.is_array = true;
    for (skip_lines(); !at_end() && peek() != ')'; skip_lines()) assignment.items.push_back(needed_word());
    close(")", node);
  }

  Word needed_word() {
    const size_t begin = at_;
    Word next = word();
    if (at_ == begin) unexpected();
    return next;
  }

  bool read_redirection(Node& node) {
    const size_t begin = at_;
    while (is_digit(peek())) ++at_;
    const bool is_word = ahead("<(") || ahead(">(") || at_placeholder();
    for (const std::string_view sign :
         {"<<<", "<<-", "<<", "&>>", "&>", ">>", ">&", "<&", "<>", ">|", ">", "<"}) {
      if (is_word || (sign[0] == '&' && at_ > begin) || !accept(sign)) continue;
      skip_blanks();
      Word target = needed_word();
      node.redirections.push_back(sign == "<<" || sign == "<<-" ? document_ended_by(target)
                                                                : std::move(target));
      return true;
    }
    at_ = begin;
    return false;
  }

  // It starts on the next line, or after the other here-documents of this one.
  Word document_ended_by(const Word& marker) {
    std::string last_line = text_of(marker);
    const bool is_quoted =
        std::erase_if(last_line, [](char c) { return c == '\'' || c == '"' || c == '\\'; }) > 0;
    const auto after_line = [&](size_t from) { return std::min(source_.find('\n', from), end_ - 1) + 1; };
    const size_t resume = at_;
    size_t begin = after_line(at_);
    while (begin < end_ &&
           (source_.substr(0, begin).ends_with("\\\n") || source_.substr(0, begin).ends_with("\\\r\n")))
      begin = after_line(begin);
    Span body{std::min(std::max(begin, after_documents_), end_)};
    for (body.end = body.begin; body.end < end_; body.end = after_line(body.end)) {
      if (trim(source_.substr(body.end, after_line(body.end) - body.end)) == last_line) break;
    }
    Word document{.span = body, .parts = {{.span = body, .is_quoted = true}}};
    try {
      if (!is_quoted) document = here_document(body);
    } catch (const InputError&) {  // The shell reads a document only when it comes to use it.
      end_ = source_.size();
    }
    after_documents_ = after_line(body.end);
    at_ = resume;
    return document;
  }

  std::string text_of(const Word& word) const {
    return std::string(source_.substr(word.span.begin, word.span.end - word.span.begin));
  }

  size_t after_documents_ = 0;
};

}  // namespace

Node parse_script(const Document& document) { return Parser(document).script(); }

}  // namespace plan::shell
