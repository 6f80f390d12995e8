#pragma once

#include <deque>

#include "schedule/schedule.hpp"

namespace plan {

// The weights on one GPU, with their gradients and the optimizer's state.
class Parameters {
 public:
  struct Entry {
    Tensor value;
    bool trained = false;
    bool is_buffer = false;
    Tensor grad;
    Tensors state;
    Tensor steps;
  };

  Parameters(Tape& tape, const Workload& workload)
      : entries(&tape.arena), tape_(tape), workload_(workload), by_name_(&tape.arena) {}

  // The entry for each of the graph's weights; those not seen before are placed on the device. The graph must
  // outlive this.
  std::vector<Entry*> bind(const Graph& graph);

  // What autograd does with a finished gradient.
  void accumulate(Entry& entry, Tensor grad);
  // Where finished gradients go instead, when several GPUs have to agree on them first.
  std::function<void(Entry&, Tensor)> intercept;

  void create_optimizer();  // And the averaged copy of the weights, if one is kept.
  void zero_grad();
  void step();
  // The kernels of a steady step, which comes after so many passes.
  void launch_update(int64_t passes);

  std::pmr::deque<Entry> entries;

 private:
  void create_state(Entry& entry);
  Tensors like_each(const std::vector<Entry*>& group);

  Tape& tape_;
  Tensors averaged_;
  const Workload& workload_;
  std::pmr::unordered_map<std::string_view, Entry*> by_name_;  // The names are the graphs' own.
};

// A feed's or weight's layout in the workload's precision and memory format.
Layout as_stored(const Layout& layout, const Tape& tape, const Workload& workload);

}  // namespace plan
