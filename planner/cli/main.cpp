#include <csignal>

#include "cli/commands.hpp"

int main(int count, char** arguments) {
  using namespace plan;
  std::signal(SIGXFSZ,
              SIG_IGN);  // So that a file-size limit is an error to report rather than a death mid-write.
  const auto fail = [](ExitStatus status, const std::string& message) {
    print_message(strf("error: {}\n", printable(message)));
    return status;
  };
  try {
    const std::optional<Options> options = parse_options(count, arguments);
    return options ? run_command(*options) : kDone;
  } catch (const InputError& error) {
    return fail(kBadInput, error.what());
  } catch (const std::bad_alloc&) {
    return fail(kMachineFailed, "this machine ran out of memory");
  } catch (const std::exception& error) {
    return fail(kMachineFailed, error.what());
  }
}
