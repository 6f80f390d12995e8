#pragma once

#include <cstdint>

// Bounds on input, far above anything real. docs/commands.md lists them.
namespace plan::limits {

inline constexpr int64_t kFileBytes = int64_t{4} << 20;
inline constexpr int64_t kLogOrProfileBytes = int64_t{32} << 20;
inline constexpr int kNesting = 64;
inline constexpr int kFileItems = 400'000;  // After YAML aliases are expanded.
inline constexpr int kIncludes = 64;
inline constexpr int kBlockDepth = 100;
inline constexpr int kLayers = 100'000;
inline constexpr int kWeights = 150'000;
inline constexpr int64_t kEvaluationSteps = 4'000'000;
inline constexpr int64_t kScriptSteps = 1'000'000;  // In following the branches and loops of a shell script.
inline constexpr int kListLength = 100'000;
inline constexpr int kNameLength = 2'000;
inline constexpr int kRank = 10;
inline constexpr int64_t kTensorBytes = int64_t{1} << 46;  // With kLayers, keeps every sum inside 63 bits.
inline constexpr int64_t kBatch = int64_t{1} << 30;
inline constexpr int64_t kSide = int64_t{1} << 20;
inline constexpr int kGpus = 4'096;
inline constexpr int kScales = 64;

}  // namespace plan::limits
