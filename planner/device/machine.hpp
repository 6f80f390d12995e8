#pragma once

#include "device/visible.hpp"
#include "device/workspaces.hpp"

namespace plan {

class Machine : public EngineSources {
 public:
  Machine(const std::string& cudnn, PythonEnvironment& python, bool use_cache)
      : builds_(cudnn, python, use_cache), use_cache_(use_cache) {}

  Workspaces& of(const Card& card, CudnnApi api) override;
  Workspaces& of(const Card& card) { return of(card, CudnnApi::engines); }

  // These throw InputError, and the second MachineError if none of the GPUs is available.
  std::vector<Gpu> from_profiles(const Strings& paths);
  std::vector<Gpu> visible(const std::vector<int>& devices);  // All of them when `devices` is empty.

  // Starts measuring on each kind of visible card. Gives the reasons where that is not possible.
  Strings attach(const std::vector<Gpu>& gpus);
  void forget() { entries_.clear(); }  // Stops measuring, and drops what was measured.
  Strings why_unavailable() const;     // A sentence for each such GPU among those that were asked for.
  const std::string& why_none_visible() const { return visible_.why_none; }

 private:
  struct Entry {
    Card card;
    CudnnApi api;
    std::unique_ptr<Workspaces> workspaces;
  };

  CudnnBuilds builds_;
  bool use_cache_;
  VisibleGpus visible_;
  std::vector<Entry> entries_;
};

}  // namespace plan
