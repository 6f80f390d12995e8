#include "config/correct/rescaling.hpp"

#include <cmath>
#include <filesystem>

#include "config/syntax/edit.hpp"

namespace plan {
namespace {

// 8 for a name with the part 4xb2, where `sign` is "xb".
std::optional<int64_t> total_in_name(const std::string& path, const std::string& sign) {
  for (const std::string& part : split(replace_all(std::filesystem::path(path).stem(), "-", "_"), '_')) {
    const size_t at = part.find(sign);
    if (at == std::string::npos) continue;
    const int64_t gpus = to_integer(part.substr(0, at)).value_or(0);
    const int64_t each = to_integer(part.substr(at + sign.size())).value_or(0);
    if (gpus > 0 && gpus <= limits::kGpus && each > 0 && each <= limits::kBatch) return gpus * each;
  }
  return std::nullopt;
}

// A config that gives each GPU's batch does not say how many GPUs its rate was chosen for, but its name may.
// A name counts only if no nearer file has set the rate since.
std::optional<BatchChange> total_stated_apart(const BoundConfig& bound) {
  if (const auto total = bound.whole_number("written_for", limits::kBatch)) {
    return BatchChange{
        .old_batch = total->value,
        .old_batch_source = strf("as {} says", in_quotes(bound.entries("written_for")[0]->key)),
        .is_stated_apart = true};
  }
  if (bound.rule.total_in_name.empty()) return std::nullopt;
  const Entries rates = bound.entries("learning_rate");
  const std::vector<Document>& files = bound.config.documents();
  const size_t furthest = rates.empty() ? files.size() - 1 : bound.config.distance_of(*rates[0]);
  for (size_t i = 0; i <= furthest; ++i) {
    const std::optional<int64_t> total = total_in_name(files[i].path, bound.rule.total_in_name);
    if (total)
      return BatchChange{
          .old_batch = *total, .old_batch_source = "as the file's name says", .is_stated_apart = true};
  }
  return std::nullopt;
}

int64_t usual_passes(const Trainer& trainer, const BoundConfig* config) {
  const int64_t usual = trainer.usual_options(Mode::train).accumulate;
  try {
    const auto stated = config == nullptr ? std::nullopt : config->whole_number("accumulate", limits::kBatch);
    return stated ? stated->value : usual;
  } catch (const InputError&) {  // The flag stands in for what cannot be read.
    return usual;
  }
}

std::string in_passes(int64_t passes) { return passes == 1 ? "" : strf(" in each of {} passes", passes); }

}  // namespace

Entries entries_to_rescale(const BoundConfig& config, const std::string& setting) {
  const Entries stated = config.entries(setting);
  return stated.empty() && config.fallback(setting) != nullptr ? Entries{config.fallback(setting)} : stated;
}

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
  const double exact = iterations * static_cast<double>(old_batch) / static_cast<double>(new_batch);
  return iterations > 0 ? std::max(std::round(exact), 1.0) : iterations;
}

std::optional<BatchChange> batch_change(const Trainer& trainer, const BoundConfig* config,
                                        const Answer& answer, bool passes_are_given) {
  const int gpus = answer.assumed.run.gpus;
  const int64_t new_batch = answer.placement.total();
  if (answer.assumed.run.mode != Mode::train) return std::nullopt;
  BatchChange change{.old_batch = usual_batch(trainer, config, gpus).value_or(new_batch)};
  if (const auto stated = config == nullptr ? std::nullopt : total_stated_apart(*config)) {
    change = *stated;
  } else if (config != nullptr && config->has("batch_per_gpu") && !config->has("gpu_list") &&
             !config->has("gpu_count")) {
    change.old_batch_source =
        strf("taking the config to be written for {} GPU{}", gpus, gpus == 1 ? "" : "s");
  }
  if (passes_are_given) {
    change.old_passes = usual_passes(trainer, config);
    change.new_passes = answer.assumed.run.options.accumulate;
  }
  if (change.old_batch == new_batch && change.old_passes == change.new_passes) return std::nullopt;
  double factor = static_cast<double>(new_batch) / static_cast<double>(change.old_batch) *
                  static_cast<double>(change.new_passes) / static_cast<double>(change.old_passes);
  // A trainer that multiplies its rate by the number of GPUs has done that part of the rule itself.
  if (trainer.config.rate_is_per_gpu) {
    int64_t old_gpus = 1;
    if (config != nullptr) {
      const auto listed = config->batch_claims(gpus).gpu_numbers;
      old_gpus = listed ? std::ssize(listed->value) : gpus;
    }
    factor *= static_cast<double>(old_gpus) / gpus;
  }
  change.new_batch = new_batch;
  change.rate_factor = factor;
  return change;
}

Finding batch_change_note(const Trainer& trainer, const BoundConfig* config, const BatchChange& change,
                          bool written) {
  Strings figures;
  const auto add_figures = [&](const char* setting, double (BatchChange::*rescaled)(double) const) {
    for (const Entry* entry : entries_to_rescale(*config, setting)) {
      const Literal& literal = entry->value;
      Strings numbers;
      for (const Literal& item : literal.kind == Literal::Kind::list ? literal.items : std::vector{literal}) {
        if (const auto value = number_in(item); value && *value > 0)
          numbers.push_back(format_number((change.*rescaled)(*value)));
      }
      if (!numbers.empty()) figures.push_back(strf("{} = {}", printable(entry->key), join(numbers, " ")));
    }
  };
  std::string where_written;
  if (config != nullptr) {
    add_figures("learning_rate", &BatchChange::rescaled_rate);
    add_figures("schedule", &BatchChange::rescaled_iterations);
    where_written = figures.empty() ? ". plan knows of neither in this config, so they stay as they are"
                    : written       ? ". These are in the corrected config"
                                    : ". Add --rescale to write these";
  } else if (trainer.training.learning_rate) {
    figures.push_back("a learning rate of " +
                      format_number(change.rescaled_rate(*trainer.training.learning_rate)));
  }
  return {FindingCode::batch_changed,
          strf("going from a batch of {}{}{} to {}{} changes training. The linear scaling rule multiplies "
               "the learning "
               "rate by {:.3g} and a schedule counted in iterations by {:.3g}{}{}",
               change.old_batch, in_passes(change.old_passes),
               change.old_batch_source.empty() ? "" : strf(" ({})", change.old_batch_source),
               change.new_batch, in_passes(change.new_passes), change.rate_factor,
               static_cast<double>(change.old_batch) / static_cast<double>(change.new_batch),
               figures.empty() ? "" : ". That gives " + join(figures, ", "), where_written)};
}

}  // namespace plan
