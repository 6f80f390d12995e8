#include "engines/cudnn_builds.hpp"

#include <pwd.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "engines/cudnn.hpp"
#include "engines/simulation.hpp"
#include "os/files.hpp"

namespace plan {
namespace {

constexpr int kFirstDeviceless = 90800;
constexpr int kFirstWithoutVolta = 91100;
// Asked about an absent B200, 9.10.2 crashes inside its own engines on most layers.
constexpr int kFirstDevicelessForB200 = 91100;
constexpr int kB200Capability = 100;

std::string library_in(const std::string& folder) {
  for (const char* below :
       {"", "/lib", "/lib64", "/cudnn/lib", "/nvidia/cudnn/lib", "/nvidia/cu13/lib", "/torch/lib"}) {
    for (const char* name : {"/libcudnn.so.9", "/libcudnn.so.8"}) {
      std::string path = folder + below + name;
      if (!folder.empty() && is_file(path)) return path;
    }
  }
  return "";
}

Strings system_folders() {
  Strings folders = split(environment("LD_LIBRARY_PATH"), ':');
  for (const std::string& file : entries_starting_with("/etc/ld.so.conf.d", "")) {
    if (!is_file(file) || ::access(file.c_str(), R_OK) != 0) continue;
    for (const std::string& line : split(read_bytes(file), '\n')) {
      if (line.starts_with('/')) folders.push_back(line);
    }
  }
  folders.insert(folders.end(), {environment("CUDA_HOME"), "/usr/local/cuda", "/usr"});
  return folders;
}

// Where the set-up script and how_to_get_cudnn put the build that knows the older cards.
Strings own_folders() {
  Strings folders = {environment("PLAN_CUDNN_FOLDER"), environment("HOME") + "/.local/share/plan"};
  if (const passwd* user = ::getpwuid(::getuid()))
    folders.push_back(strf("{}/.local/share/plan", user->pw_dir));
  return folders;
}

}  // namespace

std::string format_cudnn_version(int version) {
  const int major_unit = version >= 90000 ? 10000 : 1000;
  return strf("{}.{}.{}", version / major_unit, version % major_unit / 100, version % 100);
}

std::pair<int, int> askable_cudnn_versions(const Card& card) {
  if (card.capability < kOldestCapabilityOfCudnn9) return {kFirstDeviceless, 0};
  if (card.capability == kB200Capability) return {kFirstDevicelessForB200, INT32_MAX};
  return {kFirstDeviceless, card.capability < kTuringCapability ? kFirstWithoutVolta - 1 : INT32_MAX};
}

CudnnBuild::CudnnBuild(std::string library_path, Cudnn::Blas blas)
    : path(std::move(library_path)),
      identity(strf("{} on {}", file_identity(path), simulated_card_digest())),
      blas_(blas) {}

bool CudnnBuild::recall(const Cache& probes) {
  const Strings known = split(probes.find(identity).value_or(""), ' ');
  if (version == 0 && known.size() == 2) {
    version = static_cast<int>(to_integer(known[0]).value_or(0));
    cuda_version = static_cast<int>(to_integer(known[1]).value_or(0));
  }
  return version != 0;
}

void CudnnBuild::identify(Cache& probes) {
  if (!trouble.empty() || recall(probes)) return;
  try {
    const auto own =
        std::ranges::find_if(processes_, [](const auto& entry) { return entry.second.is_running(); });
    std::tie(version, cuda_version) = (own != processes_.end() ? own->second : process_for("")).versions();
    probes.store(identity, strf("{} {}", version, cuda_version));
  } catch (const MachineError& error) {
    trouble = strf("it cannot be loaded: {}", error.what());
    processes_.clear();
  }
}

// From cuDNN's support matrix.
std::string CudnnBuild::objection(const Card& card, bool present) const {
  if (!trouble.empty()) return trouble;
  const int oldest =
      cuda_version >= 13000 || version >= kFirstWithoutVolta ? kTuringCapability : kOldestCapabilityOfCudnn9;
  if (card.capability < oldest || (card.capability >= 100 && cuda_version < 12080)) {
    return strf("this build ({}, CUDA {}) does not support the {}", format_cudnn_version(version),
                cuda_version / 1000, card.name);
  }
  if (const int least = askable_cudnn_versions(card).first; !present && version < least) {
    return strf("{} cannot answer for an absent {}; that takes {} or later", format_cudnn_version(version),
                card.name, format_cudnn_version(least));
  }
  return "";
}

CudnnProcess& CudnnBuild::process_for(const std::string& device_description) {
  constexpr size_t kMostProcesses = 8;
  for (auto& [device, process] : processes_) {
    if (device.empty()) device = device_description;  // It has only been asked for its version.
    if (device == device_description) return process;
  }
  if (processes_.size() == kMostProcesses) processes_.pop_front();
  return processes_.emplace_back(device_description, CudnnProcess(path, blas_)).second;
}

CudnnBuilds::CudnnBuilds(std::string requested, PythonEnvironment& python, bool use_cache)
    : requested_(std::move(requested)), python_(python), probes_("cudnn builds", use_cache) {
  if (requested_.empty()) return;
  searched_ = true;
  if (lower(requested_) == "none") return;
  const std::string path = is_file(requested_) ? requested_ : library_in(requested_);
  if (path.empty())
    throw InputError(strf("--cudnn {} is neither libcudnn.so.9 nor a folder with it", in_quotes(requested_)));
  builds_.push_back(std::make_unique<CudnnBuild>(std::filesystem::absolute(path)));
}

void CudnnBuilds::search() {
  searched_ = true;
  for (const Strings& folders :
       {python_.package_folders(), Strings{environment("CONDA_PREFIX")}, system_folders(), own_folders()}) {
    for (const std::string& folder : folders) {
      const std::string path = library_in(folder);
      const auto is_same = [&](const auto& build) { return same_file(build->path, path); };
      if (!path.empty() && std::none_of(builds_.begin(), builds_.end(), is_same)) {
        builds_.push_back(std::make_unique<CudnnBuild>(path));
      }
    }
  }
}

CudnnBuild* CudnnBuilds::likeliest(const Card& card) {
  if (!searched_) search();
  for (const auto& build : builds_) {
    if (build->trouble.empty() && (!build->recall(probes_) || build->objection(card, false).empty()))
      return build.get();
  }
  return nullptr;
}

CudnnBuild* CudnnBuilds::first(const Card& card, bool present, const std::function<void(CudnnBuild&)>& accept,
                               std::string& why_not) {
  if (!searched_) search();
  Strings reasons;
  for (const auto& build : builds_) {
    build->identify(probes_);
    try {
      if (const std::string objection = build->objection(card, present); !objection.empty())
        throw MachineError(objection);
      accept(*build);
      return build.get();
    } catch (const MachineError& error) {
      reasons.push_back(strf("{}: {}", printable(build->path), error.what()));
    }
  }
  why_not = !reasons.empty()     ? join(reasons, "; ")
            : requested_.empty() ? "no cuDNN was found"
                                 : "--cudnn none was given";
  return nullptr;
}

}  // namespace plan
