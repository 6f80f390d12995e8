#pragma once

#include "gpu/cudnn_builds.hpp"
#include "gpu/measurer.hpp"

namespace plan {

// Which engines, with what workspace, does this layer have?
class EngineSource {
 public:
  virtual ~EngineSource() = default;
  // Never empty. Without `all`, only the first engine is sure to be there. The reference stays valid, but a
  // later call may lengthen the list.
  virtual const Engines& engines(const Problem& problem, bool all) = 0;
  // Equal in two runs only if the answers are. Empty where that cannot be promised.
  virtual std::string identity() { return ""; }
};

// What was learnt from a real GPU.
struct Recording {
  int driver_version = 0;
  int cudnn_version = 0;
  std::string device_description;
  Bytes overhead_bytes = 0;
  EngineTable layers;
};

// The answers for one kind of card, each from the most direct source there is: the card itself, a recording
// of it, the real cuDNN asked about it, or a formula.
class Workspaces : public EngineSource {
 public:
  Workspaces(Card card, Behaviours::Search search, CudnnBuilds& builds, bool use_cache)
      : card_(std::move(card)), search_(search), builds_(builds), use_cache_(use_cache) {}

  const Engines& engines(const Problem& problem, bool all) override;
  std::string identity() override;

  // Starts measuring on a visible GPU. Gives the reason if no cuDNN runs on it.
  std::string attach(int ordinal, int driver_version);
  void play_back(Recording recording) { recording_ = std::move(recording); }
  // Runs the layer on the attached GPU unless that has been done. True if it did. Throws DeviceFault.
  bool measure(const Problem& problem, bool timed, Bytes spare_bytes);

  Measurer* measurer() const { return measurer_.get(); }
  const Recording& recording() const { return recording_; }
  std::string cudnn_version() const;  // Of the answers so far; empty when none came from cuDNN.
  const std::string& why_estimated() const { return why_estimated_; }

 private:
  std::optional<Engines> from_device(const Problem& problem, Engines::Depth depth, Bytes spare_bytes);
  std::optional<Engines> from_query(const Problem& problem, Engines::Depth depth);
  void choose_build();
  Engines ask_build(CudnnBuild& build, const Problem& problem, Engines::Depth depth);

  Card card_;
  Behaviours::Search search_;
  CudnnBuilds& builds_;
  bool use_cache_;
  std::unordered_map<Problem, Engines, ProblemHash> known_;

  Recording recording_;
  std::unique_ptr<Measurer> measurer_;
  std::optional<Cache> measured_cache_;
  std::map<std::string, Engines::Depth> attempted_;

  bool build_chosen_ = false;
  CudnnBuild* build_ = nullptr;
  std::optional<Cache> queried_cache_;
  std::string why_estimated_;
};

}  // namespace plan
