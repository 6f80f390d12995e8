#pragma once

#include "device/measurer.hpp"
#include "engines/cudnn_builds.hpp"
#include "engines/engine_source.hpp"
#include "engines/profile.hpp"

namespace plan {

// The answers for one kind of card, each from the most direct source there is: the card itself, a recording
// of it, the real cuDNN asked about it, or a formula.
class Workspaces : public EngineSource {
 public:
  Workspaces(Card card, CudnnApi api, CudnnBuilds& builds, bool use_cache)
      : card_(std::move(card)), api_(api), builds_(builds), use_cache_(use_cache) {}

  const Engines& engines(const CudnnOperation& operation, Engines::Depth depth) override;
  void expect_questions(Engines::Depth depth) override;
  void expect(std::span<const CudnnOperation> operations, Engines::Depth depth) override;
  bool has_timings() const override { return api_ == CudnnApi::engines && !recording_.layers.empty(); }
  std::vector<Engine> timed_engines(const CudnnOperation& operation) override;
  std::string identity() override;

  // Starts measuring on a visible GPU. Gives the reason if no cuDNN runs on it.
  std::string attach(int ordinal, int driver_version);
  void play_back(Recording recording) { recording_ = std::move(recording); }
  // Runs the layer on the attached GPU unless that has been done. True if it did. Throws DeviceFault.
  bool measure(const CudnnOperation& operation, bool timed, Bytes spare_bytes);
  // The overhead, with the kernels that those runs have loaded. It is recorded and cached.
  Bytes settle_overhead();

  Measurer* measurer() const { return measurer_.get(); }
  const Recording& recording() const { return recording_; }
  std::string cudnn_version() const override;
  const std::string& why_estimated() const { return why_estimated_; }
  // Set when a cuDNN that would have come first crashed, so that a later one answers.
  const std::string& why_passed_over() const { return why_passed_over_; }

 private:
  std::optional<Engines> from_device(const CudnnOperation& operation, Engines::Depth depth,
                                     Bytes spare_bytes);
  std::optional<Engines> from_query(const CudnnOperation& operation, Engines::Depth depth);
  std::string description() const;
  void choose_build();
  Engines ask_build(CudnnBuild& build, const CudnnOperation& operation, Engines::Depth depth);

  Card card_;
  CudnnApi api_;
  CudnnBuilds& builds_;
  bool use_cache_;
  std::unordered_map<CudnnOperation, Engines, CudnnOperationHash> known_;

  Recording recording_;
  std::unique_ptr<Measurer> measurer_;
  std::optional<Cache> measured_cache_;
  std::map<std::string, Engines::Depth> attempted_;

  bool build_chosen_ = false;
  CudnnBuild* build_ = nullptr;
  std::optional<Cache> queried_cache_;
  std::string why_estimated_;
  std::string why_passed_over_;
};

}  // namespace plan
