#include "cli/printing.hpp"

#include <unistd.h>

#include <cstdio>

#include "os/files.hpp"
#include "report/report.hpp"

namespace plan {
namespace {

TextStyle text_style(const Printing& printing) {
  const bool terminal = ::isatty(STDOUT_FILENO) != 0 && environment("TERM") != "dumb";
  const std::string locale = lower(environment("LC_ALL") + environment("LC_CTYPE") + environment("LANG"));
  return {.colour = terminal && environment("NO_COLOR").empty(),
          .terminal = terminal && has_text(locale, "utf"),
          .all_layers = printing.all_layers};
}

}  // namespace

void print_result(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw MachineError("cannot write the result to standard output");
}

void print_message(const std::string& text) { std::fputs(text.c_str(), stderr); }

void print_preamble(const CommandLine& command_line) {
  const auto* explain = std::get_if<ExplainQuestion>(&command_line.question);
  if (explain != nullptr && explain->log == "-" && ::isatty(STDIN_FILENO) != 0)
    print_message("Paste the log, then press Ctrl-D.\n");
  const auto* planning = std::get_if<PlanQuestion>(&command_line.question);
  if (planning != nullptr && planning->lists_engines && !command_line.printing.json)
    print_message(text_warning("--engines was not used: it adds to --json"));
}

void print_outcome(const Outcome& outcome, const Printing& printing) {
  print_message(text_messages(outcome));
  print_result(printing.json ? json_report(outcome) : text_report(outcome, text_style(printing)));
}

}  // namespace plan
