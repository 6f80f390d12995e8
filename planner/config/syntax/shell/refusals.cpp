#include "config/syntax/shell/refusals.hpp"

#include "config/syntax/shell/sums.hpp"

namespace plan::shell {
namespace {

std::string with_ones_for_unknowns(const Value& value) {
  std::string text;
  for (const Piece& piece : value) text += piece.is_known() ? piece.text : "1";
  return text;
}

bool can_work_out(const std::string& expression, const World& world) {
  const auto number_of = [&](const std::string& name) -> std::optional<int64_t> {
    const auto found = world.variables.find(name);
    if (found == world.variables.end()) return 1;
    return found->second.items.empty() ? 0 : decimal(with_ones_for_unknowns(found->second.items[0]));
  };
  return work_out(expression, number_of).has_value();
}

}  // namespace

bool may_refuse_sum(const Value& expression, const World& world) {
  return !can_work_out(with_ones_for_unknowns(expression), world);
}

bool may_refuse_braces(const Part& part, const Value& inner, const World& world) {
  const std::string& operation = part.operation;
  std::string operand = with_ones_for_unknowns(inner);
  if (const size_t open = operation.find('['); open != std::string::npos) {
    const std::string index = operation.substr(open + 1, operation.rfind(']') - open - 1);
    operand.erase(0, 1);  // The opening bracket.
    if (index != "@" && index != "*" && !decimal(index))
      return !operation.ends_with(']') || !can_work_out(operand, world);
    operand.erase(0, index.size());
  } else if (operation.starts_with('!')) {
    return true;  // The variable may hold no name.
  }
  if (operation.ends_with(":~") || operation.ends_with(':')) {
    const auto is_sum = [&](const std::string& bound) { return can_work_out(bound, world); };
    return operand.empty() || !std::ranges::all_of(split(operand, ':'), is_sum);
  }
  return operation.ends_with('~') && (operation[0] == '#' || operand.find_first_of("%#/^,@") != 0);
}

}  // namespace plan::shell
