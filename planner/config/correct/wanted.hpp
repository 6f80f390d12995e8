#pragma once

#include "config/correct/planned.hpp"
#include "config/syntax/edit.hpp"
#include "model/trainer/trainer.hpp"

namespace plan {

// A value that a setting should have.
struct Wanted {
  std::string setting;
  Datum datum;
  bool required = false;  // It is not the usual one, so the trainer has to be told.

  bool is_size() const;  // Its datum is a pair of sides.
  bool is_about_input() const { return is_size() || setting.starts_with("input_"); }
  bool is_square() const {
    const auto is_as_first = [&](const Datum& side) { return side.number == datum.items->front().number; };
    return datum.items && std::all_of(datum.items->begin(), datum.items->end(), is_as_first);
  }
  Datum first_item() const { return datum.items ? datum.items->front() : datum; }
};

// The plan, as every setting that a trainer might hold it in.
std::vector<Wanted> wanted_values(const Trainer& trainer, const Planned& planned);

// The flags to paste, for a trainer without a config file.
std::string flags_for(const Trainer& trainer, const Planned& planned);

}  // namespace plan
