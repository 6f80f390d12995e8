#include "trial/process_tree.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/numbers.hpp"

namespace plan {
namespace {

constexpr int kPollMilliseconds = 20;
constexpr int kTreeIsEmpty = -1;  // The keeper's other messages are the command's status.

volatile std::sig_atomic_t interrupting_signal = 0;

bool has_news(int connection) {
  pollfd waiting{connection, POLLIN, 0};
  return ::poll(&waiting, 1, kPollMilliseconds) > 0;
}

void tell(int connection, int message) { ::send(connection, &message, sizeof message, MSG_NOSIGNAL); }

[[noreturn]] void become_command(const ProcessTree::Start& start) {
  ::setpgid(0, 0);  // A script that signals its own group must not reach the keeper.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGXFSZ}) std::signal(signal, SIG_DFL);
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  for (const auto& [name, value] : start.variables) ::setenv(name.c_str(), value.c_str(), 1);
  become_program(start.command);
  std::fputs(strf("cannot start {}: {}\n", in_quotes(start.command[0]), std::strerror(errno)).c_str(),
             stderr);
  ::_exit(127);
}

std::string first_line(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  return line;
}

// Orphans become the keeper's children, so killing those again and again empties the tree.
void kill_children(bool spares_janitors) {
  std::error_code gone;
  for (const auto& process : std::filesystem::directory_iterator("/proc", gone)) {
    const std::optional<int64_t> pid = to_integer(process.path().filename().string());
    const std::string stat = pid ? first_line(process.path() / "stat") : "";
    const Strings after_name = split(stat.substr(stat.rfind(')') + 1), ' ');
    if (!pid || after_name.size() < 3 || to_integer(after_name[2]) != ::getpid()) continue;
    // These two remove the shared memory of the others, and then end by themselves.
    const std::string line = first_line(process.path() / "cmdline");
    if (spares_janitors && (has_text(line, "resource_tracker") || has_text(line, "torch_shm_manager")))
      continue;
    ::kill(static_cast<pid_t>(*pid), SIGKILL);
  }
}

void empty_tree() {
  constexpr Seconds kJanitorsTime(2);
  constexpr Seconds kMostTime(30);  // A process can be stuck inside the driver.
  const auto started = std::chrono::steady_clock::now();
  for (pid_t ended = 0; ended >= 0; ended = ::waitpid(-1, nullptr, WNOHANG)) {
    if (ended > 0) continue;
    const Seconds spent = std::chrono::steady_clock::now() - started;
    if (spent > kMostTime) return;
    kill_children(spent < kJanitorsTime);
    std::this_thread::sleep_for(std::chrono::milliseconds(kPollMilliseconds));
  }
}

[[noreturn]] void keep(const ProcessTree::Start& start, int connection) {
  ::setsid();
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const int log = ::open(start.log_path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  ::dup2(log, STDOUT_FILENO);
  ::dup2(log, STDERR_FILENO);
  const pid_t command = ::fork();
  if (command == 0) become_command(start);
  for (bool is_empty = false; !has_news(connection);) {
    int status = 0;
    pid_t ended = 0;
    while (!is_empty && (ended = ::waitpid(-1, &status, WNOHANG)) != 0) {
      is_empty = ended < 0;
      if (is_empty) tell(connection, kTreeIsEmpty);
      if (!is_empty && ended == command) tell(connection, shell_status(status));
    }
  }
  int message = 0;
  const bool is_plan_alive = ::read(connection, &message, sizeof message) > 0;
  empty_tree();
  std::error_code ignored;
  if (!is_plan_alive) std::filesystem::remove_all(start.scratch_folder, ignored);
  ::_exit(0);
}

}  // namespace

InterruptWatch::InterruptWatch() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP})
    earlier_handlers_[signal] = std::signal(signal, [](int caught) { interrupting_signal = caught; });
  if (earlier_handlers_[SIGHUP] == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // As under nohup.
}

InterruptWatch::~InterruptWatch() {
  for (const auto& [signal, handler] : earlier_handlers_) std::signal(signal, handler);
}

void InterruptWatch::throw_if_interrupted() {
  if (interrupting_signal != 0) throw Interrupted(interrupting_signal);
}

ProcessTree::ProcessTree(const Start& start) {
  std::array<int, 2> ends{};
  std::fflush(nullptr);
  keeper_ = ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? ::fork() : -1;
  if (keeper_ < 0) throw MachineError(strf("cannot start a child process: {}", std::strerror(errno)));
  ::close(ends[keeper_ == 0 ? 0 : 1]);
  if (keeper_ == 0) keep(start, ends[1]);
  connection_ = ends[0];
}

ProcessTree::~ProcessTree() {
  tell(connection_, 0);
  ::waitpid(keeper_, nullptr, 0);
  ::close(connection_);
}

void ProcessTree::wait_briefly() {
  if (!has_news(connection_)) return;
  int message = 0;
  if (::read(connection_, &message, sizeof message) <= 0)
    throw MachineError("the process that keeps the trial's command was killed");
  if (message == kTreeIsEmpty) {
    is_empty_ = true;
  } else {
    status_ = message;
  }
}

}  // namespace plan
