#include "cli/commands.hpp"

#include <unistd.h>

#include <cstdio>

#include "base/files.hpp"
#include "cli/importing.hpp"

namespace plan {
namespace {

void explain_log(const Options& options) {
  if (options.operand.empty() && ::isatty(STDIN_FILENO) != 0)
    print_message("Paste the log, then press Ctrl-D.\n");
  const std::string path = options.operand.empty() ? "-" : options.operand;
  std::string log = decode_text(read_bytes(path, limits::kLogOrProfileBytes), path).content;
  std::erase(log, '\0');  // Killed jobs leave these.
  if (trim(log).empty()) throw InputError("the log is empty; give its file, or paste it on standard input");
  const Diagnosis diagnosis = diagnose(log, options.text("--model"), options.text("--config"));
  print_result(options.has("--json") ? json_report(diagnosis) : text_report(diagnosis, text_style(options)));
}

void import_model(const Options& options) {
  const std::string text =
      import_description(options.operand, options, PythonEnvironment(options.text("--python")));
  const Model model = instantiate(parse_description(text, options.operand));
  const Graph graph = build_graph(model, {2, model.trainer.training.input});
  if (!options.has("--output")) return print_result(text);
  write_atomically(options.text("--output"), text);
  print_result(strf("Wrote {}: {} parameters.\n", printable(options.text("--output")),
                    format_count(graph.parameter_count())));
}

void list_models(const Options& options) {
  std::vector<Model> models;
  for (const std::string& name : builtin_models()) models.push_back(instantiate(load_builtin(name)));
  print_result(options.has("--json") ? json_model_list(models) : text_model_list(models));
}

}  // namespace

TextStyle text_style(const Options& options) {
  const bool terminal = ::isatty(STDOUT_FILENO) != 0 && environment("TERM") != "dumb";
  const std::string locale = lower(environment("LC_ALL") + environment("LC_CTYPE") + environment("LANG"));
  return {terminal && environment("NO_COLOR").empty(), terminal && has_text(locale, "utf"),
          options.has("--all-layers")};
}

void print_result(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw MachineError("cannot write the result to standard output");
  }
}

void print_message(const std::string& text) { std::fputs(text.c_str(), stderr); }

ExitStatus run_command(const Options& options) {
  switch (options.command) {
    case Command::explain: explain_log(options); break;
    case Command::import: import_model(options); break;
    case Command::models: list_models(options); break;
    case Command::gpus:
      print_result((options.has("--json") ? json_gpu_list : text_gpu_list)(find_visible_gpus()));
      break;
    default: return run_planning(options);
  }
  return kDone;
}

}  // namespace plan
