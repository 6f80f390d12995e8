#include "config/syntax/shell/builtins.hpp"

#include <filesystem>

#include "config/syntax/shell/refusals.hpp"
#include "config/syntax/shell/sums.hpp"

namespace plan::shell {
namespace {

std::string leading_name(const std::string& text) {
  return {text.begin(), std::ranges::find_if_not(text, is_name_character)};
}

bool is_option(const Field& field) { return field.text().starts_with('-') || field.text().starts_with('+'); }

void declare(const std::string& command, const Fields& operands, size_t offset, World& world) {
  std::string options;
  for (const Field& operand : operands) {
    if (is_option(operand)) {
      options += operand.text();
      continue;
    }
    if (options.find_first_of("fFp") != std::string::npos) return;  // It is about functions, or only prints.
    const std::string name =
        operand.value.empty() || !operand.value[0].is_known() ? "" : leading_name(operand.text());
    const bool has_value = has_text(operand.text(), "=");
    // With -n the name stands for another variable from now on.
    if (has_text(options, "n") && command != "export") world.lasting_code_at = offset;
    if (name.empty() || (!has_value && !is_known(operand.value))) return world.forget_all(offset);
    const bool is_local = command != "export" && command != "readonly" && !world.hidden.empty();
    if (command == "local" && !is_local) return;
    if (is_local && has_text(options, "g")) {
      world.lasting_code_at = offset;
    } else if (is_local) {
      make_local(name, world);
    }
    if (options.find_first_of("iluAc") != std::string::npos) world.variables[name].bound_at = offset;
    if (has_value) assign(operand, world);
    if (!world.variables.contains(name)) {
      if (command == "export") world.variables[name] = {{unknown_value("$" + name, offset)}, kNowhere};
      if (command != "export") world.forget(name, offset);
    }
    Variable& variable = world.variables[name];
    if (command == "readonly" || has_text(options, "r")) {
      variable.bound_at = offset;
      variable.is_read_only = true;
    }
    if (command == "export" || has_text(options, "x"))
      variable.is_exported = options.find_first_of("n+") == std::string::npos;
  }
}

// As `read NAME`: any operand may be the name of a variable that is set.
void forget_named(const Fields& operands, size_t offset, World& world) {
  for (const char* usual : {"REPLY", "MAPFILE", "OPTARG", "OPTIND"}) world.forget(usual, offset);
  for (const Field& operand : operands) {
    const std::string text = operand.text();
    if (operand.value.size() == 1 && !is_known(operand.value)) world.forget_all(offset);
    const std::string name =
        leading_name(text.substr(is_option(operand) ? std::min<size_t>(2, text.size()) : 0));
    if (!name.empty() && !is_digit(name[0])) world.forget(name, offset);
  }
}

void unset(const Fields& operands, size_t offset, World& world) {
  const bool is_for_functions = !operands.empty() && operands[0].text() == "-f";
  for (const Field& operand : operands) {
    const std::string name = operand.text();
    if (!is_known(operand.value)) return world.forget_all(offset);
    if (is_for_functions || !world.variables.contains(name)) world.functions.erase(name);
    if (is_for_functions || is_option(operand)) continue;
    // Within a function it may lay bare a variable of the caller's.
    if (name != leading_name(name) || !world.hidden.empty()) {
      world.forget(leading_name(name), offset);
    } else {
      world.assign(name, {}, offset);
      world.variables[name].is_exported = false;
    }
  }
}

void set(const Fields& operands, size_t offset, World& world) {
  for (auto operand = operands.begin(); operand != operands.end(); ++operand) {
    const std::string text = operand->text();
    if (text == "--" || !is_option(*operand)) {
      world.arguments.emplace();
      world.arguments_lost_at = kNowhere;
      for (operand += text == "--" ? 1 : 0; operand != operands.end(); ++operand) {
        world.arguments->push_back(operand->value);
        if (!is_known(operand->value)) world.arguments_lost_at = offset;
      }
      return;
    }
    const std::string long_name =
        text.ends_with('o') && operand + 1 != operands.end() ? (++operand)->text() : "";
    if (has_text(text, "a") || long_name == "allexport") world.exports_all = text[0] == '-';
    if (has_text(text, "k") || long_name == "keyword") world.lasting_code_at = offset;
  }
}

void shift(const Fields& operands, size_t offset, World& world) {
  const std::optional<int64_t> count = operands.empty() ? 1 : decimal(operands[0].text());
  if (operands.size() > 1) world.may_refuse(offset);
  if (!world.arguments) return;
  if (!count || *count < 0) {
    world.arguments_lost_at = offset;
  } else if (*count <= std::ssize(*world.arguments)) {
    world.arguments->erase(world.arguments->begin(), world.arguments->begin() + *count);
  }
}

void change_folder(const Fields& operands, World& world) {
  const bool is_plain = operands.size() == 1 && is_known(operands[0].value) && !is_option(operands[0]);
  world.folder =
      is_plain ? (std::filesystem::path(world.folder) / operands[0].text()).lexically_normal() : "";
  world.succeeded = true;
}

// They change how the commands after them are read or run.
bool has_lasting_effect(const std::string& command, const Fields& operands) {
  const auto has_any = [&](const Strings& words) {
    return std::ranges::any_of(operands,
                               [&](const Field& operand) { return has_item(words, operand.text()); });
  };
  return command == "enable" ||
         (command == "trap" && has_any({"DEBUG", "RETURN", "ERR", "CHLD", "SIGCHLD"}) &&
          (has_text(operands[0].text(), "=") || has_any({"DEBUG"}))) ||
         (command == "shopt" &&
          has_any({"expand_aliases", "failglob", "lastpipe", "nocasematch", "localvar_inherit"}));
}

}  // namespace

bool declares(const std::string& command) {
  return has_item(Strings{"export", "declare", "typeset", "local", "readonly"}, command);
}

void assign(const Field& assignment, World& world) {
  const std::string text = assignment.text();
  const std::string name = leading_name(text);
  const size_t offset = assignment.word.begin;
  const bool appends = text.compare(name.size(), 2, "+=") == 0;
  const auto has_index = [](const Value& item) { return fits_pattern("\\[*\\]=*", text_of(item)); };
  if ((!appends && text[name.size()] != '=') ||
      (assignment.items && std::ranges::any_of(*assignment.items, has_index))) {
    const Value index = slice(assignment.value, name.size() + 1, text.find(']'));
    if (assignment.items || may_refuse_index(index, world)) world.may_refuse(offset);
    return world.forget(name, offset);
  }
  if (appends && !world.variables.contains(name) &&
      (world.unseen_code_at != kNowhere || !environment(name.c_str()).empty()))
    world.forget(name, offset);
  std::vector<Value> items = world.variables[name].items;
  if (assignment.items) {
    if (!appends) items.clear();
    items.insert(items.end(), assignment.items->begin(), assignment.items->end());
  } else {
    const Value value = slice(assignment.value, name.size() + (appends ? 2 : 1));
    items.resize(std::max<size_t>(items.size(), 1));
    if (!appends) items[0].clear();
    items[0].insert(items[0].end(), value.begin(), value.end());
  }
  world.assign(name, std::move(items), offset);
}

void make_local(const std::string& name, World& world) {
  const auto outer = world.variables.find(name);
  const std::optional<Variable> old =
      outer == world.variables.end() ? std::nullopt : std::optional(outer->second);
  if (!world.hidden.back().try_emplace(name, old).second) return;
  world.variables[name] = {.is_exported = old && old->is_exported,
                           .bound_at = old ? old->bound_at : kNowhere};
  if (old && old->bound_at != kNowhere) world.forget(name, old->bound_at);
}

void end_locals(World& world) {
  for (const auto& [name, outer] : world.hidden.back()) {
    world.variables.erase(name);
    if (outer) world.variables[name] = *outer;
  }
  world.hidden.pop_back();
}

std::optional<bool> outcome_of_test(const Fields& operands) {
  Strings words;
  for (const Field& operand : operands) {
    if (!is_known(operand.value)) return std::nullopt;
    words.push_back(operand.text());
  }
  if (words.size() == 2 && (words[0] == "-z" || words[0] == "-n"))
    return words[1].empty() == (words[0] == "-z");
  if (words.size() != 3 || words[2].find_first_of("*?[(\\") != std::string::npos) return std::nullopt;
  const std::string& sign = words[1];
  if (sign == "=" || sign == "==" || sign == "!=") return (words[0] == words[2]) != (sign == "!=");
  const std::optional<int64_t> left = decimal(words[0]);
  const std::optional<int64_t> right = decimal(words[2]);
  if (!left || !right) return std::nullopt;
  const std::map<std::string, bool> outcomes = {{"-eq", left == right}, {"-ne", left != right},
                                                {"-lt", left < right},  {"-le", left <= right},
                                                {"-gt", left > right},  {"-ge", left >= right}};
  return outcomes.contains(sign) ? std::optional(outcomes.at(sign)) : std::nullopt;
}

bool run_builtin(const Fields& fields, Expander& expander, World& world) {
  const std::string command = fields[0].text();
  const size_t offset = fields[0].word.begin;
  const Fields operands(fields.begin() + 1, fields.end());
  if (has_lasting_effect(command, operands)) {
    world.lasting_code_at = offset;
  } else if (declares(command)) {
    declare(command, operands, offset, world);
  } else if (has_item(Strings{"read", "mapfile", "readarray", "getopts"}, command)) {
    forget_named(operands, offset, world);
  } else if ((command == "printf" || command == "wait") && !operands.empty() && is_option(operands[0])) {
    forget_named({operands.begin(),
                  operands.begin() + std::min<ptrdiff_t>(command == "wait" ? 3 : 2, std::ssize(operands))},
                 offset, world);
  } else if (command == "let") {
    for (const Field& operand : operands) expander.sum(operand.value, operand.word, world);
  } else if (command == "unset") {
    unset(operands, offset, world);
  } else if (command == "set") {
    set(operands, offset, world);
  } else if (command == "shift") {
    shift(operands, offset, world);
  } else if (command == "cd" || command == "pushd" || command == "popd") {
    change_folder(operands, world);
  } else if (command == "true" || command == ":" || command == "false") {
    world.succeeded = command != "false";
  } else if (command == "test") {
    world.succeeded = outcome_of_test(operands);
  } else if (command == "[") {
    if (!operands.empty() && operands.back().text() == "]")
      world.succeeded = outcome_of_test({operands.begin(), operands.end() - 1});
  } else {
    return false;
  }
  return true;
}

}  // namespace plan::shell
