#include "schedule/static_memory.hpp"

#include <map>

namespace plan {
namespace {

// Which lasting buffer holds each storage.
struct Buffers {
  std::vector<StorageInfo> sizes;
  std::vector<int> of_storage;

  int add(const StorageInfo& info) {
    sizes.push_back(info);
    return static_cast<int>(sizes.size()) - 1;
  }
};

// MXNet takes the smallest free buffer of up to 16 times the size, else grows the largest of at least a
// sixteenth (plan_memory.cc). Buffers are never split.
int take_matching(std::multimap<Bytes, int>& free, Bytes bytes, Bytes match_range) {
  auto match = free.lower_bound(bytes);
  if (match == free.end() || match->first / match_range > bytes) {
    if (match == free.begin() || (--match)->first < bytes / match_range) return kNone;
  }
  const int buffer = match->second;
  free.erase(match);
  return buffer;
}

Buffers assign_buffers(const Schedule& schedule, const Workload& workload) {
  constexpr Bytes kMxnetMatchRange = 16;
  const Trace& trace = schedule.trace;
  const bool planned = workload.framework.behaviours.memory == Behaviours::Memory::static_plan;
  Buffers buffers{{}, std::vector<int>(trace.storages.size(), kNone)};
  // MXNet has one pool. Torch7's shareGradInput has one for each type of module, whatever the sizes.
  std::map<const Operator*, std::multimap<Bytes, int>> pools;
  std::vector<std::multimap<Bytes, int>*> pool_of(trace.storages.size(), nullptr);
  Phase phase = Phase::setup;
  for (const Event& event : trace.events) {
    if (event.kind == Event::Kind::phase) phase = static_cast<Phase>(event.subject);
    if (event.kind == Event::Kind::release && pool_of[event.subject] != nullptr) {
      const int buffer = buffers.of_storage[event.subject];
      pool_of[event.subject]->emplace(buffers.sizes[buffer].bytes, buffer);
    }
    if (event.kind != Event::Kind::allocate) continue;
    const StorageInfo& info = trace.storages[event.subject];
    // Weight gradients are written in place, into the buffers made at set-up.
    if (info.category == Category::scratch ||
        (info.category == Category::weight_gradients && phase != Phase::setup))
      continue;
    if (planned && (info.category == Category::activations || info.category == Category::gradients)) {
      pool_of[event.subject] = &pools[nullptr];
    } else if (info.category == Category::gradients && workload.options.shares_gradients &&
               event.layer != kNone) {
      pool_of[event.subject] = &pools[schedule.layers[event.layer].node->op];
    }
    auto* pool = pool_of[event.subject];
    int buffer = pool == nullptr
                     ? kNone
                     : take_matching(*pool, info.bytes, planned ? kMxnetMatchRange : limits::kTensorBytes);
    if (buffer == kNone) buffer = buffers.add(info);
    buffers.sizes[buffer].bytes = std::max(buffers.sizes[buffer].bytes, info.bytes);
    buffers.of_storage[event.subject] = buffer;
  }
  return buffers;
}

}  // namespace

void make_memory_static(Schedule& schedule, const Workload& workload) {
  Buffers buffers = assign_buffers(schedule, workload);
  Trace& trace = schedule.trace;
  std::vector<Event> events;
  std::vector<bool> placed(buffers.sizes.size(), false);
  const auto place = [&](int buffer, int layer) {
    if (buffer == kNone || placed[buffer]) return;
    placed[buffer] = true;
    events.push_back({Event::Kind::allocate, buffer, layer});
  };
  for (const Event& event : trace.events) {
    if (event.kind == Event::Kind::allocate) place(buffers.of_storage[event.subject], event.layer);
    if (event.kind != Event::Kind::phase && event.kind != Event::Kind::call) continue;
    events.push_back(event);
    // MXNet has all its buffers before the first layer runs.
    if (workload.framework.behaviours.memory == Behaviours::Memory::static_plan &&
        event.kind == Event::Kind::phase && event.subject == static_cast<int>(Phase::forward)) {
      for (int buffer = 0; buffer < std::ssize(placed); ++buffer) place(buffer, kNone);
    }
  }
  for (LibraryCall& call : trace.calls) call = {call.operation, {kNone, kNone, kNone}, kNone};
  trace.events = std::move(events);
  trace.storages = std::move(buffers.sizes);
  schedule.peak_tensor_bytes = 0;
  for (const StorageInfo& buffer : trace.storages) {
    if (is_model_tensor(buffer.category)) schedule.peak_tensor_bytes += buffer.bytes;
  }
  // Torch7's sum grows with the batch. MXNet's plan need not, so there the live tensors stay the floor.
  if (workload.framework.behaviours.memory == Behaviours::Memory::module_buffers) {
    schedule.floor_bytes = schedule.peak_tensor_bytes;
  }
}

}  // namespace plan
