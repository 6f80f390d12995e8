#include "trial/trial_log.hpp"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>

#include "base/terminal_codes.hpp"
#include "os/cache.hpp"
#include "os/files.hpp"
#include "os/temporary_folder.hpp"
#include "trial/command.hpp"

namespace plan {
namespace {

std::string without_colours(std::string_view line) {
  std::string plain;
  while (!line.empty()) {
    const size_t code_bytes = terminal_code_bytes(line);
    if (code_bytes == 0) plain += line[0];
    line.remove_prefix(std::max<size_t>(code_bytes, 1));
  }
  return plain;
}

}  // namespace

TrialLog::TrialLog(const Strings& command) : secrets_(command, whole_environment()) {
  const std::string folder = cache_folder().empty() ? usual_temporary_folder().string() : trial_log_folder();
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  path_ = strf("{}/plan-trial-{}-{}.log", folder, std::time(nullptr), ::getpid());
  // Not kept open, or the command would inherit a way to write there.
  if (!std::ofstream(path_))
    throw MachineError(strf("cannot write {}; set XDG_CACHE_HOME to a folder of yours", in_quotes(path_)));
  std::filesystem::permissions(path_,
                               std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
}

void TrialLog::begin_launch(const Strings& command) {
  flush();
  write(strf("\n$ {}\n", secrets_.whole(shell_line(without_secrets(command)))));
  last_output_.clear();
}

void TrialLog::write(const std::string& text) {
  constexpr size_t kMostShownBytes = 8192;
  last_output_ += text;
  last_output_.erase(0, last_output_.size() - std::min(last_output_.size(), kMostShownBytes));
  // The end is what matters, and `plan explain` takes no larger file.
  const bool is_full = size_bytes_ + std::ssize(text) > limits::kLogOrProfileBytes;
  const std::string bytes = is_full ? "[Earlier output was dropped.]\n" + last_output_ : text;
  size_bytes_ = (is_full ? 0 : size_bytes_) + std::ssize(bytes);
  std::ofstream(path_, is_full ? std::ios::trunc : std::ios::app) << bytes;
}

std::string TrialLog::end_of_launch() {
  constexpr size_t kMostLines = 30;
  flush();
  Strings lines;
  for (std::string line : split(last_output_, '\n')) {
    line = without_colours(line);
    // A progress bar redraws its line.
    const Strings drawings = split(trim(line), '\r');
    if (!drawings.back().empty()) lines.push_back("  | " + (drawings.size() > 1 ? drawings.back() : line));
  }
  if (lines.size() > kMostLines) lines.erase(lines.begin(), lines.end() - kMostLines);
  return join(lines, "\n");
}

}  // namespace plan
