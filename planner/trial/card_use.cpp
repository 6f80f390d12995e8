#include "trial/card_use.hpp"

#include <numeric>
#include <set>

namespace plan {
namespace {

using RowKind = LedgerRow::Kind;

Bytes bytes_in(const MemorySample& sample, Category category) {
  return sample.allocated[static_cast<size_t>(category)];
}

// The fullest of each run of neighbours.
std::vector<MemorySample> thinned(const std::vector<MemorySample>& samples) {
  constexpr int64_t kMostSamples = 600;
  const int64_t run = std::max<int64_t>(ceil_div(std::ssize(samples), kMostSamples), 1);
  std::vector<MemorySample> kept;
  for (int64_t i = 0; i < std::ssize(samples); ++i) {
    if (i % run == 0) kept.push_back(samples[i]);
    if (samples[i].in_use_bytes() > kept.back().in_use_bytes()) kept.back() = samples[i];
  }
  return kept;
}

// Each step's table of layers. One that runs several times in a step is shown at its largest.
class LayerTables {
 public:
  LayerTables(const CardLedger& ledger, const Allocations& allocations, const std::vector<SeenLayer>& layers)
      : rows_(ledger.rows), allocations_(allocations), layers_(layers) {}

  void add(size_t first_row, int64_t step) {
    const LedgerRow& mark = rows_[first_row];
    const SeenLayer& seen = layers_.at(mark.values[0]);
    LayerMemory& layer =
        tables_[step].try_emplace(mark.values[0], LayerMemory{seen.name, seen.kind}).first->second;
    size_t end = first_row;
    while (end < rows_.size() && rows_[end].kind != RowKind::leave) ++end;
    // Backward allocates the input's gradient, and then the weight's, each before its workspace.
    size_t pass = mark.kind == RowKind::enter || mark.values[1] != 0 ? 0 : 1;
    Bytes activation_bytes = 0;
    for (size_t at = first_row; at < end; ++at) {
      if (rows_[at].kind != RowKind::allocate || allocations_.at(at).is_trial) continue;
      const Allocation& block = allocations_.at(at);
      if (block.is_workspace) {
        Bytes& most = layer.cudnn.workspace_bytes[std::min<size_t>(pass, 2)];
        most = std::max(most, block.bytes);
      } else if (block.freed_at > end && mark.kind == RowKind::differentiate) {
        ++pass;
      } else if (block.freed_at > end && block.category != Category::workspace) {
        activation_bytes += block.bytes;
      }
    }
    layer.activation_bytes = std::max(layer.activation_bytes, activation_bytes);
  }

  // Of equal steps the last, in which cuDNN has settled on its engines.
  std::vector<LayerMemory> of_fullest_step() const {
    std::vector<LayerMemory> fullest;
    Bytes most = 0;
    for (const auto& [step, table] : tables_) {
      Bytes sum = 0;
      for (const auto& [number, layer] : table) sum += layer.activation_bytes;
      if (sum < most) continue;
      most = step == 0 ? 0 : sum;
      fullest.clear();
      for (const auto& [number, layer] : table) fullest.push_back(layer);
    }
    return fullest;
  }

 private:
  const std::vector<LedgerRow>& rows_;
  const Allocations& allocations_;
  const std::vector<SeenLayer>& layers_;
  std::map<int64_t, std::map<int64_t, LayerMemory>> tables_;
};

class UseReader {
 public:
  UseReader(const CardLedger& ledger, const Allocations& allocations, const std::vector<SeenLayer>& layers)
      : rows_(ledger.rows), allocations_(allocations), tables_(ledger, allocations, layers) {}

  CardUse read() {
    for (size_t at = 0; at < rows_.size(); ++at) read_row(at);
    for (const auto& [phase, peak] : peaks_) use_.peaks.push_back(peak);
    // The first two steps, the first validation and the peak show all that there is to see.
    std::vector<MemorySample> shown;
    for (const int64_t step : std::set<int64_t>{0, 1, validation_step_.value_or(0), peak_step_})
      shown.insert(shown.end(), samples_[step].begin(), samples_[step].end());
    use_.timeline = thinned(shown);
    use_.layers = tables_.of_fullest_step();
    use_.last_step_allocated_bytes = step_peaks_[last_working_step_];
    use_.last_phase = now_.phase;
    use_.last_allocated_bytes = now_.in_use_bytes();
    use_.last_reserved_bytes = now_.reserved;
    return use_;
  }

 private:
  void read_row(size_t at) {
    const auto& [kind, values] = rows_[at];
    switch (kind) {
      case RowKind::allocate: return count(allocations_.at(at), 1);
      case RowKind::free: return count(allocations_.at(at), -1);
      case RowKind::reserve: now_.reserved += values[0]; return;
      case RowKind::release: now_.reserved -= values[0]; break;
      case RowKind::refusal: use_.last_refused_bytes = values[0]; break;
      case RowKind::phase: return begin({static_cast<Phase>(values[0]), values[2], values[3]}, values[1]);
      case RowKind::enter:
      case RowKind::differentiate:
        if (now_.phase != Phase::validation) tables_.add(at, last_working_step_ = step_);
        return;
      default: return;
    }
    use_.has_given_back = true;
  }

  void begin(const PhasePeak& stretch, int64_t step) {
    MemoryUse& memory = use_.memory;
    PhasePeak& peak = peaks_.try_emplace(stretch.phase, stretch).first->second;
    peak.allocated_bytes = std::max(peak.allocated_bytes, stretch.allocated_bytes);
    peak.reserved_bytes = std::max(peak.reserved_bytes, stretch.reserved_bytes);
    memory.peak_allocated_bytes = std::max(memory.peak_allocated_bytes, stretch.allocated_bytes);
    memory.peak_reserved_bytes = std::max(memory.peak_reserved_bytes, stretch.reserved_bytes);
    step_peaks_[step] = std::max(step_peaks_[step], stretch.allocated_bytes);
    if (stretch.phase == Phase::backward)
      memory.saved_bytes = std::max(memory.saved_bytes, bytes_in(now_, Category::activations));
    if (stretch.phase == Phase::validation && step > 0 && !validation_step_) validation_step_ = step;
    now_.phase = stretch.phase;
    step_ = step;
  }

  void count(const Allocation& block, int sign) {
    if (block.is_trial) return;
    now_.allocated[static_cast<size_t>(block.category)] += sign * block.bytes;
    samples_[step_].push_back(now_);
    MemoryUse& memory = use_.memory;
    const Bytes total = now_.in_use_bytes();
    if (total > memory.peak.in_use_bytes()) {
      memory.peak = now_;
      peak_step_ = step_;
    }
    const Bytes tensors = total - bytes_in(now_, Category::workspace);
    memory.peak_tensor_bytes =
        std::max(memory.peak_tensor_bytes, tensors - bytes_in(now_, Category::scratch));
    TensorPeak& peak = use_.tensor_peaks[now_.phase];
    if (tensors <= peak.bytes) return;
    peak = {tensors, tensors - bytes_in(now_, Category::weights) -
                         bytes_in(now_, Category::weight_gradients) - bytes_in(now_, Category::optimizer)};
  }

  const std::vector<LedgerRow>& rows_;
  const Allocations& allocations_;
  LayerTables tables_;
  CardUse use_;
  MemorySample now_;
  int64_t step_ = 0;
  int64_t peak_step_ = 0;
  int64_t last_working_step_ = 0;
  std::map<int64_t, Bytes> step_peaks_;
  std::optional<int64_t> validation_step_;
  std::map<Phase, PhasePeak> peaks_;
  std::map<int64_t, std::vector<MemorySample>> samples_;
};

}  // namespace

CardUse use_of(const CardLedger& ledger, const Allocations& allocations,
               const std::vector<SeenLayer>& layers) {
  return UseReader(ledger, allocations, layers).read();
}

}  // namespace plan
