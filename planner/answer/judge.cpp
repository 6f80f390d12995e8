#include "answer/judge.hpp"

#include <set>

#include "answer/findings/flags.hpp"
#include "answer/findings/machine.hpp"

namespace plan {
namespace {

std::string plain_key(const std::string& key) {
  std::string plain = replace_all(lower(key), "-", "_");
  std::erase_if(plain, [](char c) { return has_text("\"'${}=", std::string_view(&c, 1)); });
  return plain.substr(std::min(plain.find_first_not_of("_+"), plain.size()));
}

// What the GPUs of a placement leave over.
struct Leeway {
  Bytes spare_bytes = 0;
  int64_t least_validated_chunk = 0;
};

Leeway leeway_of(const Evidence& evidence) {
  Leeway leeway{.spare_bytes = limits::kTensorBytes, .least_validated_chunk = limits::kBatch};
  for (const GpuAnswer& gpu : evidence.gpus) {
    leeway.spare_bytes = std::min(leeway.spare_bytes, gpu.memory.spare_bytes());
    leeway.least_validated_chunk = std::min(leeway.least_validated_chunk, gpu.chunk);
  }
  const Validation validation = evidence.assumed.run.options.validation;
  if (validation == Validation::none || validation == Validation::as_test) leeway.least_validated_chunk = 0;
  return leeway;
}

Ruling weigh(const Findings& findings, const Leeway& leeway, const Strings& ignored) {
  Ruling ruling;
  std::set<std::string> used;
  const auto is_ignored = [&](const Bearing& doubt) {
    bool is_named = false;
    for (const std::string& typed : ignored) {
      if (std::ranges::none_of(doubt.keys, [&](const std::string& key) { return names_key(typed, key); }))
        continue;
      used.insert(typed);
      is_named = true;
    }
    return is_named;
  };
  for (const Finding& finding : findings) {
    const Bearing& bearing = finding.bearing();
    const bool is_in_chunk =
        bearing.settled_by_chunk && *bearing.settled_by_chunk <= leeway.least_validated_chunk;
    if (bearing.severity == Severity::doubt && (is_ignored(bearing) || is_in_chunk)) continue;
    if (bearing.severity == Severity::fault) ruling.obstacle = std::max(ruling.obstacle, bearing.obstacle);
    const bool is_covered = bearing.bytes_at_stake && *bearing.bytes_at_stake <= leeway.spare_bytes;
    (is_covered ? ruling.covered_risks : ruling.findings).push_back(finding);
  }
  ruling.ignored.assign(used.begin(), used.end());
  for (const std::string& typed : ignored) {
    if (!used.contains(typed))
      ruling.findings.emplace_back(UnusedFlag{"--ignore " + typed, UnusedFlag::Reason::no_such_doubt});
  }
  std::ranges::stable_sort(ruling.findings, {}, [](const Finding& finding) {
    return std::min(finding.severity(), Severity::risk);
  });
  return ruling;
}

Verdict verdict_of(const Ruling& ruling) {
  if (ruling.obstacle != Obstacle::none) return Verdict::does_not_fit;
  return count_of(ruling.findings, Severity::doubt) > 0 ? Verdict::not_established : Verdict::fits;
}

}  // namespace

bool names_key(const std::string& typed, const std::string& key) {
  return has_text(strf(".{}.", plain_key(key)), strf(".{}.", plain_key(typed)));
}

Answer judge(Evidence evidence, const Strings& ignored) {
  if (evidence.gpus.empty()) evidence.findings.emplace_back(NoCard{});
  Ruling ruling = weigh(evidence.findings, evidence.gpus.empty() ? Leeway() : leeway_of(evidence), ignored);
  // The figures count by themselves, whatever was or was not said about them.
  const auto is_short = [](const GpuAnswer& gpu) { return gpu.memory.missing_bytes > 0; };
  if (ruling.obstacle == Obstacle::none && std::ranges::any_of(evidence.gpus, is_short))
    ruling.obstacle = Obstacle::memory;
  ruling.verdict = verdict_of(ruling);
  return {std::move(evidence), std::move(ruling)};
}

Verdict worst_of(const std::vector<Verdict>& verdicts) {
  if (has_item(verdicts, Verdict::does_not_fit)) return Verdict::does_not_fit;
  return has_item(verdicts, Verdict::not_established) ? Verdict::not_established : Verdict::fits;
}

Ruling judge_without_gpus(Findings findings, bool seeks_verdict, const Strings& ignored) {
  if (seeks_verdict && !has_fault(findings)) findings.emplace_back(NoCard{});
  Ruling ruling = weigh(findings, {}, ignored);
  ruling.verdict = verdict_of(ruling);
  return ruling;
}

}  // namespace plan
