#include "config/rescaling.hpp"

#include <cmath>

namespace plan {

std::optional<int64_t> usual_batch(const Trainer& trainer, const BoundConfig* config, int gpus) {
  if (config == nullptr) return trainer.training.batch;
  try {
    const Claims claims = config->batch_claims(gpus);
    return claims.batch ? std::optional(claims.batch->value) : std::nullopt;
  } catch (const InputError&) {  // Whoever has to write the batch reports this.
    return std::nullopt;
  }
}

// Six digits, so that the file does not fill with rounding noise.
double BatchChange::rescaled_rate(double rate) const {
  return to_number(strf("{:.6g}", rate * rate_factor)).value_or(rate);
}

double BatchChange::rescaled_iterations(double iterations) const {
  return std::max(std::round(iterations / rate_factor), 1.0);
}

std::optional<BatchChange> batch_change(const Trainer& trainer, const BoundConfig* config,
                                        const Answer& answer) {
  const int gpus = answer.assumed.run.gpus;
  const int64_t new_batch = answer.placement.total();
  const int64_t old_batch = usual_batch(trainer, config, gpus).value_or(new_batch);
  if (answer.assumed.run.mode != Mode::train || old_batch == new_batch) return std::nullopt;
  double factor = static_cast<double>(new_batch) / static_cast<double>(old_batch);
  // A trainer that multiplies its rate by the number of GPUs has done that part of the rule itself.
  if (trainer.config.rate_is_per_gpu) {
    int64_t old_gpus = 1;
    if (config != nullptr) {
      const auto listed = config->batch_claims(gpus).gpu_numbers;
      old_gpus = listed ? std::ssize(listed->value) : gpus;
    }
    factor *= static_cast<double>(old_gpus) / gpus;
  }
  return BatchChange{.old_batch = old_batch, .new_batch = new_batch, .rate_factor = factor};
}

Finding batch_change_note(const Trainer& trainer, const BoundConfig* config, const BatchChange& change,
                          bool written) {
  Strings figures;
  const auto add_figures = [&](const char* setting, double (BatchChange::*rescaled)(double) const) {
    for (const Entry* entry : config->entries(setting)) {
      if (const auto value = number_in(entry->value))
        figures.push_back(strf("{} {}", printable(entry->key), format_number((change.*rescaled)(*value))));
    }
  };
  std::string where_written;
  if (config != nullptr) {
    add_figures("learning_rate", &BatchChange::rescaled_rate);
    add_figures("schedule", &BatchChange::rescaled_iterations);
    where_written = written ? ". These are in the corrected config" : ". Add --rescale to write these";
  } else if (trainer.training.learning_rate) {
    figures.push_back("a rate of " + format_number(change.rescaled_rate(*trainer.training.learning_rate)));
  }
  return {FindingCode::batch_changed,
          strf("going from a batch of {} to {} changes training. The linear rule multiplies the learning "
               "rate by {:.3g} and a schedule counted in iterations by {:.3g}{}{}",
               change.old_batch, change.new_batch, change.rate_factor,
               static_cast<double>(change.old_batch) / static_cast<double>(change.new_batch),
               figures.empty() ? "" : ": " + join(figures, ", "), where_written)};
}

}  // namespace plan
