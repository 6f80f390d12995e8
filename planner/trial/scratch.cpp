#include "trial/scratch.hpp"

#include <sys/statvfs.h>

#include "base/embedded.hpp"
#include "gpu/simulation.hpp"
#include "os/files.hpp"

namespace plan {
namespace {

namespace fs = std::filesystem;

// Any Python may read this, so it is in the language of them all.
constexpr std::string_view kSiteCustomize = R"(import sys
if sys.version_info >= (3, 8):
    from gpuplan_hook.start import start
    start()
)";

// The hook sees to the two trackers that scripts most often switch on in their own code.
const std::map<std::string, std::string>& trackers_off() {
  static const std::map<std::string, std::string> variables = {
      {"WANDB_MODE", "disabled"},        {"COMET_START_ONLINE", "0"},
      {"COMET_AUTO_LOG_DISABLE", "1"},   {"NEPTUNE_MODE", "debug"},
      {"CLEARML_OFFLINE_MODE", "1"},     {"SWANLAB_MODE", "disabled"},
      {"HF_HUB_DISABLE_TELEMETRY", "1"}, {"MLFLOW_DISABLE_TELEMETRY", "true"},
      {"YOLO_OFFLINE", "true"},          {"YOLO_AUTOINSTALL", "false"}};
  return variables;
}

std::string before_inherited(const std::string& ours, const char* variable) {
  const std::string inherited = environment(variable);
  return inherited.empty() ? ours : ours + ":" + inherited;
}

// Downloads, and the bytecode of installed packages. No trainer resumes from these, and each launch would be
// slow without them.
bool is_worth_keeping(const fs::path& folder) {
  const std::string cache = environment("XDG_CACHE_HOME");
  const std::string name = folder.filename();
  if (name == "__pycache__") return has_text(folder.string(), "/lib/python3");
  return has_item(Strings{"torch", "huggingface", "matplotlib"}, name) &&
         folder.parent_path() ==
             fs::weakly_canonical(cache.empty() ? environment("HOME") + "/.cache" : cache);
}

}  // namespace

Scratch::Scratch() {
  // The loader would skip the file guard with a mere warning.
  struct statvfs file_system {};
  ::statvfs(folder().c_str(), &file_system);
  if ((file_system.f_flag & ST_NOEXEC) != 0 || folder().string().find_first_of(" :") != std::string::npos) {
    throw MachineError(
        strf("no library can be preloaded from {}. Set TMPDIR to a folder that may hold programs, "
             "with no space or colon in its path",
             in_quotes(folder().parent_path().string())));
  }
  folder_.unpack("python/gpuplan/hook/", "hook/gpuplan_hook");
  folder_.write("hook/sitecustomize.py", kSiteCustomize);
  folder_.write("file_guard.so", embedded_files().at("file_guard.so"));
  folder_.write("simulated_card.so", simulated_card_named("libcuda.so.1"));
}

fs::path Scratch::changes_to(const fs::path& path) const {
  return folder() / "changes" / path.relative_path();
}

void Scratch::forget_last_launch() const {
  const fs::path old = folder() / "old";
  std::error_code absent;
  fs::rename(folder() / "changes", old, absent);
  for (const char* name : {"changes", "reports", "tmp"}) {
    fs::remove_all(folder() / name);
    fs::create_directory(folder() / name);
  }
  std::vector<fs::path> kept;
  for (auto item = fs::recursive_directory_iterator(old, absent); item != end(item); ++item) {
    const fs::path path = "/" / item->path().lexically_relative(old);
    if (item->is_symlink() || !is_worth_keeping(path)) continue;
    kept.push_back(path);
    item.disable_recursion_pending();
  }
  for (const fs::path& path : kept) {
    fs::create_directories(changes_to(path).parent_path());
    fs::rename(old / path.relative_path(), changes_to(path));
  }
  fs::remove_all(old);
}

void Scratch::lay_over(const std::string& path, const std::string& bytes) const {
  const fs::path copy = changes_to(fs::canonical(path));
  folder_.write(copy, bytes);
  fs::permissions(copy, fs::status(path).permissions());
}

std::map<std::string, std::string> Scratch::variables(const std::string& cards) const {
  const auto inside = [this](const char* name) { return (folder() / name).string(); };
  const std::string libraries =
      inside("file_guard.so") + (cards.empty() ? "" : ":" + inside("simulated_card.so"));
  std::map<std::string, std::string> variables = {
      {"LD_PRELOAD", before_inherited(libraries, "LD_PRELOAD")},
      {"PYTHONPATH", before_inherited(inside("hook"), "PYTHONPATH")},
      {"PYTHONUNBUFFERED", "1"},
      {"PYTHONFAULTHANDLER", "1"},
      {"PYTHONDONTWRITEBYTECODE", ""},
      {"PLAN_TRIAL_SCRATCH", folder()},
      {"PLAN_TRIAL_REPORTS", inside("reports")},
      {"TMPDIR", inside("tmp")},
      {"TRITON_CACHE_DIR", inside("triton")},
      {"TORCHINDUCTOR_CACHE_DIR", inside("inductor")},
      {"MLFLOW_TRACKING_URI", "sqlite:///" + inside("tmp/mlflow.db")}};
  if (!cards.empty()) variables["PLAN_SIMULATED_CARDS"] = cards;
  variables.insert(trackers_off().begin(), trackers_off().end());
  return variables;
}

Strings Scratch::report_paths() const {
  Strings paths;
  for (const auto& entry : fs::directory_iterator(folder() / "reports")) {
    if (entry.path().extension() == ".json") paths.push_back(entry.path());
  }
  return paths;
}

}  // namespace plan
