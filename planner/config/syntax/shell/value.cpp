#include "config/syntax/shell/value.hpp"

#include "config/syntax/shell/refusals.hpp"

namespace plan::shell {

Value unknown_value(std::string text, size_t cause, bool may_be_flags) {
  return {{.text = std::move(text), .cause = cause, .may_be_flags = may_be_flags}};
}

bool is_known(const Value& value) { return std::ranges::all_of(value, &Piece::is_known); }

std::string text_of(const Value& value) {
  std::string text;
  for (const Piece& piece : value) text += piece.text;
  return text;
}

Value slice(const Value& value, size_t begin, size_t end) {
  Value result;
  size_t at = 0;
  for (const Piece& piece : value) {
    const size_t from = std::max(begin, at);
    const size_t to = std::min(end, at + piece.text.size());
    if (from < to) {
      Piece& part = result.emplace_back(piece);
      part.text = piece.text.substr(from - at, to - from);
      if (part.offset != kNowhere) part.offset += from - at;
    }
    at += piece.text.size();
  }
  return result;
}

bool Variable::may_hold_flags() const {
  const auto is_flag = [](const Piece& piece) {
    return piece.may_be_flags || piece.text.starts_with("--") || has_text(piece.text, " -");
  };
  return std::ranges::any_of(items, [&](const Value& item) { return std::ranges::any_of(item, is_flag); });
}

void World::assign(const std::string& name, std::vector<Value> items, size_t offset) {
  Variable& variable = variables[name];
  // That is an error, and how much the shell then skips depends on the command.
  if (variable.is_read_only) lasting_code_at = std::min(lasting_code_at, offset);
  if (variable.bound_at != kNowhere) {
    if (!items.empty() && may_refuse_sum(items[0], *this)) may_refuse(offset);  // As after `declare -i`.
    return forget(name, variable.bound_at);
  }
  if (refused_at != kNowhere) return forget(name, refused_at);
  variable.items = std::move(items);
  variable.set_at = offset;
  variable.is_exported = variable.is_exported || exports_all;
}

void World::forget(const std::string& name, size_t cause) {
  Variable& variable = variables[name];
  variable.items = {unknown_value("$" + name, cause, variable.may_hold_flags())};
}

void World::forget_all(size_t cause) {
  for (const auto& variable : variables) forget(variable.first, cause);
  unseen_code_at = cause;
  if (arguments) arguments_lost_at = cause;
}

std::vector<Span> places_of_values(const World& world) {
  std::vector<Span> places;
  for (const auto& [name, variable] : world.variables) {
    for (const Value& value : variable.items) {
      for (const Piece& piece : value) {
        if (!piece.route.empty()) places.push_back(piece.route.back().span);
      }
    }
  }
  return places;
}

void merge_into(World& world, const World& other, size_t cause) {
  for (const auto& variable : world.variables) {
    if (!other.variables.contains(variable.first)) world.forget(variable.first, cause);
  }
  for (const auto& [name, theirs] : other.variables) {
    const auto [found, is_new] = world.variables.try_emplace(name, theirs);
    Variable& ours = found->second;
    if (is_new || ours.items != theirs.items)
      ours.items = {unknown_value("$" + name, cause, ours.may_hold_flags() || theirs.may_hold_flags())};
    ours.is_exported = ours.is_exported || theirs.is_exported;
    ours.bound_at = std::min(ours.bound_at, theirs.bound_at);
    ours.is_read_only = ours.is_read_only || theirs.is_read_only;
  }
  if (world.arguments != other.arguments || other.arguments_lost_at != kNowhere)
    world.arguments_lost_at = cause;
  if (world.folder != other.folder) world.folder.clear();
  if (world.succeeded != other.succeeded) world.succeeded.reset();
  if (world.hidden != other.hidden || world.functions != other.functions ||
      world.loops_to_leave != other.loops_to_leave)
    world.lasting_code_at = std::min(world.lasting_code_at, cause);
  world.functions.insert(other.functions.begin(), other.functions.end());
  world.unseen_code_at = std::min(world.unseen_code_at, other.unseen_code_at);
  world.lasting_code_at = std::min(world.lasting_code_at, other.lasting_code_at);
  world.may_refuse(other.refused_at);
  world.exports_all = world.exports_all || other.exports_all;
}

}  // namespace plan::shell
