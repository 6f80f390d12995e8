#include "workflow/resolve/named_files.hpp"

namespace plan {

RunFiles files_named_by(const PlanQuestion& question) {
  RunFiles files;
  const WriteQuestion& writes = question.writes;
  files.add(RunFiles::Input{.path = question.network.config, .role = "the config", .may_be_corrected = true});
  for (const std::string& path : question.gpus.profiles)
    files.add(RunFiles::Input{.path = path, .role = "a profile"});
  files.add(RunFiles::Input{.path = question.cudnn, .role = "the cuDNN library"});
  files.add(RunFiles::Input{.path = question.python, .role = "the Python program"});
  if (writes.writes_config()) {
    files.add(RunFiles::Output{.path = config_destination(question),
                               .flag = writes.in_place ? "--in-place" : "--output",
                               .is_correction = question.command == PlanCommand::solve});
  }
  files.add(RunFiles::Output{.path = writes.html, .flag = "--html"});
  return files;
}

const std::string& config_destination(const PlanQuestion& question) {
  return question.writes.output.empty() ? question.network.config : question.writes.output;
}

void require_same_syntax(const Document& config, const std::string& output) {
  const Syntax named = syntax_named_by(output).value_or(config.syntax);
  // JSON is also YAML; and a config whose own name says nothing was read by a guess.
  if (named == config.syntax || (named == Syntax::yaml && config.syntax == Syntax::json) ||
      !syntax_named_by(config.path))
    return;
  throw InputError({output},
                   strf("this name is for {}, but the config is {} and plan does not convert it. Nothing was "
                        "changed; give --output the config's own extension",
                        name_of(named), name_of(config.syntax)));
}

}  // namespace plan
