#include "os/interrupts.hpp"

#include "base/error.hpp"

namespace plan {
namespace {

volatile std::sig_atomic_t interrupting_signal = 0;

}  // namespace

InterruptWatch::InterruptWatch() {
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE}) {
    // Without SA_RESTART, or a write to a pipe that nobody reads could not be interrupted.
    struct sigaction noting {};
    struct sigaction earlier {};
    noting.sa_handler = [](int caught) { interrupting_signal = caught; };
    ::sigaction(signal, &noting, &earlier);
    earlier_handlers_[signal] = earlier.sa_handler;
    // As under nohup.
    if (earlier_handlers_[signal] == SIG_IGN && signal != SIGINT) std::signal(signal, SIG_IGN);
  }
}

InterruptWatch::~InterruptWatch() {
  for (const auto& [signal, handler] : earlier_handlers_) std::signal(signal, handler);
  if (interrupting_signal != 0 && std::uncaught_exceptions() == 0) std::raise(interrupting_signal);
}

void InterruptWatch::throw_if_interrupted() {
  if (interrupting_signal != 0) throw Interrupted(interrupting_signal);
}

}  // namespace plan
