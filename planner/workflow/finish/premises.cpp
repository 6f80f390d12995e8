#include "workflow/finish/premises.hpp"

#include "model/graph.hpp"
#include "schedule/schedule.hpp"

namespace plan {
namespace {

std::optional<TestPremise> test_premise(const Model& model, const Answer& answer) {
  const Testing& testing = model.trainer.testing;
  const RunSituation& run = answer.assumed.run;
  if (answer.placement.image)
    return TestPremise{*answer.placement.image, testing.passes, testing.keeps_passes};
  if (run.mode == Mode::infer || run.options.validation != Validation::as_test || !testing.image)
    return std::nullopt;
  return TestPremise{.image = *testing.image, .validation_input = plain_test_input(model, *testing.image)};
}

// An unknown trainer's file does not say whose its batch is, but under DataParallel there is only one loader.
std::string total_batch_key(const BoundConfig* config, const Answer& answer) {
  const bool is_shared =
      answer.placement.chunks.size() > 1 && answer.assumed.run.options.parallel == Parallel::dp;
  return config != nullptr && is_shared && config->rule.is_batch_unclaimed && config->has("batch")
             ? config->entries("batch")[0]->key
             : "";
}

}  // namespace

Premises premises_of(const Model& model, const BoundConfig* config, const Answer& answer,
                     const FrameworkReason& framework, std::optional<GuardFacts> guard) {
  const bool trains = answer.assumed.run.mode == Mode::train;
  Premises premises{.framework = framework,
                    .trainer = model.description->trainer,
                    .assumed_loss = trains ? model.description->assumed_loss : "",
                    .input_is_fixed = model.trainer.sizes.fixed,
                    .test = test_premise(model, answer),
                    .total_batch_key = total_batch_key(config, answer),
                    .guard = guard};
  const GraphRequest request{
      .batch = answer.placement.chunks[0], .input = answer.placement.largest_input(), .testing = !trains};
  for (const Dims& shape : input_shapes(model, request))
    premises.input_shapes.emplace_back(shape.begin(), shape.end());
  for (const auto& [name, value] : model.parameters) premises.parameters[name] = parameter_text(value);
  return premises;
}

}  // namespace plan
