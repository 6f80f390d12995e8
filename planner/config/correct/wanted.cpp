#include "config/correct/wanted.hpp"

namespace plan {
namespace {

Datum number(int64_t value) { return {.number = static_cast<double>(value), .is_count = true}; }

void want_batch(const Planned& planned, std::vector<Wanted>& wanted) {
  const std::vector<int64_t>& chunks = planned.placement.chunks;
  const int64_t gpus = std::ssize(chunks);
  wanted.push_back({.setting = "batch", .datum = number(planned.placement.total()), .required = true});
  wanted.push_back({.setting = "batch_per_gpu", .datum = number(chunks[0]), .required = true});
  wanted.push_back(
      {.setting = "chunks", .datum = Datum::list_of(chunks), .required = !planned.placement.is_level()});
  wanted.push_back({.setting = "first_chunk",
                    .datum = number(chunks[0]),
                    .required = chunks[0] != planned.placement.total() / gpus});
  wanted.push_back({.setting = "gpu_list",
                    .datum = Datum::list_of(planned.gpu_numbers),
                    .required = gpus > 1 || planned.gpus_are_rearranged});
  wanted.push_back({.setting = "gpu_count", .datum = number(gpus), .required = gpus > 1});
}

}  // namespace

bool Wanted::is_size() const {
  return setting.ends_with("_size") || setting == "input_size_wh" || setting == "input_side";
}

std::vector<Wanted> wanted_values(const Trainer& trainer, const Planned& planned) {
  std::vector<Wanted> wanted;
  if (planned.scales)
    return {{.setting = "test_scales", .datum = Datum::list_of(*planned.scales), .required = true}};
  want_batch(planned, wanted);
  const Size input = planned.placement.inputs[0];
  const Size output = trainer.sizes.output_for(input);
  const bool unusual = input != trainer.training.input;
  const std::vector<int64_t> sides = input.sides();
  wanted.push_back({.setting = "input_size", .datum = Datum::list_of(sides), .required = unusual});
  wanted.push_back({.setting = "input_size_wh",
                    .datum = Datum::list_of(std::vector(sides.rbegin(), sides.rend())),
                    .required = unusual});
  wanted.push_back({.setting = "input_side", .datum = Datum::list_of(sides), .required = unusual});
  wanted.push_back({.setting = "padded_size", .datum = Datum::list_of(sides)});
  wanted.push_back({.setting = "input_height", .datum = number(input.height), .required = unusual});
  wanted.push_back({.setting = "input_width", .datum = number(input.width), .required = unusual});
  wanted.push_back({.setting = "output_size", .datum = Datum::list_of(output.sides()), .required = unusual});
  return wanted;
}

std::string flags_for(const Trainer& trainer, const Planned& planned) {
  const ConfigRule& rule = trainer.config;
  const Size input = planned.placement.inputs[0];
  const bool by_sides = input.height != input.width;
  Strings flags;
  for (const Wanted& wanted : wanted_values(trainer, planned)) {
    const auto binding = rule.settings.find(wanted.setting);
    const bool always = wanted.setting.starts_with("gpu_");
    if (!rule.prints_flags || binding == rule.settings.end() || !(wanted.required || always)) continue;
    if (wanted.setting.starts_with("input_") && by_sides == wanted.is_size()) continue;
    flags.push_back(strf("{} {}", shell_word(usual_spelling(binding->second.keys[0].path)),
                         spelled(wanted.is_size() ? wanted.first_item() : wanted.datum, Syntax::shell)));
  }
  return join(flags, " ");
}

}  // namespace plan
