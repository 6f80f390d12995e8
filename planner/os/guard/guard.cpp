#include "os/guard/guard.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <utility>

#include <set>
#include "base/embedded.hpp"
#include "os/cache.hpp"
#include "os/files.hpp"
#include "os/guard/filter.hpp"
#include "os/guard/kept_files.hpp"
#include "os/guard/landlock.hpp"
#include "os/guard/local_network.hpp"
#include "os/view/overlay.hpp"

namespace plan {
namespace {

namespace fs = std::filesystem;

// Any Python may read this, so it is in the language of them all.
constexpr std::string_view kSiteCustomize = R"(import sys
if sys.version_info >= (3, 8):
    from gpuplan_hook.start import start
    start()
)";

// The hook sees to what a script switches on in its own code.
const std::map<std::string, std::string>& trackers_off() {
  static const std::map<std::string, std::string> variables = {
      {"WANDB_MODE", "disabled"},        {"COMET_START_ONLINE", "0"},
      {"COMET_AUTO_LOG_DISABLE", "1"},   {"NEPTUNE_MODE", "debug"},
      {"CLEARML_OFFLINE_MODE", "1"},     {"SWANLAB_MODE", "disabled"},
      {"HF_HUB_DISABLE_TELEMETRY", "1"}, {"MLFLOW_DISABLE_TELEMETRY", "true"},
      {"YOLO_OFFLINE", "true"},          {"YOLO_AUTOINSTALL", "false"}};
  return variables;
}

// The loader would skip the library with a mere warning.
bool can_preload_from(const fs::path& folder) {
  struct statvfs file_system {};
  return ::statvfs(folder.c_str(), &file_system) == 0 && (file_system.f_flag & ST_NOEXEC) == 0 &&
         ::access(folder.c_str(), W_OK) == 0 &&
         fs::canonical(folder).string().find_first_of(" :") == std::string::npos;
}

fs::path place_for_scratch() {
  for (const fs::path& folder :
       {usual_temporary_folder(), fs::path("/var/tmp"), fs::path(cache_folder()).parent_path()}) {
    if (can_preload_from(folder)) return folder;
  }
  throw MachineError(
      strf("no library can be preloaded from {}. Set TMPDIR to a folder of yours that may hold "
           "programs, with no space or colon in its path",
           in_quotes(usual_temporary_folder().string())));
}

}  // namespace

Guard::Guard(bool allows_network)
    : facts_{choose_guard(), allows_network}, scratch_(place_for_scratch()), variables_(trackers_off()) {
  const std::string scratch = scratch_.path();
  const char* shared_memory = view::kSharedMemoryFolder;
  if (!view::is_within(scratch, shared_memory) && !fs::is_symlink(shared_memory) &&
      ::access(shared_memory, W_OK) == 0)
    memory_scratch_.emplace(shared_memory);
  rules_ = {.scratch = scratch,
            .memory_scratch = memory_scratch_ ? memory_scratch_->path().string() : scratch,
            .plan_process = ::getpid(),
            .is_traced = facts_.kind == GuardKind::seccomp,
            .allows_network = allows_network};
  scratch_.unpack("python/gpuplan/hook/", "hook/gpuplan_hook");
  scratch_.write("hook/sitecustomize.py", kSiteCustomize);
  scratch_.write(view::kLibraryName, embedded_files().at(view::kLibraryName));
  preload(scratch_.path() / view::kLibraryName);
  set_variable("PLAN_DOWNLOADS", allows_network ? rules_.downloads_path() : "");
  set_variable("PLAN_GUARD_IN_FORCE", name_of(facts_.kind));
  // Beside the scratch folder, and so thrown away with each launch's other changes.
  set_variable("MLFLOW_TRACKING_URI", strf("sqlite:///{}-mlflow.db", scratch));
}

void Guard::set_variable(const std::string& name, const std::string& value) { variables_[name] = value; }
void Guard::preload(const fs::path& library) { libraries_.push_back(library); }

void Guard::begin_launch() {
  rules_.variables.clear();
  for (const auto& [name, value] : variables_) rules_.variables.push_back(strf("{}={}", name, value));
  rules_.list_variables = {"LD_PRELOAD=" + join(libraries_, ":"), strf("PYTHONPATH={}/hook", rules_.scratch)};
  if (!facts_.allows_network) {
    rules_.own_addresses = own_addresses();
    rules_.taken_ports = taken_ports();
  }
  try {
    rules_.save();
    has_loose_downloads_ = renew_overlay(rules_, keeps_loose_downloads_);
  } catch (const std::system_error& error) {
    throw MachineError(strf("cannot write in {}: {}. Set TMPDIR to a local folder with room",
                            in_quotes(rules_.scratch), error.code().message()));
  }
  fs::remove(rules_.refusals_path());
}

bool Guard::stop_keeping_loose_downloads() {
  if (has_loose_downloads_) keeps_loose_downloads_ = false;
  return std::exchange(has_loose_downloads_, false);
}

void Guard::lay_over(const std::string& path, const std::string& bytes) const {
  view::Overlay overlay(rules_);
  view::Entry entry = overlay.find(view::kThisThread, AT_FDCWD, path, true);
  overlay.take_over(entry);
  if (const std::optional<view::Stub> stub = view::Stub::of(entry.notes)) stub->forget_original();
  const std::string copy = overlay.copy_path(entry);
  const view::QuietWrite even_if_read_only(copy);
  scratch_.write(copy, bytes);
}

Strings Guard::opened_files() const {
  const Strings paths = view::pieces_of(view::bytes_at(rules_.openings_path()), '\0');
  const std::set<std::string> distinct(paths.begin(), paths.end());
  return {distinct.begin(), distinct.end()};
}

Strings Guard::refused_places() const {
  constexpr size_t kMostNamed = 3;
  Strings places = view::pieces_of(view::bytes_at(rules_.refusals_path()), '\n');
  places.resize(std::min(places.size(), kMostNamed));
  return places;
}

std::string Guard::network_advice() const {
  const Strings places = refused_places();
  if (places.empty()) return "";
  return strf(
      "\nIt was kept from reaching {}, since plan lets nothing reach another machine by default. If it "
      "needs the network, as for a download, add --allow-network",
      printable(join(places, ", ")));
}

void Guard::confine_this_process() const {
  if (facts_.kind == GuardKind::preload) return;
  // Beneath the tracer too, so that no mistake of the overlay's can cost a file.
  if (has_landlock()) write_only_in({rules_.scratch, rules_.memory_scratch});
  install_filter(facts_);
}

void Guard::remove_scratch() const {
  remove_tree(rules_.scratch);
  remove_tree(rules_.memory_scratch);
}

}  // namespace plan
