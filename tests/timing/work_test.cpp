// What a step launches, by hand. tests/differential holds every operator's arithmetic against PyTorch's.
#include "support/support.hpp"

namespace plan::test {
namespace {

// On 2 x 3 x 16 x 16, with `layer` after a stem of 8 channels.
constexpr double kMapElements = 2 * 8 * 16 * 16;
constexpr double kMapBytes = 4 * kMapElements;

StepWork work_of(const Workload& workload, GpuShare share = {.chunk = 2, .total = 2}) {
  share.inputs = {{16, 16}};
  return step_work(workload, find_card("3090").hardware(), share);
}

Workload after_stem(const std::string& layer, const std::string& training = "optimizer: sgd") {
  return workload_from(
      strf("network:\n  - x = conv(x, 8)\n  - return {}\nloss:\n  - return sum(outputs)\ntraining: {{{}}}\n",
           layer, training));
}

double total_of(const StepWork& work, Phase phase, double Kernel::*figure) {
  double total = 0;
  for (const Kernel& kernel : work.kernels)
    total += kernel.phase == phase ? kernel.times * kernel.*figure : 0;
  return total;
}

double added_by(const std::string& layer, Phase phase, double Kernel::*figure) {
  return total_of(work_of(after_stem(layer)), phase, figure) -
         total_of(work_of(after_stem("x")), phase, figure);
}

}  // namespace

TEST_CASE("a convolution multiplies once forward and twice backward, within its groups") {
  for (const auto& [layer, inputs_of_an_output] : {std::pair{"conv(x, 8, 3)", 8 * 9},
                                                   {"conv(x, 8, 3, groups=2)", 4 * 9},
                                                   {"conv(x, 8, 5, groups=8)", 25}}) {
    INFO(layer);
    CHECK(added_by(layer, Phase::forward, &Kernel::operations) == 2 * kMapElements * inputs_of_an_output);
    CHECK(added_by(layer, Phase::backward, &Kernel::operations) == 4 * kMapElements * inputs_of_an_output);
  }
}

TEST_CASE("the first convolution has no gradient for the image") {
  CHECK(total_of(work_of(after_stem("x")), Phase::backward, &Kernel::operations) == 2 * kMapElements * 3);
}

TEST_CASE("a deformable convolution multiplies as a plain one does") {
  const char* layer = "deform_conv(x, tensor([2, 18, 16, 16]), tensor([2, 9, 16, 16]), 8, 3)";
  CHECK(added_by(layer, Phase::forward, &Kernel::operations) == 2 * kMapElements * 8 * 9);
  CHECK(added_by(layer, Phase::backward, &Kernel::operations) == 4 * kMapElements * 8 * 9);
}

TEST_CASE("a layer moves what it reads and what it writes") {
  const auto maps = [](const char* layer, Phase phase) {
    return added_by(layer, phase, &Kernel::traffic_bytes) / kMapBytes;
  };
  CHECK(maps("relu(x)", Phase::forward) == 2);
  CHECK(maps("relu(x, inplace=true)", Phase::forward) == 2);
  CHECK(maps("x + x", Phase::forward) == 3);
  CHECK(maps("batch_norm(x)", Phase::forward) >= 3);
  CHECK(maps("batch_norm(x)", Phase::forward) < 3.01);  // Its counter.
  CHECK(maps("flatten(x)", Phase::forward) == 0);
  CHECK(maps("avg_pool(x, 2)", Phase::forward) == 1 + 0.25);
}

TEST_CASE("accumulation spreads the optimizer's step over its passes") {
  constexpr double kWeightBytes = 4 * 8 * 3;
  // SGD reads the weights and the gradients, and writes the weights.
  CHECK(total_of(work_of(after_stem("x")), Phase::optimizer, &Kernel::traffic_bytes) == 3 * kWeightBytes);
  // Three passes of four add their gradients to those that are there, which moves as much.
  const StepWork in_four = work_of(after_stem("x", "optimizer: sgd, accumulate: 4"));
  CHECK(total_of(in_four, Phase::optimizer, &Kernel::traffic_bytes) == (0.25 + 0.75) * 3 * kWeightBytes);
  CHECK(total_of(in_four, Phase::forward, &Kernel::operations) == 2 * kMapElements * 3);
}

TEST_CASE("replicas send the weights and the gradients, and a follower its own chunk too") {
  constexpr Bytes kWeightBytes = 4 * 8 * 3;
  const GpuShare follower{.chunk = 2, .total = 4, .gpus = 2, .first = false};
  const LinkTraffic distributed = work_of(after_stem("x", "parallel: ddp"), follower).link;
  CHECK(distributed.all_reduced_bytes == kWeightBytes);
  CHECK(distributed.shared_bytes + distributed.own_bytes == 0);
  const LinkTraffic scattered = work_of(after_stem("x", "parallel: dp, loss_on_first: true"), follower).link;
  CHECK(scattered.all_reduced_bytes == 0);
  CHECK(scattered.shared_bytes == 2 * kWeightBytes);
  // The images go out, the outputs come back, and their gradients go out.
  CHECK(to_double(scattered.own_bytes) == 4 * 2 * 3 * 16 * 16 + 2 * kMapBytes);
}

}  // namespace plan::test
