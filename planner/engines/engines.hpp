#pragma once

#include <map>
#include <string>
#include <vector>

#include "card/card.hpp"
#include "model/trace.hpp"

namespace plan {

// From the most to the least direct.
enum class Source { measured, queried, estimated };
PLAN_ENUM_NAMES(Source, "measured", "queried", "estimated")

// One way cuDNN can run a layer.
struct Engine {
  int id = 0;        // cuDNN's engine index, or the algorithm's number.
  int position = 0;  // In cuDNN's own ranking.
  Bytes workspace_bytes = 0;
  Bytes reserve_bytes = 0;  // Batch norm keeps this until backward.
  int64_t nanoseconds = 0;  // 0 when it was not timed.
  bool fourier = false;
  bool rarely_wins = false;  // Only formulas say this: a search tries it, but it is never taken to be chosen.

  bool operator==(const Engine&) const = default;
};

// The engines that the framework would accept, best first.
struct Engines {
  // How much of the list is known. Each includes those before.
  enum class Depth { first, leading, all, ran, timed };
  static constexpr size_t kLeading = 10;  // As many as PyTorch's search times: its benchmark_limit.

  std::vector<Engine> list;
  Depth depth = Depth::all;
  Source source = Source::estimated;
  Bytes taken_bytes = 0;  // From `ran` on: what the device lost while the layer ran, its tensors included.

  bool operator==(const Engines&) const = default;
};

using EngineTable = std::map<std::string, Engines>;  // By CudnnOperation::key.

// One line of numbers, for the cache and between processes.
std::string encode(const Engines& engines);
std::optional<Engines> decode_engines(std::string_view text);
bool is_plausible(const Engines& engines);

// Workspace by formula: cuDNN 7's algorithms, or a rough stand-in for cuDNN 9's engines.
Engines estimate_engines(const CudnnOperation& operation, const Card& card, CudnnApi api);

// The forward workspace of cuDNN 7's algorithms, from regularities in measurements by dlperf (IMPACT group,
// UIUC).
namespace cudnn7 {
Bytes precomputed_gemm_bytes(const CudnnOperation& operation);
Bytes im2col_bytes(const CudnnOperation& operation);
Bytes winograd_bytes(const CudnnOperation& operation);
Bytes nonfused_winograd_bytes(const CudnnOperation& operation);
Bytes fft_bytes(const CudnnOperation& operation);
}  // namespace cudnn7

}  // namespace plan
