#include "trial/trial_log.hpp"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>

#include "base/terminal_codes.hpp"
#include "os/cache.hpp"
#include "os/python.hpp"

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

TrialLog::TrialLog() {
  constexpr size_t kKeptLogs = 20;
  const std::string cache = cache_folder();
  const std::string folder =
      cache.empty() ? std::filesystem::temp_directory_path().string() : cache + "/trials";
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  const Strings earlier = entries_starting_with(folder, "plan-trial-");
  for (size_t i = 0; i + kKeptLogs <= earlier.size(); ++i) std::filesystem::remove(earlier[i], error);
  path_ = strf("{}/plan-trial-{}-{}.log", folder, std::time(nullptr), ::getpid());
  if (!std::ofstream(path_))
    throw MachineError(strf("cannot write {}; set XDG_CACHE_HOME to a folder of yours", in_quotes(path_)));
  std::filesystem::permissions(path_,
                               std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
}

void TrialLog::begin_launch(const std::string& command_line) {
  std::ofstream(path_, std::ios::app) << "\n$ " << command_line << '\n';
  launch_offset_ = static_cast<std::streamoff>(std::filesystem::file_size(path_));
}

std::string TrialLog::end_of_launch() const {
  constexpr std::streamoff kMostBytes = 8192;
  constexpr size_t kMostLines = 30;
  std::ifstream file(path_, std::ios::ate);
  file.seekg(std::max<std::streamoff>(launch_offset_, file.tellg() - kMostBytes));
  Strings lines;
  for (std::string line; std::getline(file, line);) {
    line = without_colours(line);
    // A progress bar redraws its line.
    const Strings drawings = split(trim(line), '\r');
    if (!drawings.back().empty()) lines.push_back("  | " + (drawings.size() > 1 ? drawings.back() : line));
  }
  if (lines.size() > kMostLines) lines.erase(lines.begin(), lines.end() - kMostLines);
  return join(lines, "\n");
}

}  // namespace plan
