#include "trial/hook_report.hpp"

#include <fstream>

#include "trial/seen_work.hpp"

namespace plan {
namespace {

Location place_from(const Json& place) {
  return place.is_null() ? Location() : Location{place.at(0), place.at(1)};
}

LedgerRow row_from(const Json& json) {
  LedgerRow row{.kind = parse_enum<LedgerRow::Kind>("row", json.at(0).get<std::string>())};
  for (size_t i = 1; i < json.size(); ++i) {
    const Json& value = json[i];
    if (value.is_array()) {
      row.values.insert(row.values.end(), value.begin(), value.end());
    } else if (value.is_string()) {
      const Strings& names = row.kind == LedgerRow::Kind::phase ? names_of(Phase{}) : names_of(Category{});
      row.values.push_back(static_cast<int64_t>(choose("name", value.get<std::string>(), names)));
    } else {
      row.values.push_back(value.is_boolean() ? static_cast<int64_t>(value.get<bool>())
                                              : value.get<int64_t>());
    }
  }
  return row;
}

CardLedger ledger_from(const Json& json) {
  CardLedger ledger{.entry = json.at("entry"),
                    .room_bytes = json.at("room_bytes"),
                    .limit_bytes = json.at("limit_bytes"),
                    .is_expandable = json.at("expandable")};
  if (!json.at("own_limit_bytes").is_null()) ledger.own_limit_bytes = json["own_limit_bytes"].get<Bytes>();
  for (const Json& row : json.at("rows")) ledger.rows.push_back(row_from(row));
  return ledger;
}

void read_run(const Json& json, HookReport& report) {
  report.rank = json.at("rank");
  report.processes = json.at("world");
  report.is_simulated = json.at("simulated");
  report.pytorch_version = json.at("pytorch");
  report.parameter_count = json.at("parameters");
  report.backward_passes = json.at("backward_passes");
  report.steps = json.at("steps");
  report.optimizers = json.at("optimizers");
  report.idle_optimizers = json.at("idle_optimizers");
  report.has_validated = json.at("validated");
  report.images = json.at("images");
  report.last_layer = json.at("last_layer");
  report.calls_cut_off = json.at("calls_cut_off");
  json.at("architectures").get_to(report.architectures);
  if (const Json& rise = json.at("rise"); !rise.is_null())
    report.rise = {rise.at("bytes"), place_from(rise.at("place"))};
  if (const Json& sign = json.at("unreached_validation"); !sign.is_null())
    report.unreached_validation = {sign.at("is_loader"), place_from(sign.at("place"))};
  report.is_sharded = json.at("sharded");
  report.is_compiled = json.at("compiled");
  report.was_pushed_on = json.at("pushed_on");
  report.images_in_test = json.at("images_in_test");
  json.at("functions").get_to(report.functions);
  json.at("recomputed").get_to(report.recomputed_kinds);
  json.at("sample").get_to(report.sample_shape);
  if (const std::vector<int64_t> sides = json.at("sides"); !sides.empty())
    report.input = {sides[sides.size() - 2], sides.back(), sides.size() > 2 ? sides[0] : 0};
  json.at("input_shapes").get_to(report.input_shapes);
  if (!json.at("images_in_epoch").is_null()) report.images_in_epoch = json["images_in_epoch"].get<int64_t>();
  if (!json.at("varying_input").is_null()) report.varying_input = place_from(json["varying_input"]);
  for (const auto& option : json.at("options").items())
    report.options.choose(run_option(option.key()), option.value().get<std::string>(), option.key());
  for (const Json& place : json.at("data_dependent")) report.data_dependent.push_back(place_from(place));
  for (const Json& epoch : json.at("epochs")) {
    report.epochs.push_back(
        {.whole_batches = epoch.at("length").is_null() ? 0 : epoch["length"].get<int64_t>(),
         .batches = epoch.at("batches"),
         .where = place_from(epoch.at("place"))});
  }
  for (const Json& layer : json.at("layers"))
    report.layers.push_back({layer.at(0), layer.at(1), layer.at(2)});
  for (const Json& card : json.at("cards")) report.cards.push_back(ledger_from(card));
  const Json& pace = json.at("pace");
  report.batch_seconds = pace.value("seconds", std::vector<double>());
  if (pace.contains("operators")) report.kernels = kernels_seen(pace);
}

}  // namespace

HookReport read_hook_report(const std::string& path) {
  const Json json = Json::parse(std::ifstream(path));
  HookReport report{.ending = parse_enum<HookEnding>("ending", json.at("ending").get<std::string>()),
                    .message = json.value("message", ""),
                    .cudnn_version = json.value("cudnn", 0)};
  if (json.contains("cards")) read_run(json, report);
  return report;
}

}  // namespace plan
