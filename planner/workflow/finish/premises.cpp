#include "workflow/finish/premises.hpp"

#include "model/graph.hpp"
#include "schedule/schedule.hpp"

namespace plan {
namespace {

std::string test_premise(const Model& model, const Answer& answer) {
  const Testing& testing = model.trainer.testing;
  const RunSituation& run = answer.assumed.run;
  if (answer.placement.image) {
    return strf("images of {}, with {} pass{} at each scale{}", format_size(*answer.placement.image),
                testing.passes, testing.passes == 1 ? "" : "es",
                testing.keeps_passes ? ", all kept until they are merged" : "");
  }
  if (run.mode == Mode::infer || run.options.validation != Validation::as_test || !testing.image) return "";
  return strf("validation on images of {}, with an input of {}", format_size(*testing.image),
              format_size(plain_test_input(model, *testing.image)));
}

// Trainers differ in this, and an unknown one's file does not say.
std::string batch_premise(const Model& model, const BoundConfig* config, const Answer& answer) {
  const size_t gpus = answer.placement.chunks.size();
  if (config == nullptr || gpus == 1 || !model.trainer.config.settings.empty() || !config->has("batch") ||
      config->has("chunks"))
    return "";
  return strf("{} is the total over {} GPUs; if it is each one's, use --bind batch_per_gpu=KEY",
              in_quotes(config->entries("batch")[0]->key), gpus);
}

}  // namespace

Premises premises_of(const Model& model, const BoundConfig* config, const Answer& answer,
                     std::optional<GuardFacts> guard) {
  const bool trains = answer.assumed.run.mode == Mode::train;
  Premises premises{.trainer = model.description->trainer,
                    .assumed_loss = trains ? model.description->assumed_loss : "",
                    .test = test_premise(model, answer),
                    .batch = batch_premise(model, config, answer),
                    .guard = guard};
  const GraphRequest request{
      .batch = answer.placement.chunks[0], .input = answer.placement.largest_input(), .testing = !trains};
  for (const Dims& shape : input_shapes(model, request))
    premises.input_shapes.emplace_back(shape.begin(), shape.end());
  for (const auto& [name, value] : model.parameters) premises.parameters[name] = parameter_text(value);
  return premises;
}

}  // namespace plan
