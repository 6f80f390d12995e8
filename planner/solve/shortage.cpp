#include "solve/shortage.hpp"

namespace plan {
namespace {

std::string way_out_of_validation(const Workload& workload, const Placement& placement) {
  const char* without = "train without validation (--validation none) and test afterwards";
  if (workload.options.validation == Validation::autograd)
    return "run validation under torch.no_grad() (--validation no-grad)";
  if (workload.options.validation != Validation::as_test)
    return strf("validate on fewer images at a time, or {}", without);
  return strf("validate on less than the whole {} image, which the training batch does not change, or {}",
              format_size(workload.testing().image.value_or(placement.inputs[0])), without);
}

std::string way_out(const Workload& workload, const Placement& placement, int64_t chunk,
                    const Shortage& shortage, const RoomToShrink& room) {
  if (shortage.only_in_validation) return way_out_of_validation(workload, placement);
  if (placement.image) return room.input ? "use a smaller scale" : "use a larger card";
  if (room.multiple_of) return "relax --multiple-of";
  if (chunk > room.least_chunk) return "use a smaller batch";
  return room.input ? "use a smaller input or a larger card, since no GPU can take fewer images"
                    : "use a larger card, since neither the batch nor the input can be smaller";
}

}  // namespace

std::string describe_shortage(const Job& job, const Placement& placement, const GpuAnswer& gpu,
                              const Shortage& shortage, const RoomToShrink& room) {
  const std::string run = job.workload.mode == Mode::infer
                              ? "testing at " + format_size(placement.largest_input())
                              : strf("a batch of {}", gpu.chunk);
  const std::string card = job.gpus.size() > 1 ? strf("GPU {} ({})", gpu.gpu.entry, gpu.gpu.card.name)
                                               : "the " + gpu.gpu.card.name;
  const std::string missing = format_bytes(gpu.memory.missing_bytes);
  const std::string margin = format_bytes(gpu.memory.budget.margin_bytes);
  const std::string way = way_out(job.workload, placement, gpu.chunk, shortage, room);
  if (shortage.only_in_margin) {
    return strf(
        "{} leaves less than the margin on {}: it should run, but {} is missing to keep {} free{}. To "
        "be safe, {}; or accept the risk with --margin 0",
        run, card, missing, margin, shortage.only_in_validation ? " in validation" : "", way);
  }
  const std::string verdict = shortage.only_in_validation
                                  ? strf("trains on {}, but its validation does not fit", card)
                                  : "does not fit on " + card;
  return strf("{} {}: {} is missing, counting the margin of {}. It runs out in {}{}{}. {}", run, verdict,
              missing, margin, phase_in_words(shortage.phase),
              shortage.layer.empty() ? "" : ", at " + in_quotes(shortage.layer),
              shortage.in_autotuning ? ", while cuDNN autotunes it" : "", capitalized(way));
}

Obstacle obstacle_of(const Shortage& shortage) {
  if (shortage.only_in_margin) return Obstacle::margin;
  return shortage.only_in_validation ? Obstacle::validation : Obstacle::memory;
}

}  // namespace plan
