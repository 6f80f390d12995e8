#pragma once

#include "answer/finding.hpp"

// Rules that a setting breaks, however much memory there is.
namespace plan {

struct NoSuchGpu {
  std::vector<int64_t> numbers;
  int64_t gpus = 0;
  static Bearing bearing() { return Bearing::fault("chunk-count"); }
};

struct ChunksMissBatch {
  int64_t sum = 0;
  int64_t batch = 0;
  static Bearing bearing() { return Bearing::fault("chunk-sum"); }
};

struct ChunksMissGpus {
  int64_t chunks = 0;
  int64_t gpus = 0;
  static Bearing bearing() { return Bearing::fault("chunk-count"); }
};

struct UnevenChunks {
  std::vector<int64_t> chunks;
  bool first_may_differ = false;
  static Bearing bearing() { return Bearing::fault("chunk-split"); }
};

struct IndivisibleBatch {
  int processes = 0;
  static Bearing bearing() { return Bearing::fault("chunk-split"); }
};

struct ChunkTooSmall {
  int64_t chunk = 0;
  int64_t least_chunk = 0;
  static Bearing bearing() { return Bearing::fault("chunk-too-small"); }
};

struct OneValuePerChannel {
  std::string layer;
  static Bearing bearing() { return Bearing::fault("chunk-too-small"); }
};

struct IllegalInput {
  enum class Cause { fixed, side, not_square, rejected };
  Cause cause = Cause::fixed;
  Size input;
  Size usual;
  int64_t side = 0;                    // The one that is at fault,
  std::vector<int64_t> nearest_sides;  // and the legal ones around it.
  std::string error;                   // With which the network rejected the input.
  static Bearing bearing() { return Bearing::fault("input-size", Obstacle::input_size); }
};

struct WrongOutput {
  Size stated;
  Size input;
  Size output;
  static Bearing bearing() { return Bearing::fault("output-size"); }
};

struct RequiredScaleMissing {
  double scale = 0;
  static Bearing bearing() { return Bearing::fault("test-scales"); }
};

struct SeveralScales {
  static Bearing bearing() { return Bearing::fault("test-scales"); }
};

struct TooManyElements {
  std::string layer;
  static Bearing bearing() { return Bearing::fault("index-limit"); }
};

struct NothingWithinLimits {
  static Bearing bearing() { return Bearing::fault("out-of-memory", Obstacle::memory); }
};

}  // namespace plan
