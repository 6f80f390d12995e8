#pragma once

#include "rehearse/rehearsal.hpp"
#include "solve/scale_search.hpp"

namespace plan {

struct Finding {
  enum class Severity { fault, risk, note };  // Only a fault stops a plan.

  std::string code;
  std::string message;
  Severity severity = Severity::fault;
  Location where;
};
using Findings = std::vector<Finding>;
PLAN_ENUM_NAMES(Finding::Severity, "fault", "risk", "note")

inline bool has_fault(const Findings& findings) {
  return std::any_of(findings.begin(), findings.end(),
                     [](const Finding& f) { return f.severity == Finding::Severity::fault; });
}

// How one share behaves on one kind of GPU.
struct Assessment {
  Budget budget;
  std::shared_ptr<const Schedule> schedule;
  // On the whole budget; or, if it runs out there, on the least that would do.
  Replay replay;
  std::optional<Replay::Failure> failure;  // At the largest budget that fails.
  Bytes missing_bytes = 0;                 // Margin included.
  int fallback_layer = kNone;              // A layer that loses its first choice at one of the budgets.
  std::optional<Replay::SearchRisk> risk;

  Bytes expected_bytes() const { return replay.peak_reserved_bytes + budget.context_bytes; }
};

struct GpuResult {
  Gpu gpu;
  int64_t chunk = 0;
  std::shared_ptr<const Assessment> assessment;  // Shared between GPUs that are alike.
  Source source = Source::estimated;
  std::string cudnn_version;
  std::optional<Rehearsal> rehearsal;
};

// Memory on the first GPU as a straight line in its chunk: tensors and context, without workspace or cache.
struct CostLine {
  Bytes fixed_bytes = 0;
  Bytes per_image_bytes = 0;
};

struct Remedy {
  std::string code;
  std::string title;
  std::string gain;
  std::string cost;
  std::string line;       // What to type in the training code or its command line.
  std::string plan_flag;  // What to add to plan's own.
  bool reaches_goal = false;
};

struct Change {
  std::string key;
  std::string before;
  std::string after;
  Location where;
};

// What `plan`, `estimate` and `check` report.
struct Result {
  enum class Question { largest_batch, split, largest_input, test_scales, estimate, check };

  Question question = Question::estimate;
  bool fits = false;
  Workload workload;
  Margin margin;
  std::string framework_reason;
  Placement setting;
  std::vector<GpuResult> gpus;
  Findings findings;

  std::optional<CostLine> cost;
  std::optional<int64_t> batch_without_fallback;  // 0 when there is none.
  std::optional<FrontierPoint> largest_input;
  std::vector<FrontierPoint> frontier;
  std::optional<std::vector<double>> scales;
  LargestScale largest_scale;
  std::optional<LargestScale> largest_scale_without_autotune;
  std::string visible_devices;  // Set when some GPUs are left out or reordered.
  bool advised = false;
  std::vector<Remedy> remedies;

  EngineTable engines;  // Of the first GPU's convolutions, when asked for.

  std::vector<Change> changes;
  std::string diff;
  std::string flags;  // For a trainer that is driven by flags.
  std::string written;
  std::string backup;
};

// Where the real figure probably lies, given the expected one. docs/accuracy.md has the evidence.
std::pair<Bytes, Bytes> likely_range(const Assessment& assessment);

}  // namespace plan
