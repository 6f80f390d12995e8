#include "trial/trial_log.hpp"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>

#include "base/cache.hpp"
#include "base/python.hpp"

namespace plan {
namespace {

// A terminal's escape sequence ends with its first letter.
std::string without_colours(std::string_view line) {
  std::string plain;
  bool is_in_sequence = false;
  for (const char c : line) {
    if (!is_in_sequence && c != '\x1b') plain += c;
    is_in_sequence = c == '\x1b' || (is_in_sequence && std::isalpha(static_cast<unsigned char>(c)) == 0);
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
