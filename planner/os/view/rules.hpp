#pragma once

#include <string>
#include <vector>

namespace plan::view {

inline constexpr const char* kSharedMemoryFolder = "/dev/shm";
inline constexpr const char* kLibraryName = "file_guard.so";

// What the job's processes must know about their guard. It is a file beside the preloaded library, since a
// process may lose its environment.
struct Rules {
  std::string scratch;
  // For changes under /dev/shm, which have to be in memory. It is `scratch` where that cannot be had.
  std::string memory_scratch;
  long plan_process = 0;
  bool is_traced = false;
  bool allows_network = false;
  bool notes_openings = false;
  std::vector<std::string> own_addresses;  // As inet_ntop spells them.
  std::vector<std::string> taken_ports;    // By servers that were there before the job.
  // NAME=VALUE, for every program of the job. The second kind goes in front of the program's own list.
  std::vector<std::string> variables;
  std::vector<std::string> list_variables;

  // A line for each place that the job was kept from reaching.
  std::string refusals_path() const { return scratch + "/refusals"; }
  // A line for each download, with its size in bytes.
  std::string downloads_path() const { return scratch + "/downloads"; }

  // Each file that the job has opened or tried to, ended by a zero byte.
  std::string openings_path() const { return scratch + "/openings"; }

  void save() const;  // Throws std::system_error.
  static Rules load(const std::string& scratch);

  // The environment that a program gets, for the one that it was to be given.
  std::vector<std::string> environment_for(std::vector<std::string> given) const;
};

}  // namespace plan::view
