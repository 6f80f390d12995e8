#pragma once

#include "cli/options.hpp"
#include "config/bound_config.hpp"
#include "solve/planner.hpp"

// From flags, config and description to a Job and a Request. A flag beats the config, which beats the
// description.
namespace plan {

// Everything that does not depend on the GPUs.
struct Brief {
  Workload workload;
  std::optional<BoundConfig> settings;
  std::unique_ptr<Cache> earlier_searches;
  bool solves_scale = false;
  bool runs_test_scales = false;
};

Brief read_brief(const Options& options, PythonEnvironment& python);

// Chooses the framework, and says why in `reason`.
Job make_job(const Brief& brief, const Options& options, std::vector<Gpu> gpus, Machine& machine,
             PythonEnvironment& python, std::string& reason);

Request make_request(const Brief& brief, const Options& options, const Job& job);

// The config's batch, or else the one the trainer was written for.
std::optional<int64_t> usual_batch(const Brief& brief, int gpus);

std::optional<Size> image_option(const Options& options);

}  // namespace plan
