#include "os/keeper.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "os/files.hpp"
#include "os/guard/tracer.hpp"
#include "os/view/signals.hpp"

namespace plan {
namespace {

std::vector<char*> pointers_to(Strings& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

[[noreturn]] void become_command(const Program::Start& start, Streams streams) {
  ::setpgid(0, 0);  // A script that signals its own group must not reach the keeper.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGXFSZ}) std::signal(signal, SIG_DFL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  ::dup2(streams.output, STDOUT_FILENO);
  ::dup2(streams.errors, STDERR_FILENO);
  for (const auto& [name, value] : start.variables) ::setenv(name.c_str(), value.c_str(), 1);
  Strings words = start.command;
  Strings variables = whole_environment();
  if (start.guard != nullptr) {
    variables = start.guard->rules().environment_for(variables);
    start.guard->confine_this_process();
  }
  ::execvpe(words[0].c_str(), pointers_to(words).data(), pointers_to(variables).data());
  std::fputs(strf("cannot start {}: {}\n", in_quotes(words[0]), std::strerror(errno)).c_str(), stderr);
  ::_exit(127);
}

// Orphans become the keeper's children, so killing those again and again empties the tree.
void end_all_descendants() {
  constexpr Seconds kMostTime(30);  // A process can be stuck inside the driver.
  const auto started = std::chrono::steady_clock::now();
  for (pid_t ended = 0; (ended = ::waitpid(-1, nullptr, WNOHANG | __WALL)) >= 0;) {
    if (ended > 0) continue;
    if (std::chrono::steady_clock::now() > started + kMostTime) return;
    for (const view::ProcessFacts& process : view::all_processes()) {
      if (process.parent == ::getpid()) ::kill(process.id, SIGKILL);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

// Traced calls come in bursts, as when the loader seeks a library, and waking a processor from sleep takes
// about as long as mediating one. So the keeper looks for the next one for a moment before it sleeps.
int next_signal(const sigset_t& awaited) {
  constexpr std::chrono::microseconds kAwakeTime(100);
  const timespec at_once{};
  for (const auto end = std::chrono::steady_clock::now() + kAwakeTime;
       std::chrono::steady_clock::now() < end;) {
    if (const int signal = ::sigtimedwait(&awaited, nullptr, &at_once); signal > 0) return signal;
    ::sched_yield();
  }
  return ::sigwaitinfo(&awaited, nullptr);
}

void watch(pid_t command, std::optional<Tracer>& tracer, const sigset_t& awaited, const Channel& plan) {
  for (bool is_empty = false; next_signal(awaited) != SIGTERM;) {
    int status = 0;
    for (pid_t process = 0; !is_empty && (process = ::waitpid(-1, &status, WNOHANG | __WALL)) != 0;) {
      is_empty = process < 0;
      if (is_empty) plan.send(kNoProcessIsLeft);
      if (!is_empty && tracer) tracer->handle(process, status);
      if (process == command && !WIFSTOPPED(status)) plan.send(std::to_string(shell_status(status)));
      sigset_t pending;
      if (::sigpending(&pending) == 0 && ::sigismember(&pending, SIGTERM) == 1) return;
    }
  }
}

}  // namespace

void keep(const Program::Start& start, Streams streams, const Channel& plan) {
  const pid_t plan_process = ::getppid();
  sigset_t awaited;
  ::sigemptyset(&awaited);
  ::sigaddset(&awaited, SIGCHLD);
  ::sigaddset(&awaited, SIGTERM);
  ::sigprocmask(SIG_BLOCK, &awaited, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::setsid();
  try {
    const Child command([&](Channel& keeper) {
      if (keeper.receive()) become_command(start, streams);
    });
    std::optional<Tracer> tracer;
    if (start.guard != nullptr && start.guard->rules().is_traced)
      tracer.emplace(start.guard->rules(), command.id());
    command.send("start");
    plan.send(kKeeperIsReady);
    watch(command.id(), tracer, awaited, plan);
    end_all_descendants();
  } catch (const std::exception& error) {
    plan.send(error.what());
    end_all_descendants();
  }
  if (::getppid() != plan_process && start.guard != nullptr) start.guard->remove_scratch();
}

}  // namespace plan
