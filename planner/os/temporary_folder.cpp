#include "os/temporary_folder.hpp"

#include <fstream>

#include "base/embedded.hpp"
#include "base/text.hpp"
#include "os/files.hpp"

namespace plan {

std::filesystem::path usual_temporary_folder() {
  const std::string chosen = environment("TMPDIR");
  return chosen.empty() ? "/tmp" : chosen;
}

void remove_tree(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  std::error_code error;
  fs::remove_all(folder, error);
  if (!error) return;
  fs::permissions(folder, fs::perms::owner_all, error);
  for (fs::recursive_directory_iterator item(folder, error); item != end(item); item.increment(error)) {
    if (fs::is_directory(item->symlink_status(error))) fs::permissions(*item, fs::perms::owner_all, error);
  }
  fs::remove_all(folder, error);
}

TemporaryFolder::TemporaryFolder(const std::filesystem::path& parent) {
  std::string pattern = parent / "plan-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) throw MachineError("cannot make a temporary folder; set TMPDIR");
  path_ = std::filesystem::canonical(pattern);
}

TemporaryFolder::~TemporaryFolder() { remove_tree(path_); }

void TemporaryFolder::write(const std::filesystem::path& name, std::string_view bytes) const {
  const std::filesystem::path file = path_ / name;
  std::filesystem::create_directories(file.parent_path());
  if (!(std::ofstream(file) << bytes << std::flush))
    throw MachineError(
        strf("cannot write in {}; set TMPDIR to a folder with room", in_quotes(path_.string())));
}

void TemporaryFolder::unpack(std::string_view from, const std::filesystem::path& into) const {
  for (const auto& [name, bytes] : embedded_files()) {
    if (name.starts_with(from)) write(into / name.substr(from.size()), bytes);
  }
}

}  // namespace plan
