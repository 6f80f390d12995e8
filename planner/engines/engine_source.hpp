#pragma once

#include <span>

#include "engines/engines.hpp"

namespace plan {

// Which engines, with what workspace, does this layer have?
class EngineSource {
 public:
  virtual ~EngineSource() = default;
  // Never empty, and known at least to `depth`, which is at most `all`. The reference stays valid, but a
  // later call may lengthen the list.
  virtual const Engines& engines(const CudnnOperation& operation, Engines::Depth depth) = 0;
  // A hint that questions as deep as this will follow, so that it may get ready meanwhile.
  virtual void expect_questions(Engines::Depth /*depth*/) {}
  // A hint that these very questions will follow.
  virtual void expect(std::span<const CudnnOperation> /*operations*/, Engines::Depth /*depth*/) {}
  virtual bool has_timings() const { return false; }
  // Those that a card has timed, in cuDNN's order. Nothing is asked of cuDNN for it.
  virtual std::vector<Engine> timed_engines(const CudnnOperation& /*operation*/) { return {}; }
  // Equal in two runs only if the answers are. Empty where that cannot be promised.
  virtual std::string identity() { return ""; }
  // Of the answers so far; empty when none came from cuDNN.
  virtual std::string cudnn_version() const { return ""; }
};

// Gives the source of engine lists for each kind of card. Identical cards share one.
class EngineSources {
 public:
  virtual ~EngineSources() = default;
  virtual EngineSource& of(const Card& card, CudnnApi api) = 0;
};

}  // namespace plan
