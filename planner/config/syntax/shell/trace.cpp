#include "config/syntax/shell/trace.hpp"

#include <fnmatch.h>

#include <utility>

#include "config/syntax/shell/builtins.hpp"
#include "config/syntax/shell/starts.hpp"
#include "config/syntax/shell/sums.hpp"
#include "config/syntax/spellings.hpp"

namespace plan::shell {
namespace {

using Flow = World::Flow;

// Past these, worlds are merged, and what differs between them is unknown.
constexpr size_t kMostWorlds = 16;
constexpr size_t kMostListedRounds = 32;
constexpr int kExactRounds = 2;
constexpr int kMostCalls = 8;  // Within each other.

void take_all(Worlds& worlds, Worlds more) { std::ranges::move(more, std::back_inserter(worlds)); }

// Takes out those in which the last command has failed, or succeeded. One that cannot tell is in both.
Worlds take_where(Worlds& worlds, bool succeeded) {
  Worlds taken;
  for (World& world : worlds) {
    if (world.flow != Flow::onward || world.succeeded == !succeeded) continue;
    taken.push_back(world);
    taken.back().succeeded = succeeded;
    world.succeeded = world.succeeded.value_or(!succeeded);
  }
  std::erase_if(
      worlds, [&](const World& world) { return world.flow == Flow::onward && world.succeeded == succeeded; });
  return taken;
}

Worlds tidied(Worlds worlds, size_t cause) {
  Worlds kept;
  for (World& world : worlds) {
    const std::optional<bool> succeeded = world.succeeded;
    const auto twin = std::ranges::find_if(kept, [&](const World& other) {
      world.succeeded = other.succeeded;
      return world == other;
    });
    world.succeeded = succeeded;
    const auto alike = std::ranges::find(kept, world.flow, &World::flow);
    if (twin != kept.end()) {
      if (twin->succeeded != succeeded) twin->succeeded.reset();
    } else if (kept.size() >= kMostWorlds && alike != kept.end()) {
      merge_into(*alike, world, cause);
    } else {
      kept.push_back(std::move(world));
    }
  }
  return kept;
}

// This is where the shell goes on after it has refused something.
void start_line(World& world) {
  world.refused_at = kNowhere;
  if (world.flow != Flow::out_of_line) return;
  world.flow = Flow::onward;
  world.succeeded = false;
}

bool is_in(Span span, size_t offset) { return offset >= span.begin && offset < span.end; }

class Follower {
 public:
  explicit Follower(const Document& document)
      : source_(document.text.content),
        expander_(document, trace_, [this](const Node& node, const World& world) {
          const bool was_for_output = std::exchange(is_for_output_, true);
          run_apart(node, {world});
          is_for_output_ = was_for_output;
        }) {}

  Trace follow(const Node& script, Variables given) {
    Worlds worlds = {World{.variables = std::move(given)}};
    for (const Node& command : script.children) {
      if (command.starts_line) std::ranges::for_each(worlds, start_line);
      worlds = run(command, std::move(worlds));
    }
    trace_.ends = std::move(worlds);
    return std::move(trace_);
  }

 private:
  Worlds run(const Node& node, Worlds worlds) {
    Worlds onward;
    Worlds result;
    for (World& world : worlds) {
      expander_.spend(1 + world.variables.size(), node.span.begin);
      if (world.flow == Flow::onward && std::exchange(world.refused_at, kNowhere) != kNowhere)
        result.emplace_back(world).flow = Flow::out_of_line;
      (world.flow == Flow::onward ? onward : result).push_back(std::move(world));
    }
    if (onward.empty()) return result;
    // A program's redirections are expanded in a shell of its own, and a builtin's are not.
    for (size_t i = 0; i < onward.size() && !node.redirections.empty() && node.kind != Node::Kind::simple;
         ++i)
      redirect(node, onward[i]);
    take_all(result, run_onward(node, std::move(onward)));
    return tidied(std::move(result), node.span.begin);
  }

  Worlds run_onward(const Node& node, Worlds worlds) {
    using enum Node::Kind;
    switch (node.kind) {
      case sequence:
      case arm: return run_sequence(node, std::move(worlds));
      case branch: return run_branch(node, std::move(worlds));
      case loop: return repeat(node, std::move(worlds));
      case negation: worlds = run(node.children[0], std::move(worlds)); break;
      case subshells:
        for (const Node& child : node.children) run_apart(child, worlds);
        break;
      default: break;
    }
    Worlds result;
    for (World& world : worlds) {
      const std::vector<Span> places = places_of_values(world);
      Worlds after = finish_in(node, std::move(world));
      // Code that cannot be followed may read any variable, so none of them is one command's alone.
      const auto has_run_unseen_code = [&](const World& each) {
        return is_in(node.span, each.unseen_code_at) || is_in(node.span, each.lasting_code_at);
      };
      for (size_t i = 0; i < places.size() && std::ranges::any_of(after, has_run_unseen_code); ++i)
        trace_.readers[places[i]].insert(node.span);
      take_all(result, std::move(after));
    }
    return result;
  }

  // What a node does in each world by itself.
  Worlds finish_in(const Node& node, World world) {
    using enum Node::Kind;
    world.succeeded = node.kind == negation && world.succeeded && world.flow == Flow::onward
                          ? std::optional(!*world.succeeded)
                          : std::nullopt;
    if (node.kind == simple) return run_simple(node, std::move(world));
    if (node.kind == each) return run_each(node, std::move(world));
    if (node.kind == choice) return run_choice(node, std::move(world));
    if (node.kind == function) world.functions[node.name] = &node.children.front();
    if (node.kind == arithmetic) expander_.sum(expander_.whole(node.words[0], world), node.span, world);
    if (node.kind == test) {
      const World before = world;
      Fields operands;
      for (const Word& word : node.words) operands.push_back({expander_.whole(word, world), word.span});
      merge_into(world, before, node.span.begin);  // Not every operand need be expanded.
      world.succeeded = outcome_of_test(operands);
    }
    return {std::move(world)};
  }

  void run_apart(const Node& node, const Worlds& worlds) {
    const int loops = std::exchange(open_loops_, 0);
    const bool counted = std::exchange(expander_.counts_readers, true);
    ++open_subshells_;
    run(node, worlds);
    --open_subshells_;
    expander_.counts_readers = counted;
    open_loops_ = loops;
  }

  Worlds run_sequence(const Node& node, Worlds worlds) {
    for (const Node& child : node.children) {
      Worlds passed_over = child.link == Node::Link::always
                               ? Worlds()
                               : take_where(worlds, child.link == Node::Link::on_failure);
      worlds = run(child, std::move(worlds));
      take_all(worlds, std::move(passed_over));
    }
    return worlds;
  }

  Worlds run_branch(const Node& node, Worlds worlds) {
    Worlds result;
    for (size_t i = 0; i + 1 < node.children.size(); i += 2) {
      worlds = run(node.children[i], std::move(worlds));
      take_all(result, run(node.children[i + 1], take_where(worlds, true)));
    }
    for (World& world : worlds) world.succeeded.reset();
    take_all(result, node.children.size() % 2 == 1 ? run(node.children.back(), std::move(worlds))
                                                   : std::move(worlds));
    return result;
  }

  std::optional<bool> matches(const Node& arm, const Value& subject, World& world) {
    std::optional<bool> outcome = false;
    for (const Word& word : arm.words) {
      const Value pattern = expander_.whole(word, world);
      const std::string text = text_of(pattern);
      const bool is_ambiguous = text.find_first_of("*?[\\") != std::string::npos &&
                                std::ranges::any_of(word.parts, &Part::is_quoted);
      if (!is_ambiguous && text == "*") return true;
      if (is_ambiguous || !is_known(subject) || !is_known(pattern)) {
        outcome.reset();
      } else if (fnmatch(text.c_str(), text_of(subject).c_str(), 0) == 0) {
        return true;
      }
    }
    return outcome;
  }

  Worlds run_choice(const Node& node, World world) {
    const Value subject = expander_.whole(node.words[0], world);
    Worlds result;
    Worlds falling;  // They may enter any later arm, or none.
    bool is_unmatched = true;
    for (const Node& arm : node.children) {
      const std::optional<bool> outcome = is_unmatched ? matches(arm, subject, world) : false;
      Worlds entering = falling;
      if (outcome != false) entering.push_back(world);
      is_unmatched = is_unmatched && outcome != true;
      take_all(arm.falls_through ? falling : result, run(arm, std::move(entering)));
    }
    take_all(result, std::move(falling));
    if (is_unmatched) result.push_back(std::move(world));
    return result;
  }

  // Gives the worlds that go round again, and puts the others into `left`.
  Worlds run_round(const Node& body, Worlds worlds, Worlds& left) {
    ++open_loops_;
    Worlds again;
    for (World& world : run(body, std::move(worlds))) {
      const bool is_for_loop = world.flow == Flow::next_round || world.flow == Flow::out_of_loop;
      const bool is_for_this = is_for_loop && --world.loops_to_leave == 0;
      const bool goes_on = world.flow == Flow::onward || (is_for_this && world.flow == Flow::next_round);
      if (is_for_this) world.flow = Flow::onward;
      (goes_on ? again : left).push_back(std::move(world));
    }
    --open_loops_;
    return again;
  }

  Worlds run_each(const Node& node, World world) {
    Fields items;
    for (const Word& word : node.words)
      std::ranges::move(expander_.fields(word, world), std::back_inserter(items));
    const auto is_one_item = [](const Field& item) {
      return is_known(item.value) && item.text().find_first_of("*?[") == std::string::npos;
    };
    if (!node.has_list || items.size() > kMostListedRounds || !std::ranges::all_of(items, is_one_item))
      return repeat(node, {std::move(world)});
    Worlds worlds = {std::move(world)};
    Worlds left;
    for (const Field& item : items) {
      for (World& each : worlds) each.assign(node.name, {item.value}, item.word.begin);
      worlds = run_round(node.children[0], std::move(worlds), left);
    }
    take_all(left, std::move(worlds));
    return left;
  }

  // Any number of rounds, until one more would show nothing new.
  Worlds repeat(const Node& node, Worlds worlds) {
    Worlds left;
    std::optional<World> widened;
    for (int round = 0; !worlds.empty(); ++round) {
      if (round >= kExactRounds) {
        World all = widened.value_or(worlds[0]);
        for (const World& world : worlds) merge_into(all, world, node.span.begin);
        if (all == widened) break;
        worlds = {widened.emplace(std::move(all))};
      }
      if (node.kind == Node::Kind::loop) {
        worlds = run_round(node.children[0], std::move(worlds), left);
        take_all(left, take_where(worlds, false));
      } else {
        take_all(left, worlds);
        for (World& world : worlds) world.forget(node.name, node.span.begin);
      }
      worlds = run_round(node.children.back(), std::move(worlds), left);
    }
    for (World& world : left) world.succeeded.reset();
    return left;
  }

  void redirect(const Node& node, World& world) {
    const World before = world;
    for (const Word& target : node.redirections) expander_.whole(target, world);
    merge_into(world, before, node.span.begin);
  }

  Field assignment_in(const Word& word, World& world) {
    Field field{expander_.whole(word, world), word.span};
    if (word.is_array) field.items.emplace();
    for (const Word& item : word.items) {
      for (Field& each : expander_.fields(item, world)) field.items.value().push_back(std::move(each.value));
    }
    return field;
  }

  Worlds run_simple(const Node& node, World world) {
    const auto first = std::ranges::find_if_not(node.words, &Word::is_assignment);
    const std::string name = first == node.words.end()
                                 ? ""
                                 : source_.substr(first->span.begin, first->span.end - first->span.begin);
    expander_.counts_readers =
        !(name == ":" || (name == "echo" && open_subshells_ == 0 && node.redirections.empty()));
    Fields fields;
    for (auto word = first; word != node.words.end(); ++word) {
      if (word->is_assignment && (declares(name) || word->is_array)) {
        fields.push_back(assignment_in(*word, world));
      } else {
        std::ranges::move(expander_.fields(*word, world), std::back_inserter(fields));
      }
    }
    expander_.counts_readers = true;
    if (!node.redirections.empty()) redirect(node, world);
    // Before a command, assignments hold for that command alone.
    const bool is_passing = first != node.words.begin() && !fields.empty();
    if (is_passing) world.hidden.emplace_back();
    for (auto word = node.words.begin(); word != first; ++word) {
      const Field assignment = assignment_in(*word, world);
      is_passing ? export_for_command(assignment, world) : assign(assignment, world);
    }
    if (fields.empty()) return {std::move(world)};
    const Variables passing = is_passing ? world.variables : Variables();
    Worlds result = run_command(node, fields, std::move(world));
    for (size_t i = 0; is_passing && i < result.size(); ++i) end_command(passing, node.span.begin, result[i]);
    return result;
  }

  static void export_for_command(const Field& assignment, World& world) {
    const std::string text = assignment.text();
    const std::string name = text.substr(0, text.find_first_of("+=["));
    const auto outer = world.variables.find(name);
    world.hidden.back().try_emplace(
        name, outer == world.variables.end() ? std::nullopt : std::optional(outer->second));
    // If the command starts, nothing in it was refused.
    const size_t refused_at = std::exchange(world.refused_at, kNowhere);
    assign(assignment, world);
    world.may_refuse(refused_at);
    world.variables[name].is_exported = true;
  }

  // Shells differ on what becomes of such a variable if the command itself has set it.
  static void end_command(const Variables& passing, size_t offset, World& world) {
    Strings changed;
    for (const auto& [name, outer] : world.hidden.back()) {
      if (!passing.contains(name) || passing.at(name) != world.variables[name]) changed.push_back(name);
    }
    end_locals(world);
    for (const std::string& name : changed) world.forget(name, offset);
  }

  Worlds run_command(const Node& node, Fields fields, World world) {
    const size_t offset = node.span.begin;
    if (const auto function = world.functions.find(fields[0].text()); function != world.functions.end())
      return call(*function->second, fields, std::move(world));
    while (fields.size() > 1 && has_item(Strings{"command", "builtin"}, fields[0].text()))
      fields.erase(fields.begin());
    const std::string name = fields[0].text();
    const Fields operands(fields.begin() + 1, fields.end());
    if (has_item(Strings{"exit", "return", "break", "continue"}, name))
      return leave(name, operands, std::move(world));
    if (name == "source" || name == "." || name == "eval") {
      const std::optional<Fields> command = name == "eval" ? plain_command(operands) : std::nullopt;
      if (command) {
        start(node, *command, world);
      } else if (operands.empty() || !fits_any(spellings().shell.environment_setups, operands[0].text())) {
        if (name == "eval" && names_script(operands)) trace_.unread_commands.push_back(node.span);
        trace_.code_runners.insert(node.span);
        world.forget_all(offset);
      }
      return {std::move(world)};
    }
    if (run_builtin(fields, expander_, world)) return {std::move(world)};
    start(node, fields, world);
    if (name == "exec" && !operands.empty()) world.flow = Flow::ended;
    Worlds result = {world};
    // As in `"$@"` after the functions that it chooses among.
    if (!is_known(fields[0].value) && !has_text(name, "/") && !names_script(fields) && open_calls_ == 0) {
      world.arguments_lost_at = offset;
      for (const auto& function : world.functions) take_all(result, call(*function.second, fields, world));
    }
    return result;
  }

  Worlds leave(const std::string& name, const Fields& operands, World world) const {
    const int64_t number = operands.empty() ? -1 : decimal(operands[0].text()).value_or(-1);
    if (name == "exit" || (name == "return" && open_calls_ > 0)) {
      world.flow = name == "exit" ? Flow::ended : Flow::out_of_function;
      if (number >= 0) world.succeeded = number % 256 == 0;
    }
    if (name == "exit" || name == "return" || open_loops_ == 0) return {std::move(world)};
    Worlds result;
    world.flow = name == "break" ? Flow::out_of_loop : Flow::next_round;
    const int64_t stated = operands.empty() ? 1 : std::min<int64_t>(number, open_loops_);
    for (world.loops_to_leave = 1; world.loops_to_leave <= open_loops_; ++world.loops_to_leave) {
      if (stated < 1 || stated == world.loops_to_leave) result.push_back(world);
    }
    return result;
  }

  Worlds call(const Node& body, const Fields& fields, World world) {
    const size_t offset = fields[0].word.begin;
    if (open_calls_ >= kMostCalls) {
      trace_.unread_commands.push_back(fields[0].word);
      world.forget_all(offset);
      return {std::move(world)};
    }
    const auto outer_arguments = std::exchange(world.arguments, std::vector<Value>());
    const size_t outer_loss =
        std::exchange(world.arguments_lost_at, is_known(fields[0].value) ? kNowhere : offset);
    for (size_t i = 1; i < fields.size(); ++i) {
      world.arguments.value().push_back(fields[i].value);
      if (i + 1 < fields.size() && Variable{{fields[i].value}}.may_hold_flags() && !is_known(fields[i].value))
        world.arguments_lost_at = offset;
    }
    world.hidden.emplace_back();
    const int loops = std::exchange(open_loops_, 0);
    ++open_calls_;
    Worlds result = run(body, {std::move(world)});
    --open_calls_;
    open_loops_ = loops;
    for (World& after : result) {
      end_locals(after);
      after.arguments = outer_arguments;
      after.arguments_lost_at = outer_loss;
      if (after.flow == Flow::out_of_function) after.flow = Flow::onward;
    }
    return result;
  }

  void start(const Node& node, const Fields& fields, const World& world) {
    record_start(source_, node, fields, world, is_for_output_, trace_);
  }

  const std::string& source_;
  Trace trace_;
  Expander expander_;
  int open_loops_ = 0;
  int open_calls_ = 0;
  int open_subshells_ = 0;
  bool is_for_output_ = false;
};

}  // namespace

Trace follow(const Document& document, const Node& script, Variables given) {
  return Follower(document).follow(script, std::move(given));
}

}  // namespace plan::shell
