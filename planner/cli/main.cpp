#include <csignal>

#include "base/secrets.hpp"
#include "cli/printing.hpp"
#include "cli/status_line.hpp"
#include "os/heap.hpp"
#include "report/report.hpp"

namespace plan {
namespace {

int exit_status(Ending ending) {
  switch (ending) {
    case Ending::done: return 0;
    case Ending::does_not_fit: return 1;
    case Ending::bad_input: return 2;
    case Ending::not_established: return 4;
    case Ending::machine_failed: break;
  }
  return 3;
}

Outcome respond_showing_status(const Question& question) {
  StatusLine status;
  return respond(question,
                 {.stage = [&](const std::string& doing) { status.stage(doing); },
                  .progress = [&](const std::string& doing, double part) { status.progress(doing, part); },
                  .remark = [&](const std::string& line) { status.remark(line); },
                  .page = html_report,
                  .comparison_page = html_comparison});
}

Ending run(const Strings& arguments) {
  const std::variant<CommandLine, std::string> parsed = parse_command_line(arguments);
  if (const auto* help = std::get_if<std::string>(&parsed)) {
    print_result(*help);
    return Ending::done;
  }
  const auto& command_line = std::get<CommandLine>(parsed);
  print_preamble(command_line);
  const Outcome outcome = respond_showing_status(command_line.question);
  print_outcome(outcome, command_line.printing);
  return ending_of(outcome);
}

int fail(Ending ending, const std::string& message, const Strings& arguments) {
  print_message(text_error(SecretFilter(arguments, {}).whole(message)));
  return exit_status(ending);
}

}  // namespace
}  // namespace plan

int main(int count, char** words) {
  using namespace plan;
  // So that a file-size limit is an error to report rather than a death mid-write.
  std::signal(SIGXFSZ, SIG_IGN);
  prepare_heap();
  const Strings arguments(words + 1, words + count);
  try {
    return exit_status(run(arguments));
  } catch (const InputError& error) {
    return fail(Ending::bad_input, error.what(), arguments);
  } catch (const Interrupted& interruption) {
    // A shell stops its own loop only if its child died of the signal.
    std::signal(interruption.signal, SIG_DFL);
    return std::raise(interruption.signal);
  } catch (const std::bad_alloc&) {
    return fail(Ending::machine_failed, "this machine ran out of memory", arguments);
  } catch (const std::exception& error) {
    return fail(Ending::machine_failed, error.what(), arguments);
  }
}
