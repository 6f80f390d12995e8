// The entries of a script: what each command is given, on every way through it.
#include "config/syntax/shell/arguments.hpp"
#include "config/syntax/spellings.hpp"

namespace plan::shell {
namespace {

// What one key holds in each start of a command that has it.
using Sightings = std::vector<Argument>;

class EntryWriter {
 public:
  EntryWriter(Document& document, const Trace& trace)
      : document_(document), source_(document.text.content), lines_(document), trace_(trace) {}

  void add_command(std::vector<CommandLine> starts, size_t offset) {
    std::vector<Sightings> keys;
    std::map<std::string, size_t> positions;
    ShellCommand command = starts[0].command;
    for (CommandLine& start : starts) {
      std::map<std::string, int> repeats;
      for (Argument& argument : start.arguments) {
        const std::string name =
            strf("{} {} {}", static_cast<int>(argument.role), argument.given_to, argument.key);
        const auto [position, is_new] =
            positions.try_emplace(strf("{} {}", name, repeats[name]++), keys.size());
        if (is_new) keys.emplace_back();
        keys[position->second].push_back(std::move(argument));
      }
      for (size_t i = 0; &start != &starts.front() && i < start.command.words.size(); ++i) {
        if (launcher_named(start.command.words[i]) != nullptr)
          command.words.push_back(start.command.words[i]);
      }
      command.has_unseen_launcher_flags =
          command.has_unseen_launcher_flags || start.command.has_unseen_launcher_flags;
    }
    for (const Sightings& sightings : keys) add_entry(document_, entry_for(sightings, starts.size()));
    command.where = lines_.at(offset);
    document_.commands.push_back(std::move(command));
  }

  // A variable that nothing reads is a setting only in a file that starts no script itself.
  void add_variables(bool has_script) {
    std::map<std::string, std::vector<Variable>> variables = trace_.values_read;
    for (const World& world : has_script ? Worlds() : trace_.ends) {
      for (const auto& [name, variable] : world.variables) {
        if (!trace_.values_read.contains(name)) variables[name].push_back(variable);
      }
    }
    for (const auto& [name, values] : variables) {
      Sightings sightings;
      for (const Variable& variable : values) {
        if (variable.items.size() == 1 && variable.set_at != kNowhere &&
            !(variable.is_exported && has_script))
          sightings.push_back({name, Entry::Role::key, "", variable.set_at, variable.items[0]});
      }
      if (sightings.empty()) continue;
      add_entry(document_, entry_for(sightings, values.size()));
      document_.commands.push_back({.where = lines_.at(sightings[0].offset)});
    }
  }

 private:
  static std::string shown(const Argument& argument) {
    return argument.is_switch ? "true" : text_of(argument.value);
  }

  Entry entry_for(const Sightings& sightings, size_t start_count) const {
    const Argument& first = sightings[0];
    const bool is_variable = first.role == Entry::Role::key || first.role == Entry::Role::environment;
    Entry entry{.key = first.key,
                .value = {Literal::Kind::computed, first.offset, first.offset + 1, shown(first)},
                .where = lines_.at(first.offset),
                .command = static_cast<int>(document_.commands.size()),
                .is_variable = is_variable && trace_.values_read.contains(first.key),
                .role = first.role,
                .given_to = first.given_to};
    for (const Argument& sighting : sightings) {
      if (const auto unknown = std::ranges::find_if_not(sighting.value, &Piece::is_known);
          unknown != sighting.value.end()) {
        entry.value.text = text_of(sighting.value);
        entry.cause_line = lines_.at(unknown->cause).line;
        entry.choices.clear();
        return entry;
      }
      for (const Piece& piece : sighting.value)
        entry.default_of = std::max(entry.default_of, piece.default_of);
      if (has_item(entry.choices, shown(sighting))) continue;
      entry.choices.push_back(shown(sighting));
      entry.cause_line = lines_.at(origin_of(sighting)).line;
    }
    if (sightings.size() < start_count) entry.choices.emplace_back();
    if (entry.choices.size() > 1) {
      entry.value.text = join(entry.choices, " or ") + (entry.choices.back().empty() ? "nothing" : "");
      return entry;
    }
    entry.choices.clear();
    entry.cause_line = 0;
    // Whatever reads one of Slurm's variables is meant to follow the #SBATCH line.
    place(sightings, is_variable || first.given_to == "sbatch", entry);
    return entry;
  }

  static size_t origin_of(const Argument& argument) {
    for (const Piece& piece : argument.value) {
      if (!piece.route.empty()) return piece.route[0].span.begin;
    }
    return argument.offset;
  }

  // Whether text that is changed at this hop of its route would reach nothing else.
  bool is_exclusive(const Piece& piece, size_t hop) const {
    return std::all_of(piece.route.begin() + static_cast<ptrdiff_t>(hop), piece.route.end(),
                       [&](const Hop& each) {
                         const auto readers = trace_.readers.find(each.span);
                         return readers == trace_.readers.end() ||
                                readers->second.size() <= (&each == &piece.route.back() ? 0U : 1U);
                       });
  }

  // The range of the script that has the value as it is, with anything between the numbers of a list.
  std::optional<Span> verbatim(const Argument& argument, bool is_variable) const {
    const Value& value = argument.value;
    const bool is_one_text = argument.is_spread || value.size() == 1;
    if (!is_one_text || value.front().offset == kNowhere || value.back().offset == kNowhere)
      return std::nullopt;
    const Span span{value.front().offset, value.back().offset + value.back().text.size()};
    if (span.end < span.begin || source_.compare(span.begin, span.end - span.begin, text_of(value)) != 0)
      return std::nullopt;
    const auto is_free = [&](const Piece& piece) {
      return (is_variable && piece.route.size() == 1) || is_exclusive(piece, 0);
    };
    return std::ranges::all_of(value, is_free) ? std::optional(span) : std::nullopt;
  }

  bool follows_bare_name(size_t offset) const {
    while (offset > 0 && is_name_character(source_[offset - 1])) --offset;
    return offset > 0 && source_[offset - 1] == '$';
  }

  // The expansions that give the whole value and nothing else, so that a new one could stand in their place.
  std::vector<Span> stand_ins(const Argument& argument) const {
    std::vector<Span> spans;
    if (argument.value.empty() || argument.is_spread || argument.is_switch) return spans;
    const Piece& first = argument.value.front();
    for (size_t i = 0; i < first.route.size(); ++i) {
      const auto has_passed = [&](const Piece& piece) { return has_item(piece.route, first.route[i]); };
      // In $A$B, a number in the place of $B would become a part of A's name.
      if (follows_bare_name(first.route[i].span.begin)) continue;
      if (first.route[i].bytes == text_of(argument.value).size() && is_exclusive(first, i) &&
          std::ranges::all_of(argument.value, has_passed))
        spans.push_back(first.route[i].span);
    }
    return spans;
  }

  Literal literal_at(const Document& document, Span span, bool is_spread) const {
    if (!is_spread) return literal_in(document, span.begin, span.end);
    const std::string text = document.text.content.substr(span.begin, span.end - span.begin);
    Literal list{.kind = Literal::Kind::list,
                 .begin = span.begin,
                 .end = span.end,
                 .text = text,
                 .style = Literal::Style::bare};
    for (const std::string& item : split(text, ' ')) {
      list.items.push_back({Literal::Kind::scalar, span.begin, span.begin + item.size(), item});
      span.begin += item.size() + 1;
    }
    return list;
  }

  // The value is edited where it is written, or else at the first expansion that is this key's alone.
  void place(const Sightings& sightings, bool is_variable, Entry& entry) const {
    const Argument& first = sightings[0];
    std::optional<Span> span = verbatim(first, is_variable);
    std::vector<Span> others = stand_ins(first);
    for (const Argument& sighting : sightings) {
      if (verbatim(sighting, is_variable) != span) span.reset();
      std::erase_if(others, [own = stand_ins(sighting)](Span other) { return !has_item(own, other); });
    }
    entry.is_shared = !span;
    if (first.is_switch) {
      const size_t end = span ? span->end : 0;
      entry.value = {Literal::Kind::scalar, end, end, "true"};
      // Taking it out of its quotes would leave an empty argument.
      entry.is_shared = !span || (span->begin > 0 && has_text("\"'", source_.substr(span->begin - 1, 1)) &&
                                  first.value[0].route.size() == 1);
    } else if (span) {
      entry.value = literal_at(document_, *span, first.is_spread);
    } else {
      const std::string text = text_of(first.value);
      entry.value = literal_at({.text = {text}, .syntax = Syntax::shell}, {0, text.size()}, first.is_spread);
      if (!others.empty()) entry.use = {document_.path, others[0].begin, others[0].end};
    }
    // A whole section, in the spelling of Python or of Hydra.
    if (first.role == Entry::Role::pair && fits_any({"dict(*", "{*", "*${*"}, entry.value.text))
      entry.value.kind = Literal::Kind::computed;
  }

  Document& document_;
  const std::string& source_;
  LineIndex lines_;
  const Trace& trace_;
};

CommandLine command_line_of(const Start& start) {
  CommandLine line = read_command_line(start.fields);
  line.command.folder = start.folder;
  line.command.end = start.node->words.back().span.end;
  std::vector<Argument> environment;
  for (const auto& variable : start.environment) {
    const auto is_set_again = [&](const Argument& other) {
      return other.role == Entry::Role::environment && other.key == variable.first;
    };
    if (std::ranges::none_of(line.arguments, is_set_again))
      environment.push_back(
          {variable.first, Entry::Role::environment, "", variable.second.set_at, variable.second.items[0]});
  }
  line.arguments.insert(line.arguments.begin(), environment.begin(), environment.end());
  return line;
}

void read_script(Document& document) {
  const Node script = parse_script(document);
  const CommandLine sbatch = read_sbatch_lines(document.text.content);
  const Trace trace = follow(document, script, slurm_variables(sbatch));
  // By the place of the command, and the script that it runs there.
  std::map<std::pair<size_t, std::string>, std::vector<CommandLine>> commands;
  std::set<Span> with_script;
  std::set<Span> with_unknown_program = trace.code_runners;
  for (const Start& start : trace.starts) {
    CommandLine line = command_line_of(start);
    if (!line.command.script.empty()) with_script.insert(start.node->span);
    if (line.command.script.empty() && !is_known(start.fields[0].value))
      with_unknown_program.insert(start.node->span);
    if (start.is_for_output && line.command.script.empty()) continue;
    commands[{start.node->span.begin, line.command.script}].push_back(std::move(line));
  }
  EntryWriter writer(document, trace);
  if (!sbatch.arguments.empty()) writer.add_command({sbatch}, sbatch.arguments[0].offset);
  for (auto& [place, starts] : commands) writer.add_command(std::move(starts), place.first);
  writer.add_variables(!with_script.empty());
  // A command that starts a script on one way through the file may do so on another too, where it is unknown.
  std::set<Span> unread(trace.unread_commands.begin(), trace.unread_commands.end());
  std::ranges::set_intersection(with_script, with_unknown_program, std::inserter(unread, unread.end()));
  const LineIndex lines(document);
  for (const Span span : unread) document.unread_commands.push_back(lines.at(span.begin));
}

}  // namespace
}  // namespace plan::shell

namespace plan {

bool is_script(const std::string& word) {
  static const Strings scripts = {"*.py", "*.lua", "*.sh"};
  return fits_any(scripts, word) && !has_text(word, "=");
}

bool ShellCommand::evaluates() const {
  if (!script.empty() && stage_of(script) != Stage::any) return stage_of(script) > Stage::training;
  // A word that follows a flag is its value, and a path is no task.
  for (size_t i = 0; i < words.size(); ++i) {
    const bool is_task =
        std::ranges::all_of(words[i], is_name_character) && (i == 0 || !words[i - 1].starts_with('-'));
    if ((is_task || words[i].starts_with("mode=")) && stage_of(words[i]) > Stage::training) return true;
  }
  return false;
}

void read_shell(Document& document) { shell::read_script(document); }

}  // namespace plan
