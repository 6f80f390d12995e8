#pragma once

#include "gpu/profile.hpp"
#include "gpu/visible.hpp"

namespace plan {

// A GPU to plan for: visible, named on the command line, or read from a profile.
struct Gpu {
  Card card;
  Bytes free_bytes = 0;
  std::string entry;           // What names it in CUDA_VISIBLE_DEVICES.
  std::optional<int> ordinal;  // Only for a visible one.
  Bytes measured_overhead_bytes = 0;
};

// Gives the source of engine lists for each kind of card. Identical cards share one.
class EngineSources {
 public:
  virtual ~EngineSources() = default;
  virtual EngineSource& of(const Card& card, Behaviours::Search search) = 0;
};

class Machine : public EngineSources {
 public:
  Machine(const std::string& cudnn, PythonEnvironment& python, bool use_cache)
      : builds_(cudnn, python, use_cache), use_cache_(use_cache) {}

  Workspaces& of(const Card& card, Behaviours::Search search) override;
  Workspaces& of(const Card& card) { return of(card, Behaviours::Search::graph_api); }

  // These throw InputError.
  static std::vector<Gpu> named(const Strings& requests);
  std::vector<Gpu> from_profiles(const Strings& paths);
  std::vector<Gpu> visible(const std::vector<int>& devices);  // All of them when `devices` is empty.

  // Starts measuring on each kind of visible card. Gives the reasons where that is not possible.
  Strings attach(const std::vector<Gpu>& gpus);
  void forget() { entries_.clear(); }  // Stops measuring, and drops what was measured.
  const std::string& why_none_visible() const { return visible_.why_none; }

 private:
  struct Entry {
    Card card;
    Behaviours::Search search;
    std::unique_ptr<Workspaces> workspaces;
  };

  CudnnBuilds builds_;
  bool use_cache_;
  VisibleGpus visible_;
  std::vector<Entry> entries_;
};

}  // namespace plan
