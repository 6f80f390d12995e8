#include "trial/growth.hpp"

#include <cmath>
#include <map>
#include <set>

namespace plan {
namespace {

using RowKind = LedgerRow::Kind;

// The requests between two marks, such as those of one layer in one step. cuDNN's are apart, since another
// engine may take no workspace.
struct Run {
  std::vector<size_t> tensors;  // Rows.
  std::vector<size_t> workspaces;
};
// The step and phase, the mark with its value, and how many such came before it in these.
using RunKey = std::tuple<int64_t, int64_t, RowKind, int64_t, int>;

std::map<RunKey, Run> runs_of(const Requests& requests) {
  const Allocations allocations = requests.allocations();
  std::map<RunKey, Run> runs;
  std::map<RunKey, int> counts;
  RunKey key;
  auto& [step, phase, mark, value, number] = key;
  for (size_t at = 0; at < requests.ledger.rows.size(); ++at) {
    const auto& [kind, values] = requests.ledger.rows[at];
    if (kind == RowKind::allocate && !allocations.at(at).is_trial) {
      Run& run = runs[key];
      (allocations.at(at).is_workspace ? run.workspaces : run.tensors).push_back(at);
    } else if (requests.ledger.rows[at].marks_part()) {
      if (kind == RowKind::phase) std::tie(phase, step) = std::pair(values[0], values[1]);
      mark = kind;
      value = values.empty() ? 0 : values[0];
      number = 0;
      number = counts[key]++;
    }
  }
  return runs;
}

double asked_bytes(const Requests& requests, size_t row) {
  return static_cast<double>(requests.ledger.rows[row].values[1]);
}

}  // namespace

Growth::Growth(Point base, Habits habits)
    : base_(std::move(base)),
      laws_(base_.requests->ledger.rows.size()),
      epochs_shorten_(base_.requests->epochs.size()) {
  const std::vector<LedgerRow>& rows = base_.requests->ledger.rows;
  const Allocations allocations = base_.requests->allocations();
  // Autocast's copy of a weight looks like an activation of that size, and so does a gradient that is about
  // to be added to another. As many live blocks of each size are taken for those as there are such weights.
  std::map<Bytes, int64_t> spare_copies;
  std::set<size_t> copies;
  Phase phase = Phase::setup;
  for (size_t at = 0; at < rows.size(); ++at) {
    if (rows[at].kind == RowKind::phase) phase = static_cast<Phase>(rows[at].values[0]);
    if (rows[at].kind == RowKind::free && copies.erase(allocations.index_at(at)) > 0)
      ++spare_copies[allocations.at(at).bytes];
    if (rows[at].kind != RowKind::allocate) continue;
    const Allocation& block = allocations.at(at);
    if (block.category == Category::weights) {
      ++spare_copies[block.bytes];
      if (habits.casts_weights) ++spare_copies[block.bytes / 2];
    }
    const bool is_state = block.category < Category::inputs || block.category == Category::communication ||
                          (block.category == Category::workspace && !block.is_workspace);
    if (is_state || (phase == Phase::validation && !habits.validation_follows)) continue;
    const bool is_input = block.category == Category::inputs;
    const bool may_be_copy = !is_input && (habits.casts_weights || phase == Phase::backward);
    if (may_be_copy && spare_copies[block.bytes] > 0) {
      --spare_copies[block.bytes];
      copies.insert(allocations.index_at(at));
    } else if (is_input || phase != Phase::optimizer) {
      laws_[at].share = 1;
    }
  }
}

Growth::Growth(Point base, const Point& other, Habits habits) : Growth(std::move(base), habits) {
  const Requests& own = *base_.requests;
  const std::map<RunKey, Run> other_runs = runs_of(*other.requests);
  std::map<double, Law> by_size;
  std::vector<size_t> unpaired;
  for (const auto& [key, run] : runs_of(own)) {
    const auto found = other_runs.find(key);
    for (const auto list : {&Run::tensors, &Run::workspaces}) {
      const bool is_paired = found != other_runs.end() && (found->second.*list).size() == (run.*list).size();
      for (size_t i = 0; i < (run.*list).size(); ++i) {
        const size_t row = (run.*list)[i];
        if (!is_paired) {
          unpaired.push_back(row);
          continue;
        }
        const double ratio = asked_bytes(*other.requests, (found->second.*list)[i]) / asked_bytes(own, row);
        laws_[row] = law_between(ratio, other.work / base_.work, list == &Run::workspaces);
        by_size[asked_bytes(own, row)] = laws_[row];
      }
    }
  }
  for (const size_t row : unpaired) {
    if (const auto like = by_size.find(asked_bytes(own, row)); like != by_size.end())
      laws_[row] = like->second;
  }
  for (size_t i = 0; i < std::min(own.epochs.size(), other.requests->epochs.size()); ++i)
    epochs_shorten_[i] = own.epochs[i].whole_batches != other.requests->epochs[i].whole_batches;
}

Growth::Law Growth::law_between(double bytes_ratio, double work_ratio, bool is_workspace) {
  // Padding and rounding bend a straight line by less than this.
  constexpr double kMostStraightPower = 1.1;
  // Attention and contrastive losses compare each item with each other.
  constexpr double kMostPower = 2;
  const double power = std::log(bytes_ratio) / std::log(work_ratio);
  // A workspace that grows faster than the work is another engine's.
  if (power > kMostStraightPower) return {1, is_workspace ? 1 : std::min(power, kMostPower)};
  return {std::max((1 - bytes_ratio) / (1 - work_ratio), 0.0)};
}

Requests Growth::at(double work) const {
  const double ratio = work / base_.work;
  Requests grown = base_.requests->resized([&](size_t row, Bytes bytes) {
    const auto [share, power] = laws_[row];
    return static_cast<double>(bytes) * (1 - share + share * (power == 1 ? ratio : std::pow(ratio, power)));
  });
  for (size_t i = 0; i < grown.epochs.size(); ++i) {
    int64_t& batches = grown.epochs[i].whole_batches;
    if (epochs_shorten_[i]) batches = std::llround(std::ceil(static_cast<double>(batches) / ratio));
  }
  return grown;
}

}  // namespace plan
