#include "carried/guard/this_process.hpp"

#include <fcntl.h>
#include <nss.h>
#include <sys/file.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <list>

namespace plan::guard {
namespace {

using view::Action;
using view::Pass;
using view::SystemCall;
using view::Word;

std::atomic<view::Mediator*> started_mediator;

class ThisThread : public view::Caller {
 public:
  explicit ThisThread(bool opens_through_us) : opens_through_us_(opens_through_us) {}

  pid_t thread() const override { return view::kThisThread; }
  bool has_library() const override { return opens_through_us_; }

  std::vector<std::string> environment() const override {
    std::vector<std::string> entries;
    for (char** entry = ::environ; entry != nullptr && *entry != nullptr; ++entry)
      entries.emplace_back(*entry);
    return entries;
  }

  void read(Word address, void* bytes, size_t size) const override { std::memcpy(bytes, at(address), size); }
  void write(Word address, const void* bytes, size_t size) const override {
    std::memcpy(at(address), bytes, size);
  }
  std::string text_at(Word address) const override { return at(address); }
  Word place(const std::string& bytes) override { return view::as_word(placed_.emplace_back(bytes)); }

 private:
  static char* at(Word address) {
    if (address == 0) view::fail(EFAULT);
    return std::bit_cast<char*>(address);
  }

  bool opens_through_us_;
  std::list<std::string> placed_;
};

// With no tracer, the job's processes take turns at changing the overlay.
class TurnToChange {
 public:
  TurnToChange() {
    // A signal's handler may come in during this thread's own turn.
    if (depth++ > 0) return;
    file_ = view::kernel(SYS_openat, AT_FDCWD, mediator().rules().scratch + "/rules", O_RDONLY | O_CLOEXEC);
    while (view::kernel(SYS_flock, file_, LOCK_EX) == -EINTR) continue;
  }

  ~TurnToChange() {
    if (--depth > 0) return;
    view::kernel(SYS_flock, file_, LOCK_UN);  // A child that was forked meanwhile has the descriptor too.
    view::kernel(SYS_close, file_);
  }

  TurnToChange(const TurnToChange&) = delete;
  TurnToChange& operator=(const TurnToChange&) = delete;

 private:
  static inline thread_local int depth = 0;
  long file_ = -1;
};

// These are mediated here even under the tracer, which cannot see a proxy that a program has named itself.
bool reaches_a_socket(const SystemCall& call) {
  const Action action = view::rule_for(call.number)->action;
  return action == Action::connect || action == Action::send;
}

// Throws NeedsLeaveToChange where the call is the tracer's to mediate.
view::Settled mediate_here(ThisThread& caller, SystemCall& call) {
  const bool is_traced = mediator().rules().is_traced;
  if (!view::may_change_something(call) || reaches_a_socket(call)) {
    const SystemCall asked = call;
    try {
      return mediator().mediate(caller, call, false);
    } catch (const view::NeedsLeaveToChange&) {
      call = asked;
    }
  }
  if (is_traced) throw view::NeedsLeaveToChange();
  const TurnToChange turn;
  return mediator().mediate(caller, call, true);
}

// Python looks at tens of thousands of paths as it starts, nearly all in folders that the job never changes.
// Only a link could lead elsewhere from one of those.
view::Settled read_untouched(const SystemCall& call) {
  if (call.number != SYS_newfstatat && call.number != SYS_openat) return std::nullopt;
  const auto* path = std::bit_cast<const char*>(call.arguments[1]);
  if (path == nullptr || !mediator().overlay().is_in_untouched_folder(path)) return std::nullopt;
  struct stat own {};
  auto* status = call.number == SYS_newfstatat ? std::bit_cast<struct stat*>(call.arguments[2]) : &own;
  const long result = view::kernel(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
  if (result == 0 && S_ISLNK(status->st_mode)) return std::nullopt;
  return result < 0 || call.number == SYS_newfstatat ? result : view::make(call, Pass::mediated);
}

view::Mediator* start() {
  Dl_info library{};
  ::dladdr(reinterpret_cast<void*>(&start), &library);
  const std::string path = library.dli_fname;
  try {
    return new view::Mediator(view::Rules::load(path.substr(0, path.rfind('/'))));
  } catch (const std::exception&) {
    std::fputs("plan: this process has lost its guard, and so may not run\n", stderr);
    ::_exit(127);
  }
}

[[gnu::constructor]] void start_before_main() {
  started_mediator = &mediator();
  if (!mediator().rules().allows_network) ::__nss_configure_lookup("hosts", "files");
}

}  // namespace

// The hook looks for this, and stops a process that has lost the library.
extern "C" [[gnu::visibility("default")]] void plan_files_are_guarded() {}

// Never destroyed, since files are still written while a process ends.
view::Mediator& mediator() {
  static view::Mediator* const only = start();
  return *only;
}

view::Mediator* mediator_if_started() { return started_mediator; }

long with_errno(long result) {
  constexpr long kMostErrno = 4095;
  if (result >= 0 || result < -kMostErrno) return result;
  errno = static_cast<int>(-result);
  return -1;
}

long make_guarded(const SystemCall& call) {
  SystemCall newest = view::in_newest_form(call);
  const bool changes = view::may_change_something(newest);
  // Mediating allocates, and an allocator reads its settings before it can.
  if (!changes && mediator_if_started() == nullptr) return with_errno(view::make(call, Pass::none));
  if (changes && mediator().rules().is_traced && !reaches_a_socket(newest))
    return with_errno(view::make(call, Pass::from_library));
  if (const view::Settled result = changes ? std::nullopt : read_untouched(newest))
    return with_errno(*result);
  ThisThread caller(true);
  try {
    const view::Settled result = mediate_here(caller, newest);
    return with_errno(result ? *result : view::make(newest, Pass::mediated));
  } catch (const view::NeedsLeaveToChange&) {
    return with_errno(view::make(call, Pass::from_library));
  }
}

bool with_real_path(const SystemCall& like, const std::function<void(const char*)>& use) {
  SystemCall call = like;
  ThisThread caller(false);
  if (!mediator().rules().is_traced) {
    if (const view::Settled result = mediate_here(caller, call)) return with_errno(*result) >= 0;
  }
  use(std::bit_cast<const char*>(call.arguments[view::rule_for(call.number)->path_at]));
  return true;
}

}  // namespace plan::guard
