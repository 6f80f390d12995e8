#include "workflow/resolve/import_cache.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <nlohmann/json.hpp>
#include <set>

#include "os/files.hpp"

#include "os/python.hpp"

namespace plan {
namespace {

using RecordKind = ImportRecord::Kind;

constexpr const char* kImportKey = "import";
constexpr int64_t kNanosecondsInSecond = 1'000'000'000;
// Some file systems keep times to two seconds, so a file that is this fresh may change without its time.
constexpr int64_t kCoarsestFileTime = 2 * kNanosecondsInSecond;

// Python and PyTorch read these before the importer can watch, or from C.
std::string settings_from_environment() {
  std::set<std::string> settings;
  for (const std::string& entry : whole_environment()) {
    if (fits_any({"PYTHON*", "PYTORCH_*", "TORCH_*", "LD_*", "PLAN_GUARD=*"}, entry)) settings.insert(entry);
  }
  return digest_of(join(settings, "\n"));
}

struct FileStatus {
  explicit FileStatus(const std::string& path) : exists(::stat(path.c_str(), &status) == 0) {}

  bool is_regular() const { return exists && S_ISREG(status.st_mode); }
  // No program can set this time back, as it can the time of modification.
  int64_t changed_nanoseconds() const {
    return status.st_ctim.tv_sec * kNanosecondsInSecond + status.st_ctim.tv_nsec;
  }
  std::string stamp() const { return strf("{} {} {}", status.st_ino, status.st_size, changed_nanoseconds()); }

  struct stat status {};
  bool exists;
};

// A file too large for a source, such as weights or a library, goes by its stamp.
std::string contents_of(const std::string& path) {
  const FileStatus file(path);
  if (!file.is_regular()) return file.exists ? "no regular file" : "absent";
  if (file.status.st_size > limits::kFileBytes || ::access(path.c_str(), R_OK) != 0) return file.stamp();
  return digest_of(read_bytes(path, limits::kTensorBytes));
}

bool is_about_a_file(const ImportRecord& record) {
  return record.kind == RecordKind::file || record.kind == RecordKind::probed;
}

// These change by themselves. Bytecode follows its source, which is among the records too.
bool is_left_out(const ImportRecord& record) {
  // Only devices, since /dev/shm holds ordinary files and /dev/fd leads to them.
  if (record.text.starts_with("/dev/")) return S_ISCHR(FileStatus(record.text).status.st_mode);
  return fits_any({"/proc/*", "/sys/*", "*.cpython-*.pyc*"}, record.text);
}

// Says in a few bytes how each thing stands that an import depended on.
class StateReader {
 public:
  explicit StateReader(const std::vector<ImportRecord>& records) {
    for (const ImportRecord& record : records) {
      if (record.kind == RecordKind::module) modules_.insert(record.text);
    }
  }

  std::string state_of(const ImportRecord& record) const {
    if (is_left_out(record)) return "";
    if (is_about_a_file(record)) return contents_of(record.text);
    if (record.kind == RecordKind::variable) {
      const char* value = std::getenv(record.text.c_str());
      return value == nullptr ? "unset" : digest_of(value);  // It may be a secret.
    }
    if (record.kind != RecordKind::folder && record.kind != RecordKind::module_folder) return "";
    Strings names;
    for (const std::string& path : entries_starting_with(record.text, "")) {
      const std::string name = path.substr(path.rfind('/') + 1);
      if (record.kind == RecordKind::folder || could_be_imported(name)) names.push_back(name);
    }
    return digest_of(join(names, "/"));
  }

 private:
  // So that a report which is written beside the module does not count as a change.
  bool could_be_imported(const std::string& name) const {
    const size_t dot = name.find('.');
    const bool is_module =
        dot == std::string::npos || name.ends_with(".py") || name.ends_with(".pyc") || name.ends_with(".so");
    return name.ends_with("-info") || name.ends_with(".pth") ||
           (is_module && modules_.contains(name.substr(0, dot)));
  }

  std::set<std::string> modules_;
};

}  // namespace

ImportCache::ImportCache(const std::string& request, bool enabled)
    : cache_(strf("import by {} with {} of {}", file_identity("/proc/self/exe"), settings_from_environment(),
                  request),
             enabled),
      started_nanoseconds_(
          std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count()) {}

// The entry is the description, then each record's kind, text, state and file stamp, and then the guard.
std::optional<Imported> ImportCache::find() const {
  const std::optional<std::string> text = cache_.find(kImportKey);
  if (!text) return std::nullopt;
  const nlohmann::json entry = nlohmann::json::parse(*text);
  Imported imported{.description = entry.at(0), .guard = entry.at(2)};
  for (const nlohmann::json& row : entry.at(1))
    imported.records.push_back({.kind = row.at(0), .text = row.at(1)});
  const StateReader reader(imported.records);
  for (size_t i = 0; i < imported.records.size(); ++i) {
    const ImportRecord& record = imported.records[i];
    const nlohmann::json& row = entry[1][i];
    // Thousands of PyTorch's files are among them, and one that nothing has touched need not be read.
    const bool is_untouched = is_about_a_file(record) && row.at(3) == FileStatus(record.text).stamp();
    if (!is_untouched && row.at(2) != reader.state_of(record)) return std::nullopt;
  }
  return imported;
}

void ImportCache::store(const Imported& imported) {
  const StateReader reader(imported.records);
  nlohmann::json rows = nlohmann::json::array();
  for (const ImportRecord& record : imported.records) {
    if (record.kind == RecordKind::unrepeatable) return;
    const std::string state = reader.state_of(record);
    std::string stamp;
    if (const FileStatus file(record.text);
        is_about_a_file(record) && !is_left_out(record) && file.exists && !S_ISDIR(file.status.st_mode)) {
      if (!file.is_regular() || file.changed_nanoseconds() >= started_nanoseconds_) return;
      if (file.changed_nanoseconds() < started_nanoseconds_ - kCoarsestFileTime) stamp = file.stamp();
    }
    rows.push_back({record.kind, record.text, state, stamp});
  }
  // A name that is not UTF-8 comes back as that of no file, and so the module is imported again.
  cache_.store(kImportKey, nlohmann::json::array({imported.description, rows, imported.guard})
                               .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace plan
