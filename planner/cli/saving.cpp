#include "cli/saving.hpp"

#include <filesystem>

#include "config/correction.hpp"

namespace plan {
namespace {

using Severity = Finding::Severity;

// The corrected config must say exactly what was planned, and pass the checker on the GPUs that the plan
// uses.
void verify(const Brief& brief, const Options& options, const Job& job, const Result& result,
            const Document& document) {
  const BoundConfig& original = brief.settings.value();
  const BoundConfig corrected(Config(document), original.rule, {});
  Job chosen = job;
  chosen.gpus.clear();
  for (const GpuResult& gpu : result.gpus) chosen.gpus.push_back(gpu.gpu);
  Claims claims;
  bool same = true;
  if (result.scales) {
    claims.scales = corrected.scales();
    same = claims.scales && claims.scales->value == *result.scales;
  } else {
    claims = corrected.batch_claims(static_cast<int>(chosen.gpus.size()));
    if (!options.has("--input") || result.setting.inputs[0] != job.workload.training().input) {
      claims.input = corrected.input(job.workload.training().input);
      claims.output = corrected.output();
    }
    same = claims.batch && claims.batch->value == result.setting.total() &&
           (!claims.chunks || claims.chunks->value == result.setting.chunks) &&
           (!claims.input || claims.input->value == result.setting.inputs[0]);
  }
  const Findings faults = check_claims(chosen, claims);
  if (same && faults.empty()) return;
  throw InputError({original.config.document().path},
                   strf("the corrected config {}, so nothing was written; check --bind",
                        faults.empty() ? "does not read back as the plan"
                                       : "would not pass the check: " + faults[0].message));
}

void warn_of_renaming(const BoundConfig& settings, const std::string& path, Result& result) {
  const std::string name = std::filesystem::path(settings.config.document().path).filename();
  if (!settings.rule.name_selects_model || std::filesystem::path(path).filename() == name) return;
  result.findings.push_back(
      {"config-renamed",
       strf("this trainer picks its model by the config's file name, so {} will not train under that name. "
            "Keep the name "
            "{} and change the folder instead",
            in_quotes(std::filesystem::path(path).filename().string()), in_quotes(name)),
       Severity::risk});
}

// A trainer that multiplies its rate by the number of GPUs has done that part of the linear rule itself.
std::optional<double> rate_factor(const Brief& brief, const Job& job, const Result& result,
                                  int64_t& old_batch) {
  const auto gpus = static_cast<int>(result.gpus.size());
  old_batch = job.workload.mode == Mode::train ? usual_batch(brief, gpus).value_or(0) : 0;
  if (old_batch == 0 || old_batch == result.setting.total()) return std::nullopt;
  double factor = static_cast<double>(result.setting.total()) / static_cast<double>(old_batch);
  if (job.workload.model.trainer.config.rate_is_per_gpu) {
    const auto old_gpus = brief.settings ? brief.settings->batch_claims(gpus).gpu_numbers : std::nullopt;
    factor *= (old_gpus ? static_cast<double>(old_gpus->value.size()) : brief.settings ? gpus : 1) / gpus;
  }
  return factor;
}

void write_config(const Options& options, const std::string& path, const std::string& bytes, Result& result) {
  const bool replaces_source = options.has("--config") && same_file(path, options.text("--config"));
  if (replaces_source && read_bytes(path) == bytes) return;
  require_writable(path);
  if (replaces_source) result.backup = keep_backup(path);
  write_atomically(path, bytes);
  result.written = path;
}

}  // namespace

void check_config_scales(const Brief& brief, const Options& options, const Job& job, bool as_faults,
                         Findings& findings) {
  if (!brief.settings || job.workload.mode != Mode::train) return;
  Claims claims;
  try {
    claims.scales = brief.settings->scales();
  } catch (const InputError& error) {
    findings.push_back(
        {"test-scales", strf("{}, so the test scales were not checked", error.what()), Severity::risk});
  }
  if (!claims.scales) return;
  Findings found = as_faults ? check_claims(job, claims) : Findings();
  if (!job.gpus.empty()) {
    for (Finding& finding : check_test_scales(job, *claims.scales, image_option(options)))
      found.push_back(std::move(finding));
  }
  for (Finding& finding : found) {
    if (finding.code == "out-of-memory")
      finding.message += "; add --mode infer --solve scale to keep those that fit";
    if (!as_faults && finding.severity == Severity::fault) finding.severity = Severity::risk;
    findings.push_back(std::move(finding));
  }
}

bool apply_plan(const Brief& brief, const Options& options, const Job& job, const Request& request,
                Result& result) {
  const bool writes = options.has("--output") || options.has("--in-place");
  const std::string path = options.text(options.has("--output") ? "--output" : "--config");
  int64_t old_batch = 0;
  const std::optional<double> factor = rate_factor(brief, job, result, old_batch);
  const BoundConfig* settings = brief.settings ? &*brief.settings : nullptr;
  if (factor)
    result.findings.push_back(
        batch_change_note(settings, result, old_batch, *factor, options.has("--rescale")));
  const bool has_settings_to_write = job.workload.mode == Mode::train || request.image;
  if (settings == nullptr) {
    if (has_settings_to_write) result.flags = flags_for(result);
    if (writes) write_config(options, path, plan_as_yaml(result), result);
    return true;
  }
  if (!has_settings_to_write) {
    if (writes)
      throw InputError(
          "a config holds no batch or size for inference; add --solve scale to correct its test scales");
    return true;
  }
  const char* needed = result.scales                                       ? "test_scales"
                       : settings->rule.settings.contains("batch_per_gpu") ? "batch_per_gpu"
                                                                           : "batch";
  if ((result.scales || !settings->has_batch()) && !settings->has_place_for(needed))
    settings->fail_missing(needed);
  const Correction correction =
      correct(*settings, result, path, options.has("--rescale") ? factor : std::nullopt);
  result.changes = correction.changes;
  result.diff = correction.diff;
  result.findings.insert(result.findings.end(), correction.by_hand.begin(), correction.by_hand.end());
  if (!correction.by_hand.empty()) return !writes;
  verify(brief, options, job, result, correction.document);
  if (correction.changes.empty())
    result.findings.push_back({"unchanged", "the config already says this", Severity::note});
  if (!writes) return true;
  warn_of_renaming(*settings, path, result);
  write_config(options, path, encode_text(correction.document.text), result);
  return true;
}

}  // namespace plan
