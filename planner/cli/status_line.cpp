#include "cli/status_line.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <utility>

#include "cli/printing.hpp"
#include "os/files.hpp"

namespace plan {
namespace {

constexpr Seconds kQuietAtFirst(1);
constexpr Seconds kBetweenPaintings(0.25);
constexpr const char* kWipe = "\x1b[K";

// A line that wrapped could not be painted over.
size_t columns_of(int terminal) {
  constexpr size_t kUsualColumns = 80;
  winsize size{};
  return ::ioctl(terminal, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : kUsualColumns;
}

// The cursor stays at the start of the line, so that whatever else is printed goes over it.
void paint_until_closed(Channel& channel, int terminal) {
  const auto started = std::chrono::steady_clock::now();
  std::string doing;
  std::string shown;
  const auto show = [&](const std::string& line) {
    const std::string bytes = strf("{}{}\r", kWipe, line.substr(0, columns_of(terminal) - 1));
    if (std::exchange(shown, line) != line) std::ignore = ::write(terminal, bytes.data(), bytes.size());
  };
  for (;;) {
    if (channel.has_news_within(kBetweenPaintings)) {
      const std::optional<std::string> line = channel.receive();
      if (!line) return show("");
      doing = *line;
    }
    const Seconds elapsed = std::chrono::steady_clock::now() - started;
    if (elapsed >= kQuietAtFirst) show(strf("[{} s] {}", static_cast<int>(elapsed.count()), doing));
  }
}

}  // namespace

StatusLine::StatusLine() : is_terminal_(::isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb") {}

void StatusLine::stage(const std::string& doing) {
  if (!is_terminal_ || std::exchange(last_, doing) == doing) return;
  if (painter_ == nullptr) {
    const int terminal = ::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);  // A child's own is silenced.
    painter_ =
        std::make_unique<Child>([terminal](Channel& channel) { paint_until_closed(channel, terminal); });
    ::close(terminal);
  }
  painter_->send(replace_all(doing, "\n", " "));
}

void StatusLine::progress(const std::string& doing, double part) {
  if (is_terminal_) return stage(part < 1 ? strf("{}: {:.0f}%", doing, 100 * part) : "working out what fits");
  if (std::exchange(last_, doing) != doing) remark(doing);
}

void StatusLine::remark(const std::string& line) const {
  print_message(strf("{}{}\n", painter_ != nullptr ? kWipe : "", line));
}

}  // namespace plan
