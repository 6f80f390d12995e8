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

Program::Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0)
    throw MachineError(strf("cannot start a child process: {}", std::strerror(errno)));
  reading_end = ends[0];
  writing_end = ends[1];
}

Program::Pipe::~Pipe() {
  ::close(reading_end);
  ::close(writing_end);
}

void Program::Pipe::pass_on(const std::function<void(std::string_view)>& receiver) const {
  int waiting_bytes = 0;
  if (::ioctl(reading_end, FIONREAD, &waiting_bytes) != 0 || waiting_bytes == 0) return;
  std::string bytes(waiting_bytes, '\0');
  bytes.resize(std::max<ssize_t>(::read(reading_end, bytes.data(), bytes.size()), 0));
  receiver(bytes);
}

Program::Program(Start start) : start_(std::move(start)) {
  const Streams streams{output_.writing_end, (start_.on_errors ? errors_ : output_).writing_end};
  keeper_.emplace([&](Channel& plan) { keep(start_, streams, plan); });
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
}

void Program::pass_on_output() const {
  output_.pass_on(start_.on_output);
  errors_.pass_on(start_.on_errors);
}

void Program::wait_briefly() {
  constexpr int kPollMilliseconds = 20;
  std::array<pollfd, 3> sources = {{{output_.reading_end, POLLIN, 0},
                                    {errors_.reading_end, POLLIN, 0},
                                    {keeper_->channel().descriptor(), POLLIN, 0}}};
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
           .on_errors = [](std::string_view /*bytes*/) {}})
      .wait_for_status();
  return output;
}

}  // namespace plan
