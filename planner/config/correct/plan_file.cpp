#include "config/correct/plan_file.hpp"

#include <nlohmann/json.hpp>

#include "config/bind/rule_choice.hpp"

namespace plan {
namespace {

using Fields = nlohmann::ordered_json;

constexpr int kPlanFileFormat = 1;

Fields fields_of(const Answer& answer, const GivenSettings& given) {
  Fields fields = {{"format", kPlanFileFormat},
                   {"model", replace_all(printable(answer.assumed.model), "\n", " ")},
                   {"framework", answer.assumed.framework},
                   {"batch_size", answer.placement.total()},
                   {"chunk_sizes", answer.placement.chunks},
                   {"input_size", answer.placement.largest_input().sides()}};
  for (const auto& [name, value] : given.options) fields[name] = value;
  fields.erase("checkpoint");
  if (!answer.checkpoint.added_blocks.empty()) fields["checkpoint"] = answer.checkpoint.added_blocks;
  if (!given.parameters.empty()) fields[std::string(kParametersSection)] = given.parameters;
  if (answer.scales) {
    for (const double scale : answer.scales->kept)
      fields["scales"].push_back(Fields::parse(format_number(scale)));
  }
  if (!answer.visible_devices.empty()) fields["cuda_visible_devices"] = answer.visible_devices;
  return fields;
}

std::string dumped(const Fields& value, int indent) {
  return value.dump(indent, ' ', false, Fields::error_handler_t::replace);
}

// A JSON value is one of YAML too.
std::string as_yaml(const Fields& value) {
  if (!value.is_array()) return dumped(value, -1);
  Strings items;
  for (const Fields& item : value) items.push_back(as_yaml(item));
  return strf("[{}]", join(items, ", "));
}

}  // namespace

std::string plan_file_text(const Answer& answer, const GivenSettings& given, Syntax syntax) {
  const Fields fields = fields_of(answer, given);
  if (syntax == Syntax::json) return dumped(fields, 2) + "\n";
  std::string text;
  for (const auto& field : fields.items()) text += strf("{}: {}\n", field.key(), as_yaml(field.value()));
  return text;
}

}  // namespace plan
