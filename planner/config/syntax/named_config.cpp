#include "config/syntax/named_config.hpp"

#include <filesystem>
#include <set>

#include "base/pattern.hpp"
#include "config/syntax/spellings.hpp"

namespace plan {
namespace {

namespace fs = std::filesystem;

const Entry* flag_of(const Document& script, int command, const Strings& names) {
  const auto found = std::ranges::find_if(script.entries, [&](const Entry& entry) {
    return entry.command == command && entry.role == Entry::Role::flag && has_item(names, entry.key);
  });
  return found == script.entries.end() ? nullptr : &*found;
}

// The arguments of the decorator @hydra.main, where the program has one.
std::optional<std::string> hydra_arguments(const std::string& program) {
  constexpr size_t kLongest = 1000;
  if (!is_regular_file(program) || fs::file_size(program) > limits::kFileBytes) return std::nullopt;
  const std::string source = "\n" + read_bytes(program);
  const size_t at = source.find("\n@hydra.main(");
  if (at == std::string::npos) return std::nullopt;
  return source.substr(at, std::min(source.find("\ndef ", at) - at, kLongest));
}

std::string keyword_in(const std::string& arguments, const std::string& keyword) {
  const auto match = Pattern(keyword + R"re( *= *["']([^"']*)["'] *[,)]?)re").find(arguments);
  return match ? match->groups[0] : "";
}

}  // namespace

bool names_config(const Entry& entry) {
  const std::optional<Syntax> syntax = syntax_named_by(entry.value.text);
  if (entry.command < 0 || !syntax || syntax == Syntax::shell) return false;
  if (entry.role == Entry::Role::argument) return entry.key == "$1" && syntax != Syntax::json;
  return (entry.role == Entry::Role::flag || entry.role == Entry::Role::pair) &&
         has_item(spellings().shell.config_flags, entry.key);
}

int job_command_of(const Document& script) {
  std::set<int> commands;
  for (const Entry& entry : script.entries) {
    if (entry.role == Entry::Role::pair || names_config(entry)) commands.insert(entry.command);
  }
  // A Hydra application needs neither.
  const bool has_none = commands.empty();
  for (size_t i = 0; has_none && i < script.commands.size(); ++i) {
    if (script.commands[i].script.ends_with(".py")) commands.insert(static_cast<int>(i));
  }
  const auto trains = [](const ShellCommand& command) {
    return !command.script.empty() && !command.evaluates();
  };
  if (commands.size() > 1 || std::ranges::any_of(script.commands, trains))
    std::erase_if(commands, [&](int command) { return script.commands[command].evaluates(); });
  return commands.size() == 1 ? *commands.begin() : -1;
}

std::string find_from(const Document& script, const ShellCommand& command, const std::string& path) {
  constexpr int kMostFoldersUp = 3;  // As from scripts/DATA/MODEL/train.sh.
  std::vector<fs::path> starts = {
      "", fs::path(script.first_path.empty() ? script.path : script.first_path).parent_path()};
  const auto leads_to = [&](const fs::path& start) {
    return (start / command.folder / path).lexically_normal().string();
  };
  const auto is_there = [&](const fs::path& start) { return is_regular_file(leads_to(start)); };
  for (int up = 0; up < kMostFoldersUp && std::ranges::none_of(starts, is_there); ++up)
    starts.push_back(starts.back() / "..");
  std::string found;
  for (const fs::path& start : starts) {
    if (!is_there(start)) continue;
    if (!found.empty() && !same_file(found, leads_to(start))) return "";
    if (found.empty()) found = leads_to(start);
  }
  return found;
}

std::string hydra_config_of(const Document& script, int command) {
  const std::string program =
      find_from(script, script.commands[command], script.commands[command].script_path);
  const std::optional<std::string> arguments = hydra_arguments(program);
  const Entry* folder = flag_of(script, command, {"--config-path", "-cp"});
  const Entry* name = flag_of(script, command, {"--config-name", "-cn"});
  if (!arguments && name == nullptr) return "";
  const std::string file =
      name != nullptr ? name->value.text : keyword_in(arguments.value_or(""), "config_name");
  if (file.empty()) return "(the config of @hydra.main)";
  const fs::path beside =
      fs::path(program.empty() ? script.commands[command].script_path : program).parent_path();
  return (beside /
          (folder != nullptr ? folder->value.text : keyword_in(arguments.value_or(""), "config_path")) /
          (syntax_named_by(file) ? file : file + ".yaml"))
      .lexically_normal();
}

}  // namespace plan
