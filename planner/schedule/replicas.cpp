// Sizes and order follow torch/nn/parallel, torch/csrc/cuda/comm.cpp and c10d/reducer.cpp.
#include "schedule/replicas.hpp"

namespace plan {
namespace {

using Entry = Parameters::Entry;

struct Group {
  std::vector<Entry*> members;
  Bytes bytes = 0;
};

// A group closes once it reaches its limit, so it includes the tensor that crosses it.
std::vector<Group> grouped(const std::vector<Entry*>& entries, Bytes first_limit, Bytes limit) {
  std::vector<Group> groups;
  for (Entry* entry : entries) {
    if (groups.empty() || groups.back().bytes >= (groups.size() == 1 ? first_limit : limit))
      groups.emplace_back();
    groups.back().members.push_back(entry);
    groups.back().bytes += entry->value.bytes();
  }
  return groups;
}

std::vector<Entry*> entries_where(Parameters& parameters, bool Entry::*flag, bool wanted = true) {
  std::vector<Entry*> chosen;
  for (Entry& entry : parameters.entries) {
    if (entry.*flag == wanted) chosen.push_back(&entry);
  }
  return chosen;
}

Bytes bytes_of(const std::vector<Entry*>& entries) {
  Bytes bytes = 0;
  for (const Entry* entry : entries) bytes += entry->value.bytes();
  return bytes;
}

// PyTorch's DataParallel: the model is copied out from the first GPU at every step, and gradients are summed
// there.
class DataParallel : public Replicas {
 public:
  DataParallel(Tape& tape, Parameters& parameters, bool first) : tape_(tape), first_(first) {
    constexpr Bytes kGroupBytes = 10 * kMiB;
    reduced_ = grouped(entries_where(parameters, &Entry::trained), kGroupBytes, kGroupBytes);
    for (const bool buffers : {false, true}) {
      for (Group& group :
           grouped(entries_where(parameters, &Entry::is_buffer, buffers), kGroupBytes, kGroupBytes)) {
        copied_.push_back(std::move(group));
      }
    }
    parameters.intercept = [this](Entry& /*entry*/, Tensor grad) { own_grads_.push_back(std::move(grad)); };
    for (const std::vector<Group>* groups : {&copied_, &reduced_}) {
      for (const Group& group : *groups) tape.work.link.shared_bytes += group.bytes;
    }
    if (!first_) after_pass();  // Only the first GPU has the model between steps.
  }

  void before_forward() override {
    for (const Group& group : copied_) {
      if (first_ && group.members.size() == 1) continue;
      const Tensor flat =
          tape_.allocate_bytes(group.bytes, first_ ? Category::communication : Category::weights);
      for (Entry* entry : group.members) {
        if (!first_) entry->value.storage = flat.storage;
      }
    }
    tape_.note(Event::Kind::forget_forward_engines,
               0);  // Each replica runs in a new thread, with an empty plan cache.
  }

  // Weights that took no part get zeros, and so a gradient and optimizer state like the rest.
  void after_backward() override {
    Tensors sums;
    for (const Group& group : reduced_) {
      const Tensor flat =
          tape_.allocate_bytes(group.members.size() > 1 ? group.bytes : 0, Category::communication);
      if (first_) sums.push_back(tape_.allocate_bytes(group.bytes, Category::weight_gradients));
    }
    own_grads_.clear();
    for (size_t i = 0; i < sums.size(); ++i) {
      for (Entry* entry : reduced_[i].members) {
        if (!entry->grad.defined()) entry->grad = {entry->value, sums[i].storage, {}};
      }
    }
  }

  void after_pass() override {
    if (first_) return;
    for (const Group& group : copied_) {
      for (Entry* entry : group.members) entry->value.storage.reset();
    }
  }

  bool runs_optimizer() const override { return first_; }

 private:
  Tape& tape_;
  bool first_;
  std::vector<Group> copied_;
  std::vector<Group> reduced_;
  Tensors own_grads_;
};

// DistributedDataParallel: buckets are a lasting second copy of the gradients.
class Distributed : public Replicas {
 public:
  Distributed(Tape& tape, Parameters& parameters)
      : tape_(tape), buffer_bytes_(bytes_of(entries_where(parameters, &Entry::is_buffer))) {
    constexpr Bytes kBroadcastBytes = 250 * kMiB;
    Tensor in_flight;
    for (const Group& group :
         grouped(entries_where(parameters, &Entry::is_buffer, false), kBroadcastBytes, kBroadcastBytes)) {
      in_flight = tape_.allocate_bytes(group.bytes, Category::communication);
    }
    in_flight = {};
    trained_ = entries_where(parameters, &Entry::trained);
    buckets_.push_back(tape_.allocate_bytes(bytes_of(trained_), Category::communication));
    tape.work.link.all_reduced_bytes = bytes_of(trained_);
  }

  // After the first step the one bucket is rebuilt in the order gradients arrive, which is last layer first.
  void before_forward() override {
    if (++passes_ == 2) {
      buckets_.clear();
      for (const Group& group : grouped({trained_.rbegin(), trained_.rend()}, kMiB, 25 * kMiB)) {
        buckets_.push_back(tape_.allocate_bytes(group.bytes, Category::communication));
      }
    }
    tape_.allocate_bytes(buffer_bytes_, Category::communication);
  }

 private:
  Tape& tape_;
  Bytes buffer_bytes_;
  std::vector<Entry*> trained_;
  Tensors buckets_;
  int passes_ = 0;
};

// Torch7's DataParallelTable and MXNet's device store: lasting replicas, and one set of buffers to sum
// gradients in.
class Permanent : public Replicas {
 public:
  Permanent(Tape& tape, Parameters& parameters, bool reduces) : reduces_(reduces) {
    const Bytes trained_bytes = bytes_of(entries_where(parameters, &Entry::trained));
    if (reduces) sums_ = tape.allocate_bytes(trained_bytes, Category::communication);
    tape.work.link.shared_bytes = 2 * trained_bytes;  // Gradients go one way, and weights the other.
  }
  bool runs_optimizer() const override { return reduces_; }

 private:
  bool reduces_;
  Tensor sums_;
};

}  // namespace

bool is_distributed(const Workload& workload, int gpus) {
  return workload.mode == Mode::train && workload.options.parallel == Parallel::ddp &&
         workload.framework.behaviours.replicas == Behaviours::Replicas::each_step &&
         (gpus > 1 || workload.options.distributed_alone);
}

std::unique_ptr<Replicas> make_replicas(Tape& tape, Parameters& parameters, const Workload& workload,
                                        const GpuShare& share) {
  if (is_distributed(workload, share.gpus)) return std::make_unique<Distributed>(tape, parameters);
  if (share.gpus == 1 || workload.mode == Mode::infer) return std::make_unique<Replicas>();
  const Behaviours::Replicas kind = tape.behaviours.replicas;
  if (kind == Behaviours::Replicas::each_step)
    return std::make_unique<DataParallel>(tape, parameters, share.first);
  return std::make_unique<Permanent>(tape, parameters,
                                     share.first || kind == Behaviours::Replicas::reduced_everywhere);
}

}  // namespace plan
