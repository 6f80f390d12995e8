#include "cli/importing.hpp"

#include <filesystem>
#include <fstream>

#include "base/embedded.hpp"
#include "base/files.hpp"
#include "base/process.hpp"

namespace plan {
namespace {

namespace fs = std::filesystem;

// The importer's sources as a package in a private folder, for the length of a scope.
class UnpackedImporter {
 public:
  UnpackedImporter() : folder_(fs::temp_directory_path() / "plan-XXXXXX") {
    if (::mkdtemp(folder_.data()) == nullptr)
      throw MachineError("cannot make a temporary folder; set TMPDIR");
    const fs::path package = fs::path(folder_) / "gpuplan_importer";
    fs::create_directory(package);
    for (const auto& [path, text] : embedded_files()) {
      if (path.ends_with(".py")) std::ofstream(package / fs::path(path).filename()) << text;
    }
  }
  ~UnpackedImporter() {
    std::error_code error;
    fs::remove_all(folder_, error);
  }
  UnpackedImporter(const UnpackedImporter&) = delete;
  UnpackedImporter& operator=(const UnpackedImporter&) = delete;

  const std::string& folder() const { return folder_; }

 private:
  std::string folder_;
};

}  // namespace

bool is_import_source(const std::string& source) {
  return !is_file(source) &&
         (source.starts_with("torchvision:") || source.starts_with("timm:") || has_text(source, ".py:"));
}

std::string import_description(const std::string& source, const Options& options,
                               const PythonEnvironment& python) {
  if (!is_import_source(source)) {
    throw InputError(
        strf("cannot import {}; write torchvision:NAME, timm:NAME or FILE.py:CALLABLE", in_quotes(source)));
  }
  if (python.executable().empty())
    throw MachineError("importing needs a Python with PyTorch; name one with --python");
  const UnpackedImporter importer;
  Strings command = {
      python.executable(), "-c",
      "import sys; sys.path[0] = sys.argv.pop(1); from gpuplan_importer.main import main; main()",
      importer.folder(), "--source=" + source};
  if (options.has("--input"))
    command.push_back("--input=" + format_size(parse_size(options.text("--input"), "--input")));
  for (const auto& [name, value] : options.assignments("--set"))
    command.push_back(strf("--set={}={}", name, value));
  // It prints the description, or the reason it gave up.
  const ProgramResult result = run_program(command, true);
  if (result.status == 0) return result.output;
  const std::string reason(trim(result.output));
  if (result.status == 2) throw InputError(reason);
  throw MachineError(reason.empty() ? strf("{} stopped with status {}", python.executable(), result.status)
                                    : reason);
}

}  // namespace plan
