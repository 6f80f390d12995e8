#include "config/syntax/shell/refusals.hpp"

#include "config/syntax/shell/sums.hpp"

namespace plan::shell {
namespace {

// No script sets this, so its value is guessed.
constexpr std::string_view kUnknownName = "_unknown_to_plan";

std::string with_unknowns_as(std::string_view stand_in, const Value& value) {
  std::string text;
  for (const Piece& piece : value) text += piece.is_known() ? piece.text : stand_in;
  return text;
}

std::optional<int64_t> guess_at(const std::string& expression, const World& world) {
  return work_out(expression, [&](const std::string& name) -> std::optional<Operand> {
    const auto found = world.variables.find(name);
    if (found == world.variables.end()) return Operand{.value = 1, .is_guess = true};
    if (found->second.items.empty()) return Operand{.value = 0};
    const Value& value = found->second.items[0];
    const std::optional<int64_t> number = decimal(with_unknowns_as("1", value));
    return number ? std::optional(Operand{.value = *number, .is_guess = !is_known(value)}) : std::nullopt;
  });
}

// A negative one counts from the end, and may be refused if that leads past the start.
bool is_position(const std::string& expression, const World& world) {
  return guess_at(expression, world).value_or(-1) >= 0;
}

}  // namespace

bool may_refuse_sum(const Value& expression, const World& world) {
  return !guess_at(with_unknowns_as(kUnknownName, expression), world);
}

bool may_refuse_index(const Value& index, const World& world) {
  return !is_position(with_unknowns_as(kUnknownName, index), world);
}

bool may_refuse_braces(const Part& part, const Value& inner, const World& world) {
  const std::string& operation = part.operation;
  std::string operand = with_unknowns_as(kUnknownName, inner);
  if (const size_t open = operation.find('['); open != std::string::npos) {
    const std::string index = operation.substr(open + 1, operation.rfind(']') - open - 1);
    operand.erase(0, 1);  // The opening bracket.
    if (index != "@" && index != "*" && !decimal(index))
      return !operation.ends_with(']') || !is_position(operand, world);
    operand.erase(0, index.size());
  } else if (operation.starts_with('!')) {
    return true;  // The variable may hold no name.
  }
  if (operation.ends_with(":~") || operation.ends_with(':')) {
    const auto is_bound = [&](const std::string& bound) { return is_position(bound, world); };
    return operand.empty() || !std::ranges::all_of(split(operand, ':'), is_bound);
  }
  return operation.ends_with('~') && (operation[0] == '#' || operand.find_first_of("%#/^,@") != 0);
}

}  // namespace plan::shell
