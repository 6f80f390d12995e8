#include "config/syntax/python/uses.hpp"

namespace plan::python {
namespace {

enum class Callee {
  detaching,  // It changes nothing, and its result shares nothing with what it is given.
  sharing,    // It changes nothing.
  unknown,
};

// Of a function by its whole name, and of a method by its own.
Callee callee_named(const std::string& name, bool is_method) {
  static const Strings detaching = {"print", "pprint", "len",   "str",      "repr",       "int",     "float",
                                    "bool",  "round",  "abs",   "range",    "isinstance", "hasattr", "type",
                                    "id",    "open",   "super", "deepcopy", "any",        "all"};
  static const Strings sharing = {"dict",  "edict", "EasyDict", "OrderedDict", "list",
                                  "tuple", "set",   "sorted",   "reversed",    "enumerate",
                                  "zip",   "min",   "max",      "sum",         "getattr"};
  static const Strings detaching_methods = {
      "deepcopy", "clone",   "format", "join",  "dump", "dumps",  "safe_dump", "pprint", "pformat", "info",
      "debug",    "warning", "index",  "count", "keys", "freeze", "defrost",   "array",  "lower",   "upper"};
  static const Strings sharing_methods = {"get", "items", "values", "copy"};
  if (has_item(is_method ? detaching_methods : detaching, name)) return Callee::detaching;
  return has_item(is_method ? sharing_methods : sharing, name) ? Callee::sharing : Callee::unknown;
}

// Of a dict or a list.
bool is_changing_method(const std::string& name) {
  return has_item(Strings{"update", "pop", "popitem", "setdefault", "clear", "append", "extend", "insert",
                          "remove", "sort", "reverse"},
                  name) ||
         name.starts_with("__set") || name.starts_with("__del");
}

bool is_keyword(const Token& token) {
  static const Strings keywords = {"and",    "as",     "assert", "await",  "case",  "class", "def",
                                   "del",    "elif",   "else",   "except", "for",   "from",  "if",
                                   "import", "in",     "is",     "lambda", "match", "not",   "or",
                                   "raise",  "return", "while",  "with",   "yield"};
  return has_item(keywords, token.text);
}

bool ends_operand(const Token& token) {
  return token.closes() || (token.kind != Token::Kind::sign && !is_keyword(token));
}

// Where the expression starts whose attribute, item or call ends at `last`.
size_t start_of_operand(Tokens tokens, size_t last) {
  for (size_t at = last;; --at) {
    if (tokens[at].closes()) {
      const int depth = tokens[at].depth;
      while (at > 0 && tokens[--at].depth > depth) {
      }
    }
    if (at > 1 && tokens[at - 1].is(".")) {
      --at;
    } else if (at == 0 || !tokens[at].opens() || !ends_operand(tokens[at - 1])) {
      return at;
    }
  }
}

// What the calls around each token do with it. The most that any may do counts, but nothing gets out of one
// that detaches.
std::vector<Callee> callees_around(Tokens tokens, size_t first_call) {
  std::vector<Callee> around(tokens.size(), Callee::sharing);
  for (size_t open = first_call; open < tokens.size(); ++open) {
    if (!tokens[open].is("(") || !ends_operand(tokens[open - 1])) continue;
    // As `classes[name]()`, which is handed nothing, and is no method of what holds it.
    if (tokens[open - 1].is("]") && open + 1 < tokens.size() && tokens[open + 1].is(")")) continue;
    const bool is_method = open > 1 && tokens[open - 2].is(".");
    const Callee callee = callee_named(std::string(tokens[open - 1].text), is_method);
    const bool is_plain_function = !is_method && tokens[open - 1].kind == Token::Kind::name;
    size_t close = open + 1;
    while (close < tokens.size() && tokens[close].depth > tokens[open].depth) ++close;
    for (size_t i = is_plain_function ? open : start_of_operand(tokens, open - 1);
         i < close && callee != Callee::sharing; ++i) {
      if (i > open || around[i] != Callee::unknown || callee == Callee::unknown) around[i] = callee;
    }
  }
  return around;
}

// They reach variables by a name that is worked out when the file runs.
bool is_reflection(Tokens tokens, size_t at) {
  const std::string path = path_at(tokens, at).text;
  const bool has_no_arguments = at + 2 < tokens.size() && tokens[at + 2].is(")");
  return has_item(Strings{"exec", "eval", "globals", "locals", "__import__", "__main__", "__builtins__"},
                  path) ||
         (path == "vars" && has_no_arguments) ||
         fits_any({"sys.modules*", "sys._getframe*", "inspect.*frame*", "inspect.stack*", "builtins.*",
                   "*.__globals__*"},
                  path);
}

}  // namespace

std::optional<Strings> updated_keys(const Statement& statement) {
  const Tokens tokens = statement.tokens;
  const Path callee = path_at(tokens, 0);
  if (!callee.text.ends_with(".update") || callee.end + 2 > tokens.size() || !tokens[callee.end].is("(") ||
      std::ranges::count(tokens.subspan(callee.end), 0, &Token::depth) != 2)
    return std::nullopt;
  Tokens inside = tokens.subspan(callee.end + 1, tokens.size() - callee.end - 2);
  const size_t opening = !inside.empty() && inside[0].is("dict") ? 1 : 0;
  if (inside.size() > opening + 1 && inside[opening].is(opening == 1 ? "(" : "{") &&
      std::ranges::count(inside, 1, &Token::depth) == static_cast<ptrdiff_t>(opening) + 2)
    inside = inside.subspan(opening + 1, inside.size() - opening - 2);
  Strings keys;
  for (const Tokens item : split_at(inside, ",")) {
    if (item.empty()) continue;
    const bool is_text = item.size() > 2 && item[1].is(":") && has_text("'\"", item[0].text.substr(0, 1));
    if ((!is_text && (item.size() < 3 || !item[1].is("="))) ||
        std::ranges::count(item, "for", &Token::text) > 0)
      return std::nullopt;
    keys.emplace_back(is_text ? item[0].text.substr(1, item[0].text.size() - 2) : item[0].text);
  }
  return keys;
}

Uses::Uses(const Module& module) : module_(module) {
  for (const Statement& statement : module.statements) {
    const std::string& prefix = module.scopes[statement.scope].prefix;
    for (const Target& target : targets_of(statement)) {
      if (!has_text(target.path, ".")) bound_.insert(prefix + target.path);
      if (statement.tokens[0].is("def")) functions_.insert(prefix + target.path);
    }
    for (const std::string& name : parameters_of(statement))
      bound_.insert(module.scopes[statement.inner_scope].prefix + name);
  }
  bool is_decorated = false;
  for (const Statement& statement : module.statements) {
    const Tokens tokens = statement.tokens;
    // A decorator is handed the class, once that has been made.
    if (is_decorated && tokens[0].is("class") && tokens.size() > 1) {
      changes_.push_back(
          effect_of(statement, key_of(std::string(tokens[1].text), statement), tokens[0].begin));
      changes_.back().reaches_up_to = std::string::npos;
    }
    is_decorated = tokens[0].is("@") && (is_decorated || last_name(path_at(tokens, 1).text) != "dataclass");
    note_statement(statement);
  }
}

std::string Uses::key_of(const std::string& path, const Statement& statement) const {
  const std::string name = path.substr(0, path.find('.'));
  for (size_t at = statement.scope; at != 0; at = module_.scopes[at].outer) {
    const Scope& scope = module_.scopes[at];
    if (scope.is_class && (name == "self" || name == "cls"))
      return outer_of(scope.prefix) + path.substr(name.size());
    const bool is_visible = !scope.is_class || at == statement.scope;
    if (is_visible && name != "self" && name != "cls" && bound_.contains(scope.prefix + name))
      return scope.prefix + path;
  }
  return path;
}

UnseenEffect Uses::effect_of(const Statement& statement, const std::string& key, size_t offset) const {
  const bool may_come_later = statement.is_in_loop || module_.scopes[statement.scope].is_in_function;
  return {.name = key,
          .path = key,
          .offset = offset,
          .reaches_up_to = may_come_later ? std::string::npos : statement.tokens.back().end()};
}

void Uses::note_store(const Statement& statement, const std::string& path, size_t offset) {
  UnseenEffect store = effect_of(statement, key_of(path, statement), offset);
  store.replaces = true;
  store.is_merged = statement.scope == 0 && !statement.is_conditional;
  const std::string& prefix = module_.scopes[statement.scope].prefix;
  const bool is_own = store.path == prefix + path || path.starts_with("self.");
  (is_own ? stores_ : changes_).push_back(std::move(store));
}

void Uses::note_statement(const Statement& statement) {
  const Tokens tokens = statement.tokens;
  const size_t offset = tokens[0].begin;
  const std::vector<Target> targets = targets_of(statement);
  if (tokens[0].is("from") && tokens.back().is("*"))
    changes_.push_back({.name = "import",
                        .replaces = true,
                        .offset = offset,
                        .reaches_up_to = effect_of(statement, "", offset).reaches_up_to});
  if (tokens[0].is("import") && std::ranges::count(tokens, "__main__", &Token::text) > 0)
    changes_.push_back(
        {.name = "__main__", .replaces = true, .offset = offset, .reaches_up_to = std::string::npos});
  if (tokens[0].is("import") || tokens[0].is("from")) return;
  if (tokens[0].is("global") || tokens[0].is("nonlocal")) {
    for (const Token& name : tokens.subspan(1)) {
      const bool is_global = tokens[0].is("global");
      if (name.kind != Token::Kind::name ||
          !bound_.contains(module_.scopes[statement.scope].prefix + std::string(name.text)))
        continue;
      changes_.push_back({.name = std::string(name.text),
                          .path = is_global ? std::string(name.text) : "",
                          .part = is_global ? "" : std::string(name.text),
                          .replaces = true,
                          .offset = offset,
                          .reaches_up_to = std::string::npos});
    }
    return;
  }
  Strings holders;
  for (const Target& target : targets) {
    const std::string path = target.path.empty() ? path_at(target.tokens, 0).text : target.path;
    for (const std::string& other : target.value.empty() ? Strings() : holders) {
      if (targets[0].value.data() != target.value.data()) break;  // Only `a = b = ...` gives two the same.
      sharings_.emplace(other, Sharing{other, key_of(path, statement), target.tokens[0].begin});
      sharings_.emplace(key_of(path, statement),
                        Sharing{key_of(path, statement), other, target.tokens[0].begin});
    }
    holders.push_back(key_of(path, statement));
    if (has_text(target.path, ".")) note_store(statement, target.path, offset);
    if (target.is_augmented || has_text(target.path, ".__dict__"))
      changes_.push_back(
          effect_of(statement, key_of(path.substr(0, path.find(".__dict__")), statement), offset));
  }
  for (size_t at = 1; at < tokens.size(); ++at) {
    // The variables of a comprehension.
    for (size_t i = at + 1; tokens[at].is("for") && i < tokens.size() && !tokens[i].is("in"); ++i) {
      if (tokens[i].kind == Token::Kind::name)
        holders.push_back(key_of(std::string(tokens[i].text), statement));
    }
  }
  if (std::ranges::any_of(tokens, [](const Token& token) { return token.is("return") || token.is("yield"); }))
    holders.push_back(outer_of(module_.scopes[statement.scope].prefix) + "()");
  if (const std::optional<Strings> keys = updated_keys(statement)) {
    const Path callee = path_at(tokens, 0);
    for (const std::string& key : *keys)
      note_store(statement, strf("{}.{}", outer_of(callee.text), key), offset);
    if (has_text(callee.text, ".__dict__"))
      changes_.push_back(effect_of(
          statement, key_of(callee.text.substr(0, callee.text.find(".__dict__")), statement), offset));
    note_mentions(statement, tokens.subspan(callee.end), {}, {key_of(outer_of(callee.text), statement)});
  } else {
    note_mentions(statement, tokens, targets, holders);
  }
  note_mentions(statement, statement.formatted, {}, {});
}

void Uses::note_mentions(const Statement& statement, Tokens tokens, const std::vector<Target>& targets,
                         const Strings& holders) {
  const bool defines = !tokens.empty() && (tokens[0].is("def") || tokens[0].is("class"));
  const bool only_prints = statement.tokens[0].is("print");
  const std::vector<Callee> around = callees_around(tokens, defines ? 3 : 1);
  const auto is_name = [&](size_t at) { return at < tokens.size() && tokens[at].kind == Token::Kind::name; };
  const auto is = [&](size_t at, std::string_view text) { return at < tokens.size() && tokens[at].is(text); };
  for (size_t at = 0; at < tokens.size(); ++at) {
    const size_t offset = tokens[at].begin;
    const auto target = std::ranges::find_if(targets, [&](const Target& each) {
      return offset >= each.tokens[0].begin && offset < each.tokens.back().end();
    });
    if (!is_name(at) || is_keyword(tokens[at]) || is(at - 1, ".") ||
        (tokens[at].depth > 0 && is(at + 1, "=")))
      continue;
    if (is_reflection(tokens, at)) {
      changes_.push_back({.name = path_at(tokens, at).text,
                          .replaces = true,
                          .offset = offset,
                          .reaches_up_to = effect_of(statement, "", offset).reaches_up_to});
    }
    if (target != targets.end() && !target->path.empty()) continue;
    const Path path = path_at(tokens, at);
    const bool is_called = is(path.end, "(");
    const bool hands_out_method =
        !is_called && is(path.end - 2, ".") && is_changing_method(last_name(path.text));
    // A function of one of the file's classes is read like any other of its functions.
    const bool is_method = (is_called || hands_out_method) && has_text(path.text, ".") &&
                           !functions_.contains(key_of(path.text, statement));
    if (is_method && outer_of(path.text) == "self") continue;
    const std::string text = is_method ? outer_of(path.text) : path.text;
    std::string key = key_of(text.substr(0, text.find(".__")), statement);
    if (!only_prints) reads_[key].insert(offset);
    if (!only_prints && module_.scopes[statement.scope].is_in_function)
      first_read_in_function_.try_emplace(key, offset);
    if (functions_.contains(key)) key += "()";
    // A class may take its fields in order, or from a dict.
    const bool fills_fields =
        is_called && !is_method && !is(path.end + 1, ")") && !is(path.end + 2, "=") && !key.ends_with("()");
    // These give it a name that is not followed.
    const bool is_renamed =
        is(0, "@") || (is(0, "def") && is(at - 1, "=")) || (statement.is_header && is(0, "match"));
    if (around[at] == Callee::unknown || target != targets.end() || fills_fields || is_renamed ||
        hands_out_method)
      changes_.push_back(effect_of(statement, key, offset));
    const bool is_foreign_call =
        is_called && !key.ends_with("()") && callee_named(last_name(path.text), is_method) == Callee::unknown;
    for (const std::string& holder : around[at] == Callee::detaching || is(0, "def") ? Strings() : holders)
      sharings_.emplace(holder, Sharing{holder, key, offset, is_foreign_call || is(0, "class")});
    if (path.text.ends_with(".parse_args") && is(path.end + 1, "[") && !is(path.end + 2, "]"))
      changes_.push_back({.name = "parse_args",
                          .path = "args",
                          .part = "",
                          .replaces = true,
                          .offset = offset,
                          .reaches_up_to = std::string::npos});
  }
}

bool Uses::is_read(const std::string& key, size_t from, size_t to) const {
  for (std::string path = key; !path.empty(); path = outer_of(path)) {
    const auto in_function = first_read_in_function_.find(path);
    if (in_function != first_read_in_function_.end() && in_function->second < to) return true;
    const auto reads = reads_.find(path);
    if (reads != reads_.end() &&
        reads->second.upper_bound(from) != reads->second.lower_bound(std::max(from + 1, to)))
      return true;
  }
  return false;
}

}  // namespace plan::python
