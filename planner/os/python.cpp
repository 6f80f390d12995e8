#include "os/python.hpp"

#include <unistd.h>

#include <filesystem>

#include "os/files.hpp"
#include "os/program.hpp"

namespace plan {
namespace {

bool is_program(const std::string& path) { return is_file(path) && ::access(path.c_str(), X_OK) == 0; }

std::string find_program(const std::string& name) {
  if (has_text(name, "/")) return is_program(name) ? name : "";
  for (const std::string& folder : split(environment("PATH"), ':')) {
    std::string path = strf("{}/{}", folder, name);
    if (!folder.empty() && is_program(path)) return path;
  }
  return "";
}

// A self-contained virtual environment can be read off the disk, which is quicker than starting Python.
Strings virtual_environment_folders(const std::string& executable) {
  const std::string root = std::filesystem::path(executable).parent_path().parent_path();
  const std::string settings = root + "/pyvenv.cfg";
  if (!is_file(settings) || !environment("PYTHONPATH").empty() ||
      has_text(read_bytes(settings), "include-system-site-packages = true")) {
    return {};
  }
  Strings folders = entries_starting_with(root + "/lib", "python3");
  for (std::string& folder : folders) folder += "/site-packages";
  return folders;
}

}  // namespace

Strings entries_starting_with(const std::string& folder, std::string_view prefix) {
  Strings paths;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (entry.path().filename().string().starts_with(prefix)) paths.push_back(entry.path());
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

PythonEnvironment::PythonEnvironment(const std::string& requested) {
  if (!requested.empty()) {
    executable_ = find_program(requested);
    if (executable_.empty()) throw InputError(strf("--python {} is not a program", in_quotes(requested)));
    return;
  }
  const std::string active = environment("VIRTUAL_ENV");
  for (const std::string& name : Strings{environment("PLAN_PYTHON"),
                                         active.empty() ? "" : active + "/bin/python", "python3", "python"}) {
    if (executable_.empty() && !name.empty()) executable_ = find_program(name);
  }
}

const Strings& PythonEnvironment::package_folders() {
  if (package_folders_) return *package_folders_;
  Strings& folders = package_folders_.emplace();
  if (executable_.empty()) return folders;
  folders = virtual_environment_folders(executable_);
  if (folders.empty()) {
    // -B, or it would leave bytecode behind.
    folders = split(output_of({executable_, "-B", "-c", "import sys; print('\\n'.join(sys.path))"}), '\n');
    std::erase(folders, "");
  }
  return folders;
}

std::optional<std::string> PythonEnvironment::version_of(const std::string& package) {
  for (const std::string& folder : package_folders()) {
    for (const std::string& path : entries_starting_with(folder, package + "-")) {
      if (!path.ends_with(".dist-info") && !path.ends_with(".egg-info")) continue;
      return split(std::filesystem::path(path).stem().string(), '-')[1];
    }
  }
  return std::nullopt;
}

}  // namespace plan
