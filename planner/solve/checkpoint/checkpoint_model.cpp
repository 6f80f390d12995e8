#include "solve/checkpoint/checkpoint_model.hpp"

#include <numeric>

#include "model/recomputation.hpp"

namespace plan {
namespace {

struct StepProfile {
  std::vector<Bytes> peaks;  // By layer.
  Bytes kept_bytes = 0;      // As the backward pass starts.
};

StepProfile profile_of(const Schedule& step) {
  StepProfile profile{.peaks = std::vector<Bytes>(step.graphs[0]->nodes.size())};
  Bytes bytes = 0;
  for (const Event& event : step.trace.events) {
    if (event.kind == Event::Kind::phase && static_cast<Phase>(event.subject) == Phase::optimizer) break;
    if (event.kind == Event::Kind::phase && static_cast<Phase>(event.subject) == Phase::backward)
      profile.kept_bytes = bytes;
    if (event.kind == Event::Kind::release) bytes -= step.trace.storages[event.subject].bytes;
    if (event.kind != Event::Kind::allocate) continue;
    bytes += step.trace.storages[event.subject].bytes;
    if (event.layer != kNone) profile.peaks[event.layer] = std::max(profile.peaks[event.layer], bytes);
  }
  return profile;
}

// A way to get as far as some layer.
struct Path {
  Bytes saving_bytes = 0;
  double arithmetic = 0;
  int last_link = kNone;
};

// Leaves those that no other beats on both counts, the cheapest first; of very many, an even sample.
void keep_best(std::vector<Path>& paths) {
  constexpr size_t kMostKept = 256;
  std::stable_sort(paths.begin(), paths.end(), [](const Path& a, const Path& b) {
    return std::pair(a.arithmetic, b.saving_bytes) < std::pair(b.arithmetic, a.saving_bytes);
  });
  size_t count = 0;
  for (const Path& path : paths) {
    if (count == 0 || path.saving_bytes > paths[count - 1].saving_bytes) paths[count++] = path;
  }
  for (size_t i = 0; i < kMostKept && count > kMostKept; ++i)
    paths[i] = paths[i * (count - 1) / (kMostKept - 1)];
  paths.resize(std::min(count, kMostKept));
}

}  // namespace

bool CheckpointModel::Candidate::overlaps(const Candidate& other) const {
  return std::any_of(calls.begin(), calls.end(), [&](const Span* own) {
    return std::any_of(other.calls.begin(), other.calls.end(),
                       [&](const Span* call) { return own->overlaps(*call); });
  });
}

CheckpointModel::CheckpointModel(const Workload& workload, const GpuShare& share) {
  Workload changed = workload;
  changed.options.checkpoint = {};
  const Schedule plain_step = first_step(changed, share);
  const StepProfile plain = profile_of(plain_step);
  graph_ = plain_step.graphs[0];
  peaks_ = plain.peaks;
  find_candidates(workload);
  // Networks repeat their blocks, and one step serves for all that are alike.
  std::map<std::tuple<size_t, size_t, double>, const Candidate*> stepped;
  for (Candidate& candidate : candidates_) {
    const Span& call = *candidate.calls.back();
    const auto [entry, is_new] = stepped.try_emplace(
        {candidate.calls.size(), call.last - call.first, candidate.arithmetic}, &candidate);
    candidate.saving_bytes = entry->second->saving_bytes;
    candidate.overshoot_bytes = entry->second->overshoot_bytes;
    if (!is_new) continue;
    changed.options.checkpoint.names = {candidate.name};
    const StepProfile profile = profile_of(first_step(changed, share));
    const Bytes peak = *std::max_element(profile.peaks.data() + call.first, profile.peaks.data() + call.last);
    candidate.saving_bytes = (plain.kept_bytes - profile.kept_bytes) / std::ssize(candidate.calls);
    candidate.overshoot_bytes = peak + candidate.saving_bytes * (std::ssize(candidate.calls) - 1) -
                                peak_between(call.first, call.last);
  }
}

void CheckpointModel::find_candidates(const Workload& workload) {
  const Recomputation recomputation(*graph_, workload.checkpoints_reentrantly());
  const Span::Kind kind = names_modules(*graph_) ? Span::Kind::module : Span::Kind::block;
  std::map<std::string, Candidate> by_name;
  for (const Span& span : graph_->spans) {
    if (span.kind != kind || span.name.find_first_of(",*") != std::string::npos) continue;
    Candidate& candidate = by_name[span.name];
    candidate.name = span.name;
    candidate.calls.push_back(&span);
    candidate.arithmetic += recomputation.arithmetic(span);
  }
  const auto is_refused = [&](const Span* call) { return recomputation.objection(*call) != nullptr; };
  for (auto& [name, candidate] : by_name) {
    if (std::none_of(candidate.calls.begin(), candidate.calls.end(), is_refused))
      candidates_.push_back(std::move(candidate));
  }
  std::sort(candidates_.begin(), candidates_.end(),
            [](const Candidate& a, const Candidate& b) { return starts_earlier(a.calls[0], b.calls[0]); });
}

Bytes CheckpointModel::peak_between(size_t first, size_t last) const {
  return first == last ? 0 : *std::max_element(peaks_.data() + first, peaks_.data() + last);
}

double CheckpointModel::arithmetic(const Choice& choice) const {
  return std::accumulate(choice.begin(), choice.end(), 0.0,
                         [&](double sum, int position) { return sum + candidates_[position].arithmetic; });
}

Strings CheckpointModel::names(const Choice& choice) const {
  Strings all;
  for (const int position : choice) all.push_back(candidates_[position].name);
  return all;
}

Bytes CheckpointModel::least_peak_bytes() const {
  constexpr Bytes kParts = 1024;
  Bytes low = 0;
  Bytes high = plain_peak_bytes();
  while (high - low > std::max<Bytes>(high / kParts, 1)) {
    const Bytes middle = std::midpoint(low, high);
    (cheapest_within(middle) ? high : low) = middle;
  }
  return high;
}

// While a layer runs, in either direction, the blocks that gain anything are those which end before it. So
// going through the layers in order, all that counts of the blocks taken so far is their saving and their
// cost.
std::optional<CheckpointModel::Choice> CheckpointModel::cheapest_within(Bytes bytes) const {
  struct Link {
    int candidate;
    int previous;
  };
  std::vector<Link> links;
  std::multimap<size_t, std::pair<int, const Span*>> starting;
  std::map<size_t, std::vector<Path>> paths = {{0, {Path()}}, {peaks_.size(), {}}};
  for (int position = 0; position < std::ssize(candidates_); ++position) {
    for (const Span* call : candidates_[position].calls) {
      starting.emplace(call->first, std::pair(position, call));
      paths.try_emplace(call->first);
      paths.try_emplace(call->last);
    }
  }
  for (auto here = paths.begin(), next = std::next(here); next != paths.end(); here = next++) {
    keep_best(here->second);
    const Bytes plain_bytes = peak_between(here->first, next->first);
    std::copy_if(here->second.begin(), here->second.end(), std::back_inserter(next->second),
                 [&](const Path& path) { return plain_bytes - path.saving_bytes <= bytes; });
    for (auto [entry, end] = starting.equal_range(here->first); entry != end; ++entry) {
      const auto [position, call] = entry->second;
      const Candidate& candidate = candidates_[position];
      const Bytes needed_bytes = peak_between(call->first, call->last) + candidate.overshoot_bytes;
      for (const Path& path : here->second) {
        if (needed_bytes - path.saving_bytes > bytes) continue;
        links.push_back({position, path.last_link});
        paths[call->last].push_back(
            {.saving_bytes = path.saving_bytes + candidate.saving_bytes,
             .arithmetic =
                 path.arithmetic + candidate.arithmetic / static_cast<double>(candidate.calls.size()),
             .last_link = static_cast<int>(links.size()) - 1});
      }
    }
    here->second = {};
  }
  std::vector<Path>& whole = paths.rbegin()->second;
  if (whole.empty()) return std::nullopt;
  keep_best(whole);
  Choice choice;
  for (int link = whole[0].last_link; link != kNone; link = links[link].previous)
    choice.push_back(links[link].candidate);
  return without_overlaps(choice);
}

// Calls of one module were weighed apart, but it is wrapped for all of them.
CheckpointModel::Choice CheckpointModel::without_overlaps(Choice choice) const {
  std::sort(choice.begin(), choice.end());
  Choice kept;
  for (const int position : choice) {
    const auto overlaps = [&](int other) { return candidates_[other].overlaps(candidates_[position]); };
    if (std::none_of(kept.begin(), kept.end(), overlaps)) kept.push_back(position);
  }
  return kept;
}

}  // namespace plan
