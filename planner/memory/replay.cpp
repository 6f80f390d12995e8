#include "memory/replay.hpp"

#include <numeric>

namespace plan {
namespace {

using BlockId = CachingAllocator::BlockId;
constexpr BlockId kNoBlock = CachingAllocator::kNoBlock;
constexpr size_t kTimelineSamples = 600;

// The driver hands out whole 2 MiB pages, and packs only smaller requests together.
Bytes driver_bytes(Bytes bytes) { return bytes > kMiB ? round_up(bytes, 2 * kMiB) : bytes; }

AllocatorRules rules_of(const Workload& workload, const Device& device) {
  const bool is_modern = workload.framework.behaviours.memory == Behaviours::Memory::caching;
  AllocatorRules rules = is_modern ? AllocatorRules() : AllocatorRules::of_2018();
  rules.is_refused_when_full = device.when_full != WhenFull::overruns;
  if (!is_modern) return rules;
  rules.expandable = workload.options.allocator == AllocatorKind::expandable;
  rules.oldest_segment_first = workload.framework.behaviours.prefers_oldest_segment;
  return rules;
}

// The engine choice follows PyTorch's Conv_v8.cpp and Conv_v7.cpp, MXNet's cudnn_convolution-inl.h and
// Torch7's find.lua.
class Replayer {
 public:
  Replayer(const Schedule& schedule, const Workload& workload, EngineSource& engines, Device& device,
           const ReplayOptions& options)
      : schedule_(schedule),
        trace_(schedule.trace),
        workload_(workload),
        behaviours_(workload.framework.behaviours),
        engines_(engines),
        device_(device),
        options_(options),
        allocator_(device, rules_of(workload, device)),
        blocks_(trace_.storages.size(), kNoBlock),
        choices_(2 * trace_.operations.size()) {
    if (options.detailed) result_.layers.resize(schedule.layers.size());
  }

  Replay run() {
    for (; position_ < trace_.events.size() && !result_.failure; ++position_) {
      const Event& event = trace_.events[position_];
      layer_ = event.layer;
      switch (event.kind) {
        case Event::Kind::allocate: place(event.subject, trace_.storages[event.subject].bytes); break;
        case Event::Kind::release:
          give_back(blocks_[event.subject], trace_.storages[event.subject].category);
          break;
        case Event::Kind::call: call(trace_.calls[event.subject]); break;
        case Event::Kind::phase: now_.phase = static_cast<Phase>(event.subject); break;
        case Event::Kind::forget_forward_engines: forget_forward_engines(); break;
      }
    }
    return std::move(result_);
  }

 private:
  struct Choice {
    Engine engine;
    bool fell_back = false;
    Source source = Source::estimated;
    Bytes taken_bytes = 0;
  };

  void note_peaks() {
    result_.peak_allocated_bytes = std::max(result_.peak_allocated_bytes, allocator_.allocated_bytes());
    result_.peak_reserved_bytes = std::max(result_.peak_reserved_bytes, allocator_.reserved_bytes());
  }

  BlockId take(Bytes bytes, Category category, int stream = 0) {
    const BlockId block = allocator_.allocate(bytes, stream);
    if (block == kNoBlock) return block;
    note_peaks();
    now_.allocated[static_cast<size_t>(category)] += allocator_.size(block);
    now_.reserved = allocator_.reserved_bytes();
    if (allocator_.allocated_bytes() > peak_bytes_) {
      peak_bytes_ = allocator_.allocated_bytes();
      result_.peak = now_;
      result_.peak.phase = schedule_.phase_at(now_.phase, layer_);
    }
    if (options_.detailed) record_detail();
    return block;
  }

  // Each sample is the fullest moment of its stretch of events.
  void record_detail() {
    const size_t stretch = position_ * kTimelineSamples / trace_.events.size();
    if (result_.timeline.empty() || stretch != last_stretch_) result_.timeline.push_back(now_);
    if (now_.in_use_bytes() > result_.timeline.back().in_use_bytes()) result_.timeline.back() = now_;
    last_stretch_ = stretch;
  }

  void give_back(BlockId& block, Category category) {
    if (block == kNoBlock) return;
    now_.allocated[static_cast<size_t>(category)] -= allocator_.size(block);
    allocator_.free(block);
    block = kNoBlock;
  }

  void fail(Bytes bytes, bool in_search = false) {
    result_.failure = {layer_, schedule_.phase_at(now_.phase, layer_),
                       in_search ? bytes : allocator_.segment_bytes_for(bytes), in_search};
  }

  bool survives_refusal() const { return device_.when_full == WhenFull::recovers; }

  void place(int storage, Bytes bytes) {
    if (bytes == 0) return;
    blocks_[storage] = take(bytes, trace_.storages[storage].category, trace_.storages[storage].stream);
    if (blocks_[storage] == kNoBlock) fail(bytes);
  }

  void forget_forward_engines() {
    for (size_t i = 0; i < trace_.operations.size() && behaviours_.cudnn_api == CudnnApi::engines; ++i) {
      if (trace_.operations[i].kind == CudnnOperation::Kind::forward) choices_[i].reset();
    }
  }

  uint64_t address_of(BlockId block) const { return block == kNoBlock ? 0 : allocator_.address(block); }

  // PyTorch takes a workspace for each call. The older frameworks keep one buffer, which only grows.
  bool attempt(const LibraryCall& call, const Engine& engine) {
    const bool shared = behaviours_.keeps_one_workspace;
    if (engine.workspace_bytes > (workspace_ == kNoBlock ? 0 : allocator_.size(workspace_))) {
      give_back(workspace_, Category::workspace);
      if (shared) allocator_.empty_cache();
      workspace_ = take(engine.workspace_bytes, Category::workspace);
      if (workspace_ == kNoBlock && !survives_refusal()) fail(engine.workspace_bytes);
      if (workspace_ == kNoBlock) return false;
    }
    const CudnnOperation& operation = trace_.operations[call.operation];
    if (operation.kind == CudnnOperation::Kind::norm_forward && call.reserve != kNone)
      place(call.reserve, engine.reserve_bytes);
    const auto address = [&](int storage) { return storage == kNone ? 0 : address_of(blocks_[storage]); };
    const LayerBuffers buffers{
        {address(call.operands[0]), address(call.operands[1]), address(call.operands[2])},
        address_of(workspace_),
        address(call.reserve)};
    const bool ran = !result_.failure && device_.run(operation, engine, buffers, layer_);
    if (!shared) give_back(workspace_, Category::workspace);
    return ran;
  }

  void note_risk(const Engines& engines, Bytes buffer_bytes, Bytes free_bytes) {
    constexpr Bytes kLargest32BitSize = Bytes{1} << 32;
    Bytes largest = 0;
    for (const Engine& engine : engines.list) {
      // Searches reject oversized Fourier transforms at every size, so those tell nothing about this one.
      if (!engine.fourier) largest = std::max(largest, engine.workspace_bytes);
    }
    const bool risky = buffer_bytes + largest > free_bytes || largest > kLargest32BitSize;
    if (risky && (!result_.risk || largest > result_.risk->candidate_bytes)) {
      result_.risk = {layer_, buffer_bytes, largest, free_bytes};
    }
  }

  // The trials of PyTorch's search share one buffer, as large as any engine wants that seems to have room.
  // Gives the most workspace that a winner can have.
  Bytes run_trials_in_pool(const Engines& engines, Bytes bound) {
    note_risk(engines, 0, bound);
    Bytes bytes = 0;
    for (const Engine& engine : engines.list) {
      if (engine.workspace_bytes <= bound) bytes = std::max(bytes, engine.workspace_bytes);
      if (engine.workspace_bytes > bound) result_.trials_cut = true;
    }
    BlockId block = kNoBlock;
    while (bytes > 0 && (block = allocator_.allocate(bytes)) == kNoBlock) {
      if (!survives_refusal()) fail(bytes, true);
      bound = bytes /= 2;
    }
    note_peaks();
    if (behaviours_.cudnn_api == CudnnApi::algorithms) allocator_.empty_cache();
    if (block != kNoBlock) allocator_.free(block);
    if (behaviours_.cudnn_api == CudnnApi::engines) allocator_.empty_cache();
    return bound;
  }

  // cudnnFind* allocates the layer's tensors again, outside the framework's pool.
  Bytes run_trials_outside(const CudnnOperation& operation, const Engines& engines) {
    Bytes buffer_bytes = 0;
    for (const Bytes bytes : operation.operand_bytes()) buffer_bytes += driver_bytes(bytes);
    note_risk(engines, buffer_bytes, device_.free_bytes());
    if (buffer_bytes > device_.free_bytes()) fail(buffer_bytes, true);
    return device_.free_bytes() - buffer_bytes;
  }

  Bytes workspace_limit() const {
    const std::optional<Bytes>& limit = workload_.mode == Mode::train ? workload_.training().workspace_limit
                                                                      : workload_.testing().workspace_limit;
    return behaviours_.keeps_one_workspace ? limit.value_or(limits::kTensorBytes) : limits::kTensorBytes;
  }

  // Timed engines go fastest first. Untimed, any of the top ones may win, so the hungriest is assumed to.
  static void order_as_search_would(std::vector<Engine>& order, bool were_raced) {
    const auto is_timed = [&](const Engine& engine) { return were_raced && engine.nanoseconds > 0; };
    const auto timed_end = std::stable_partition(order.begin(), order.end(), is_timed);
    std::stable_sort(order.begin(), timed_end,
                     [](const Engine& a, const Engine& b) { return a.nanoseconds < b.nanoseconds; });
    if (timed_end != order.begin()) return;
    std::stable_sort(order.begin(), order.begin() + std::min<ptrdiff_t>(Engines::kLeading, std::ssize(order)),
                     [](const Engine& a, const Engine& b) { return a.workspace_bytes > b.workspace_bytes; });
  }

  std::vector<Engine> candidates(const Engines& engines, Bytes bound, bool searched) const {
    std::vector<Engine> order;
    for (const Engine& engine : engines.list) {
      if (!engine.rarely_wins && engine.workspace_bytes <= bound) order.push_back(engine);
    }
    if (searched) order_as_search_would(order, engines.depth == Engines::Depth::timed);
    return order;
  }

  // The winner of PyTorch's search where the leading engines alone decide it; else null. The trials leave an
  // empty cache whatever their buffer was. If that buffer is refused, the bound on the winner is halved until
  // it can be had, so the bound stays above half of what surely can.
  const Engine* sure_winner(const Engines& leading, Bytes bound) {
    constexpr Bytes kMostRoundingBytes = AllocatorRules().medium_segment_bytes;
    if (leading.depth == Engines::Depth::timed || device_.free_bytes() < 2 * kMostRoundingBytes)
      return nullptr;
    const Engine* hungriest = nullptr;
    size_t count = 0;
    for (const Engine& engine : leading.list) {
      if (engine.rarely_wins || ++count > Engines::kLeading) continue;
      if (hungriest == nullptr || engine.workspace_bytes > hungriest->workspace_bytes) hungriest = &engine;
    }
    if (hungriest == nullptr || hungriest->workspace_bytes > bound) return nullptr;
    allocator_.empty_cache();
    const Bytes sure_bytes = device_.free_bytes() - kMostRoundingBytes;
    return bound <= sure_bytes || hungriest->workspace_bytes <= sure_bytes / 2 ? hungriest : nullptr;
  }

  // Those that the framework does not pass over. The result is valid until the next call.
  const Engines& usable_engines(const CudnnOperation& operation, Engines::Depth depth) {
    constexpr int kFaultyForVolumes = 23;
    constexpr int kVolumeRank = 5;
    using Kind = CudnnOperation::Kind;
    const auto is_faulty = [](const Engine& engine) { return engine.id == kFaultyForVolumes; };
    const Engines& offered = engines_.engines(operation, depth);
    const bool is_avoided = (operation.kind == Kind::forward && behaviours_.avoids_volume_engine_forward) ||
                            (operation.kind == Kind::dgrad && behaviours_.avoids_volume_engine_dgrad);
    if (operation.input.size() != kVolumeRank || !is_avoided || std::ranges::none_of(offered.list, is_faulty))
      return offered;
    usable_ = engines_.engines(operation, Engines::Depth::all);
    if (!std::ranges::all_of(usable_.list, is_faulty)) std::erase_if(usable_.list, is_faulty);
    return usable_;
  }

  std::optional<Choice> choose(const LibraryCall& call) {
    const CudnnOperation& operation = trace_.operations[call.operation];
    const bool searches = workload_.options.autotune && operation.is_convolution();
    const bool ask_all = searches || behaviours_.keeps_one_workspace;
    const Engines* engines = nullptr;
    const auto chosen = [&](const Engine& engine, bool fell_back) {
      return Choice{engine, fell_back, engines->source, engines->taken_bytes};
    };
    if (!ask_all) {
      engines = &usable_engines(operation, Engines::Depth::first);
      if (attempt(call, engines->list[0])) return chosen(engines->list[0], false);
      if (result_.failure || options_.first_choice_only) return std::nullopt;
    }
    const Bytes room_bytes = std::max(device_.free_bytes(), allocator_.largest_cached_bytes());
    if (searches && options_.verdict_only && behaviours_.cudnn_api == CudnnApi::engines &&
        survives_refusal()) {
      engines = &usable_engines(operation, Engines::Depth::leading);
      if (const Engine* winner = sure_winner(*engines, room_bytes);
          winner != nullptr && attempt(call, *winner))
        return chosen(*winner, false);
    }
    engines = &usable_engines(operation, Engines::Depth::all);
    Bytes bound = workspace_limit();
    const bool timed = engines->depth == Engines::Depth::timed;
    const std::vector<Engine> unhindered = candidates(*engines, bound, searches && timed);
    if (searches) {
      bound = std::min(bound, behaviours_.autotunes_outside_pool ? run_trials_outside(operation, *engines)
                                                                 : run_trials_in_pool(*engines, room_bytes));
    }
    for (const Engine& engine : candidates(*engines, bound, searches)) {
      const bool fell_back = engine.workspace_bytes < unhindered.front().workspace_bytes;
      if (result_.failure || (fell_back && options_.first_choice_only)) break;
      if (attempt(call, engine)) return chosen(engine, fell_back);
    }
    return std::nullopt;
  }

  void call(const LibraryCall& call) {
    const CudnnOperation& operation = trace_.operations[call.operation];
    const bool has_own_cache = call.recomputes && behaviours_.cudnn_api == CudnnApi::engines;
    std::optional<Choice>& choice = choices_[call.operation + (has_own_cache ? trace_.operations.size() : 0)];
    try {
      if (!choice || !attempt(call, choice->engine)) choice = result_.failure ? std::nullopt : choose(call);
    } catch (DeviceFault& fault) {
      fault.layer = schedule_.layer_name(layer_);
      throw;
    }
    if (!choice) {
      if (!result_.failure)
        fail(std::max<Bytes>(usable_engines(operation, Engines::Depth::first).list[0].workspace_bytes, 1));
      return;
    }
    if (choice->fell_back && result_.fallbacks++ == 0) result_.first_fallback_layer = layer_;
    if (operation.is_convolution())
      result_.source = std::max(result_.source.value_or(choice->source), choice->source);
    if (!options_.detailed) return;
    LayerWorkspace& use = result_.layers[layer_];
    const size_t direction = now_.phase != Phase::backward || call.recomputes ? 0
                             : operation.kind == CudnnOperation::Kind::wgrad  ? 2
                                                                              : 1;
    use.workspace_bytes[direction] = std::max(use.workspace_bytes[direction], choice->engine.workspace_bytes);
    use.source = std::max(use.source.value_or(choice->source), choice->source);
    use.taken_bytes = std::max(use.taken_bytes, choice->taken_bytes);
  }

  const Schedule& schedule_;
  const Trace& trace_;
  const Workload& workload_;
  const Behaviours& behaviours_;
  EngineSource& engines_;
  Device& device_;
  const ReplayOptions& options_;
  CachingAllocator allocator_;
  std::vector<BlockId> blocks_;  // By storage.
  // The framework's plan cache, by operation. Each thread has its own, so recomputed layers come after the
  // rest.
  std::vector<std::optional<Choice>> choices_;
  Engines usable_;
  BlockId workspace_ = kNoBlock;

  size_t position_ = 0;
  size_t last_stretch_ = 0;
  int layer_ = kNone;
  MemorySample now_;
  Bytes peak_bytes_ = 0;
  Replay result_;
};

}  // namespace

// Real segments mostly come at falling addresses, which decides ties between equal blocks.
std::optional<uint64_t> PaperDevice::obtain(Bytes bytes) {
  if (driver_bytes(bytes) > left_) {
    refused_ = true;
    return std::nullopt;
  }
  left_ -= driver_bytes(bytes);
  return next_address_ -= bytes;
}

void PaperDevice::release(uint64_t /*address*/, Bytes bytes) { left_ += driver_bytes(bytes); }

Replay replay(const Schedule& schedule, const Workload& workload, EngineSource& engines, Device& device,
              const ReplayOptions& options) {
  return Replayer(schedule, workload, engines, device, options).run();
}

}  // namespace plan
