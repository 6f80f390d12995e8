#include "config/syntax/shell/starts.hpp"

#include "config/syntax/shell/expander.hpp"
#include "config/syntax/spellings.hpp"

namespace plan::shell {

bool names_script(const Fields& fields) {
  return std::ranges::any_of(fields, [](const Field& field) {
    return fits_any({"*.py*", "*.lua*"}, field.text());
  });
}

std::optional<Fields> plain_command(const Fields& text) {
  Fields fields;
  for (const Field& field : text) {
    for (const Piece& piece : field.value) {
      if (piece.is_known() && piece.text.find_first_of("\"'`$\\;&|<>(){}#!\n") != std::string::npos)
        return std::nullopt;
    }
    for (Field& word : split_at_spaces(field)) fields.push_back(std::move(word));
  }
  return names_script(fields) ? std::optional(fields) : std::nullopt;
}

void record_start(const std::string& source, const Node& node, Fields fields, const World& world,
                  bool is_for_output, Trace& trace) {
  const auto is_shell = [](const Field& field) { return fits_any(spellings().shell.shells, field.text()); };
  const auto shell = std::ranges::find_if(fields, is_shell);
  if (fields.end() - shell > 2 && fits_pattern("-*c", shell[1].text())) {
    const std::optional<Fields> inner = plain_command({shell[2]});
    if (!inner && names_script({shell[2]})) trace.unread_commands.push_back(node.span);
    if (!inner) trace.code_runners.insert(node.span);
    fields.erase(shell, fields.end());
    if (inner) fields.insert(fields.end(), inner->begin(), inner->end());
  } else if (shell != fields.end() && !names_script(fields) &&
             std::ranges::any_of(node.redirections, [&](const Word& word) {
               return has_text(source.substr(word.span.begin, word.span.end - word.span.begin), ".py");
             })) {
    trace.unread_commands.push_back(node.span);
  }
  if (fields.empty() || has_item(spellings().shell.utilities, fields[0].text())) return;
  Start started{
      .node = &node, .fields = std::move(fields), .folder = world.folder, .is_for_output = is_for_output};
  for (const auto& [name, variable] : world.variables) {
    if (!variable.is_exported || variable.items.size() != 1 || variable.set_at == kNowhere) continue;
    Variable& given = started.environment[name] = variable;
    if (world.lasting_code_at != kNowhere) given.items = {unknown_value("$" + name, world.lasting_code_at)};
  }
  trace.starts.push_back(std::move(started));
}

}  // namespace plan::shell
