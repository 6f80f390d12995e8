#include "config/syntax/python/bindings.hpp"

namespace plan::python {
namespace {

bool is_one_bracket(Tokens tokens) {
  return tokens.size() > 1 && tokens[0].opens() && tokens.back().closes() &&
         std::ranges::count(tokens, tokens[0].depth, &Token::depth) == 2;
}

// The items of `a, b` or `(a, b)`; nothing for anything else.
std::vector<Tokens> items_of(Tokens tokens) {
  const bool has_brackets = is_one_bracket(tokens) && !tokens[0].is("{");
  std::vector<Tokens> items = split_at(has_brackets ? tokens.subspan(1, tokens.size() - 2) : tokens, ",");
  if (items.size() == 1 && !has_brackets) return {};
  std::erase_if(items, [](Tokens item) { return item.empty(); });
  return items;
}

void add_targets(Tokens tokens, Tokens value, bool is_assigned, std::vector<Target>& targets) {
  if (!tokens.empty() && tokens[0].is("*")) return add_targets(tokens.subspan(1), {}, is_assigned, targets);
  const std::vector<Tokens> items = items_of(tokens);
  if (items.empty() && !tokens.empty())
    targets.push_back(
        {.path = whole_path(tokens), .tokens = tokens, .value = value, .is_assigned = is_assigned});
  // With a name on the right, the order in which they are set would matter.
  const std::vector<Tokens> values = items_of(value);
  const bool are_paired =
      values.size() == items.size() && std::ranges::count(tokens, "*", &Token::text) == 0 &&
      std::ranges::none_of(
          value, [](const Token& token) { return token.kind == Token::Kind::name || token.is("*"); });
  for (size_t i = 0; i < items.size(); ++i)
    add_targets(items[i], are_paired ? values[i] : Tokens(), is_assigned, targets);
}

void add_name(Tokens tokens, size_t at, std::vector<Target>& targets) {
  if (at < tokens.size() && tokens[at].kind == Token::Kind::name)
    add_targets(tokens.subspan(at, 1), {}, false, targets);
}

void add_of_header(Tokens tokens, std::vector<Target>& targets) {
  if (tokens[0].is("for")) return add_targets(split_at(tokens.subspan(1), "in")[0], {}, false, targets);
  if (tokens[0].is("def") || tokens[0].is("class")) return add_name(tokens, 1, targets);
  for (size_t i = 1; i < tokens.size(); ++i) {
    if (tokens[0].is("case") && !tokens[i - 1].is(".")) add_name(tokens, i, targets);
    if (!tokens[i - 1].is("as")) continue;
    const auto ends_it = [&](const Token& token) {
      return token.depth < tokens[i].depth || (token.depth == tokens[i].depth && token.is(","));
    };
    add_targets(
        {tokens.begin() + static_cast<ptrdiff_t>(i), std::ranges::find_if(tokens.subspan(i), ends_it)}, {},
        false, targets);
  }
}

void add_of_import(Tokens tokens, std::vector<Target>& targets) {
  bool is_in_list = false;
  for (size_t i = 1; i < tokens.size(); ++i) {
    is_in_list = is_in_list || tokens[i - 1].is("import");
    const bool is_renamed = i + 1 < tokens.size() && tokens[i + 1].is("as");
    if (is_in_list && !is_renamed && !tokens[i].is("as") && !tokens[i - 1].is("."))
      add_name(tokens, i, targets);
  }
}

void add_of_assignment(Tokens tokens, std::vector<Target>& targets) {
  const auto is_augmenting = [](const Token& token) {
    return token.depth == 0 && token.kind == Token::Kind::sign && token.text.size() > 1 &&
           token.text.ends_with('=') && !has_item(Strings{"==", "!=", "<=", ">=", ":="}, token.text);
  };
  if (const auto sign = std::ranges::find_if(tokens, is_augmenting);
      sign != tokens.end() && sign != tokens.begin()) {
    const Tokens target(tokens.begin(), sign);
    targets.push_back(
        {.path = whole_path(target), .tokens = target, .is_augmented = true, .is_assigned = true});
    return;
  }
  const std::vector<Tokens> sides = split_at(tokens, "=");
  for (size_t i = 0; i + 1 < sides.size(); ++i)
    add_targets(split_at(sides[i], ":")[0], sides.back(), true, targets);
}

}  // namespace

std::vector<Target> targets_of(const Statement& statement) {
  const Tokens tokens = statement.tokens;
  std::vector<Target> targets;
  for (const Tokens each : {tokens, Tokens(statement.formatted)}) {
    for (size_t i = 1; i < each.size(); ++i) {
      if (each[i].is(":=")) add_name(each, i - 1, targets);
    }
  }
  if (statement.is_header) {
    add_of_header(tokens, targets);
  } else if (tokens[0].is("import") || tokens[0].is("from")) {
    add_of_import(tokens, targets);
  } else if (tokens[0].is("del")) {
    add_targets(tokens.subspan(1), {}, false, targets);
  } else {
    add_of_assignment(tokens, targets);
  }
  return targets;
}

Strings parameters_of(const Statement& header) {
  const std::vector<Token>& tokens = header.tokens;
  Strings names;
  for (size_t i = 1; tokens[0].is("def") && i < tokens.size(); ++i) {
    if (tokens[i].depth == 1 && tokens[i].kind == Token::Kind::name &&
        has_item(Strings{"(", ",", "*", "**"}, tokens[i - 1].text))
      names.emplace_back(tokens[i].text);
  }
  return names;
}

}  // namespace plan::python
