#pragma once

#include <filesystem>
#include <string_view>

namespace plan {

// A private folder, for the length of a scope. Throws MachineError.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::filesystem::path& parent);
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }  // Absolute, and through no link.

  void write(const std::filesystem::path& name, std::string_view bytes) const;
  // Writes the embedded files of one folder of the repository into `into`.
  void unpack(std::string_view from, const std::filesystem::path& into) const;

 private:
  std::filesystem::path path_;
};

std::filesystem::path usual_temporary_folder();  // $TMPDIR, or else /tmp.

// Whatever the modes of the folders inside. Failing is no error.
void remove_tree(const std::filesystem::path& folder);

}  // namespace plan
