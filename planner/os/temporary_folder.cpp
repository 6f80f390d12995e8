#include "os/temporary_folder.hpp"

#include <fstream>

#include "base/embedded.hpp"
#include "base/text.hpp"

namespace plan {

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "plan-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) throw MachineError("cannot make a temporary folder; set TMPDIR");
  path_ = std::filesystem::canonical(pattern);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code error;
  std::filesystem::remove_all(path_, error);
}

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
