#include "config/correct/plan_file.hpp"

#include "config/bind/key_search.hpp"
#include "config/syntax/edit.hpp"

namespace plan {
namespace {

constexpr int kPlanFileFormat = 1;

std::string text_literal(const std::string& text, Syntax syntax) {
  const std::string line = replace_all(printable(text), "\n", " ");
  if (syntax == Syntax::yaml) return strf("'{}'", replace_all(line, "'", "''"));
  return strf("\"{}\"", replace_all(replace_all(line, "\\", "\\\\"), "\"", "\\\""));
}

}  // namespace

std::string plan_file_text(const Answer& answer, Syntax syntax) {
  const bool json = syntax == Syntax::json;
  Strings lines;
  const auto add = [&](const char* key, const auto& value) {
    lines.push_back(json ? strf("  \"{}\": {}", key, value) : strf("{}: {}", key, value));
  };
  const Size input = answer.placement.largest_input();
  add("format", kPlanFileFormat);
  add("model", text_literal(answer.assumed.model, syntax));
  add("framework", json ? text_literal(answer.assumed.framework, syntax) : answer.assumed.framework);
  add("batch_size", answer.placement.total());
  add("chunk_sizes", spelled(Datum::list_of(answer.placement.chunks), syntax));
  add("input_size", strf("[{}]", join(input.sides(), ", ")));
  Strings blocks;
  for (const std::string& name : answer.checkpoint.added_blocks) blocks.push_back(text_literal(name, syntax));
  if (!blocks.empty()) add("checkpoint", strf("[{}]", join(blocks, ", ")));
  if (answer.scales) add("scales", spelled(Datum::list_of(answer.scales->kept), syntax));
  if (!answer.visible_devices.empty())
    add("cuda_visible_devices", text_literal(answer.visible_devices, syntax));
  return json ? strf("{{\n{}\n}}\n", join(lines, ",\n")) : join(lines, "\n") + "\n";
}

bool is_plan_file(const Config& config) {
  const auto has = [&](const char* key) { return !KeySearch(config, {}).matches(key).empty(); };
  const Syntax syntax = config.document().syntax;
  return (syntax == Syntax::yaml || syntax == Syntax::json) && has("format") && has("model") &&
         has("chunk_sizes");
}

}  // namespace plan
