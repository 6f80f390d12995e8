#include "os/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <set>
#include <thread>

#include "os/files.hpp"

namespace plan {
namespace {

constexpr size_t kReadBytes = 16384;

std::set<pid_t>& own_children() {
  static std::set<pid_t> running;
  return running;
}

void silence(int descriptor) { ::dup2(::open("/dev/null", O_WRONLY | O_CLOEXEC), descriptor); }

}  // namespace

Channel::Channel(int descriptor) : descriptor_(descriptor), owner_(::getpid()) {}

Channel::~Channel() {
  if (owner_ == ::getpid())
    ::shutdown(descriptor_, SHUT_RDWR);  // Later children hold copies of the descriptor.
  ::close(descriptor_);
}

void Channel::send(const std::string& line) const {
  const std::string message = line + '\n';
  for (size_t sent = 0; sent < message.size();) {
    const ssize_t count = ::send(descriptor_, message.data() + sent, message.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;  // The next receive reports it.
    sent += std::max<ssize_t>(count, 0);
  }
}

bool Channel::has_news_within(Seconds patience) const {
  if (pending_.find('\n') != std::string::npos) return true;
  pollfd waiting{descriptor_, POLLIN, 0};
  return TEMP_FAILURE_RETRY(::poll(&waiting, 1, static_cast<int>(patience.count() * 1000))) != 0;
}

std::optional<std::string> Channel::receive(std::optional<Seconds> patience) {
  size_t end = pending_.find('\n');
  while (end == std::string::npos) {
    if (patience && !has_news_within(*patience)) {
      throw ChildLost(strf("hung: no answer within the time limit of {:g} s", patience->count()));
    }
    std::array<char, kReadBytes> buffer{};
    const ssize_t count = ::read(descriptor_, buffer.data(), buffer.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return std::nullopt;
    pending_.append(buffer.data(), count);
    end = pending_.find('\n');
  }
  std::string line = pending_.substr(0, end);
  pending_.erase(0, end + 1);
  return line;
}

Child::Child(const std::function<void(Channel&)>& body) : parent_(::getpid()) {
  std::array<int, 2> ends{};
  std::fflush(nullptr);
  pid_ = ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? ::fork() : -1;
  if (pid_ < 0) throw MachineError(strf("cannot start a child process: {}", std::strerror(errno)));
  ::close(ends[pid_ == 0 ? 0 : 1]);
  channel_.emplace(ends[pid_ == 0 ? 1 : 0]);
  if (pid_ != 0) {
    own_children().insert(pid_);
    return;
  }
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent_) ::_exit(1);
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::dup2(STDERR_FILENO, STDOUT_FILENO);  // Libraries print, and standard output is for the result.
  if (environment("PLAN_DEBUG").empty()) {
    silence(STDOUT_FILENO);
    silence(STDERR_FILENO);
  }
  own_children().clear();
  int status = 0;
  try {
    body(*channel_);
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    status = 1;
  }
  // No destructor will end them, and in a container there may be nobody to collect orphans.
  for (const pid_t child : own_children()) {
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
  }
  ::_exit(status);
}

Child::~Child() {
  channel_.reset();  // Tells it to clean up and leave.
  if (!is_inherited()) reap(Seconds(2));
}

bool Child::is_inherited() const { return parent_ != ::getpid(); }

int Child::reap(Seconds grace) {
  int status = 0;
  const auto deadline = std::chrono::steady_clock::now() + grace;
  while (pid_ > 0 && ::waitpid(pid_, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() >= deadline) ::kill(pid_, SIGKILL);
    if (std::chrono::steady_clock::now() >= deadline + Seconds(10)) break;  // Stuck inside the driver.
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  own_children().erase(pid_);
  pid_ = -1;
  return status;
}

std::string Child::receive(std::optional<Seconds> patience) {
  try {
    if (auto line = channel_->receive(patience)) return *line;
  } catch (const ChildLost&) {
    reap(Seconds(0));
    throw;
  }
  const int status = reap(Seconds(2));
  throw ChildLost(WIFSIGNALED(status) ? strf("crashed ({})", ::strsignal(WTERMSIG(status)))
                                      : strf("stopped with status {}", WEXITSTATUS(status)));
}

}  // namespace plan
