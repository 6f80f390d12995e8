#include "os/program.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/numbers.hpp"
#include "os/keeper.hpp"

namespace plan {

Program::Program(Start start) : start_(std::move(start)) {
  std::array<int, 2> pipe{};
  if (::pipe2(pipe.data(), O_CLOEXEC) != 0)
    throw MachineError(strf("cannot start a child process: {}", std::strerror(errno)));
  output_ = pipe[0];
  keeper_.emplace([&](Channel& plan) { keep(start_, pipe[1], plan); });
  ::close(pipe[1]);
  if (const std::string said = keeper_->receive(std::nullopt); said != kKeeperIsReady)
    throw MachineError(said);
}

Program::~Program() {
  try {
    if (keeper_->id() > 0) ::kill(keeper_->id(), SIGTERM);
    while (keeper_->id() > 0) keeper_->receive(std::nullopt);
  } catch (const ChildLost&) {
    pass_on_output();  // That is how it ends.
  }
  ::close(output_);
}

void Program::pass_on_output() {
  int waiting_bytes = 0;
  if (::ioctl(output_, FIONREAD, &waiting_bytes) != 0 || waiting_bytes == 0) return;
  std::string bytes(waiting_bytes, '\0');
  bytes.resize(std::max<ssize_t>(::read(output_, bytes.data(), bytes.size()), 0));
  start_.on_output(bytes);
}

void Program::wait_briefly() {
  constexpr int kPollMilliseconds = 20;
  // The keeper holds the pipe open, so it never reads as closed.
  std::array<pollfd, 2> sources = {{{output_, POLLIN, 0}, {keeper_->channel().descriptor(), POLLIN, 0}}};
  ::poll(sources.data(), sources.size(), kPollMilliseconds);
  InterruptWatch::throw_if_interrupted();
  try {
    while (keeper_->channel().has_news_within(Seconds(0))) {
      const std::string said = keeper_->receive(std::nullopt);
      if (said == kNoProcessIsLeft) {
        is_empty_ = true;
      } else if (const std::optional<int64_t> status = to_integer(said)) {
        status_ = static_cast<int>(*status);
      } else {
        throw MachineError(said);
      }
    }
  } catch (const ChildLost& loss) {
    InterruptWatch::throw_if_interrupted();
    throw MachineError(strf("the process that keeps {} {}", in_quotes(start_.command[0]), loss.what()));
  }
  pass_on_output();
}

int Program::wait_for_status() {
  while (!status_) wait_briefly();
  return *status_;
}

std::string output_of(const Strings& command) {
  std::string output;
  Program({.command = command,
           .on_output = [&](std::string_view bytes) { output += bytes; },
           .shows_errors = false})
      .wait_for_status();
  return output;
}

}  // namespace plan
