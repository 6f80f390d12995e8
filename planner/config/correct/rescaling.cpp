#include "config/correct/rescaling.hpp"

#include <cmath>
#include <filesystem>

#include "config/bind/kinds.hpp"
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
    return BatchChange{.old_batch = total->value,
                       .source = BatchChange::Source::key,
                       .source_key = bound.entries("written_for")[0]->key};
  }
  if (bound.rule.total_in_name.empty()) return std::nullopt;
  const Entries rates = bound.entries("learning_rate");
  const std::vector<Document>& files = bound.config.documents();
  const size_t furthest = rates.empty() ? files.size() - 1 : bound.config.distance_of(*rates[0]);
  for (size_t i = 0; i <= furthest; ++i) {
    const std::optional<int64_t> total = total_in_name(files[i].path, bound.rule.total_in_name);
    if (total) return BatchChange{.old_batch = *total, .source = BatchChange::Source::file_name};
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
double rescaled_rate(const BatchChange& change, double rate) {
  return to_number(strf("{:.6g}", rate * change.rate_factor)).value_or(rate);
}

double rescaled_iterations(const BatchChange& change, double iterations) {
  const double exact =
      iterations * static_cast<double>(change.old_batch) / static_cast<double>(change.new_batch);
  return iterations > 0 ? std::max(std::round(exact), 1.0) : iterations;
}

bool is_stated_apart(const BatchChange& change) {
  return change.source == BatchChange::Source::key || change.source == BatchChange::Source::file_name;
}

std::optional<BatchChange> batch_change(const Trainer& trainer, const BoundConfig* config,
                                        const Planned& planned, bool passes_are_given) {
  const int gpus = planned.run.gpus;
  if (planned.run.mode != Mode::train) return std::nullopt;
  // The rate goes with the batch of all the machines.
  const int64_t repeats = config == nullptr ? 1 : config->machines().value / config->machines_covered(gpus);
  const int64_t new_batch = planned.placement.total() * repeats;
  BatchChange change{.old_batch =
                         usual_batch(trainer, config, gpus).value_or(planned.placement.total()) * repeats};
  // Such a trainer moves the rate itself for another number of GPUs.
  if (config != nullptr && config->whole_number("reference_gpus", limits::kGpus)) {
    const auto listed = config->batch_claims(gpus).gpu_numbers;
    if (listed) change.old_batch = change.old_batch / std::ssize(listed->value) * gpus;
  }
  if (const auto stated = config == nullptr ? std::nullopt : total_stated_apart(*config)) {
    change = *stated;
  } else if (config != nullptr && config->has("batch_per_gpu") && !config->counts_gpus()) {
    change.source = BatchChange::Source::planned_gpus;
    change.gpus = gpus;
  }
  if (passes_are_given) {
    change.old_passes = usual_passes(trainer, config);
    change.new_passes = planned.run.options.accumulate;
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

std::optional<Finding> batch_change_note(const Trainer& trainer, const BoundConfig* config,
                                         const BatchChange& change, bool written) {
  BatchChanged note{.change = change, .are_written = written};
  if (config == nullptr) {
    if (!trainer.training.learning_rate) return std::nullopt;
    note.rate = rescaled_rate(change, *trainer.training.learning_rate);
    return note;
  }
  for (const auto& [setting, rescaled] :
       {std::pair("learning_rate", &rescaled_rate), std::pair("schedule", &rescaled_iterations)}) {
    for (const Entry* entry : entries_to_rescale(*config, setting)) {
      const Literal& literal = entry->value;
      std::vector<double> numbers;
      for (const Literal& item : literal.kind == Literal::Kind::list ? literal.items : std::vector{literal}) {
        if (const auto value = number_in(item); value && *value > 0)
          numbers.push_back(rescaled(change, *value));
      }
      if (!numbers.empty()) note.rescaled.emplace_back(entry->key, numbers);
    }
  }
  if (!note.rescaled.empty()) return note;
  for (const Entry& entry : config->config.entries()) {
    if (!number_in(entry.value) || !fits_any(spellings().learning_rates, spelt_name(entry.key))) continue;
    note.unbound_rate_key = config->config.key_of(entry);
    return note;
  }
  return std::nullopt;
}

}  // namespace plan
