// guarded [--allow-network] COMMAND... runs a command under plan's guard, and passes on its output and
// status.
#include <cstdio>

#include "os/program.hpp"

int main(int count, char** words) {
  plan::Strings command(words + 1, words + count);
  const bool allows_network = command.at(0) == "--allow-network";
  if (allows_network) command.erase(command.begin());
  try {
    plan::Guard guard(allows_network);
    guard.begin_launch();
    const auto show = [](std::string_view output) { std::fwrite(output.data(), 1, output.size(), stdout); };
    return plan::Program({.command = command, .guard = &guard, .on_output = show}).wait_for_status();
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 125;
  }
}
