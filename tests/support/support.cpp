#include "support/support.hpp"

#include <filesystem>

#include "os/staged_file.hpp"

namespace plan::test {

std::string in_repository(const std::string& path) { return std::filesystem::path(PLAN_SOURCE_DIR) / path; }

std::vector<Row> read_table(const std::string& path) {
  Strings columns;
  std::vector<Row> rows;
  for (const std::string& line : split(read_bytes(in_repository(path)), '\n')) {
    if (trim(line).empty() || line[0] == '#') continue;
    const Strings fields = split(trim(line), ',');
    if (columns.empty()) {
      columns = fields;
      continue;
    }
    Row& row = rows.emplace_back();
    for (size_t i = 0; i < columns.size(); ++i) row[columns[i]] = i < fields.size() ? fields[i] : "";
  }
  return rows;
}

Workload workload_from(const std::string& text) {
  return {instantiate(parse_description(
              "format: 1\ninputs: {x: 'tensor([batch, 3, height, width])'}\n" + text, "net.yaml")),
          newest_framework()};
}

Schedule schedule_of(const Workload& workload, int64_t batch, Size input) {
  return build_schedule(workload, {}, {.chunk = batch, .total = batch, .inputs = {input}});
}

std::vector<Gpu> named_gpus(const Strings& requests) {
  std::vector<Gpu> gpus;
  for (const std::string& request : requests) add_absent_gpus(gpus, parse_card_request(request));
  return gpus;
}

void write_file(const std::string& path, std::string_view bytes) { StagedFile(path, bytes).commit(); }

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

const Engines& ScriptedEngines::engines(const CudnnOperation& operation, Engines::Depth /*depth*/) {
  Engines& engines = known_[operation];
  if (!engines.list.empty()) return engines;
  for (const Bytes bytes : operation.is_convolution() ? rule_(operation) : std::vector<Bytes>{0}) {
    const auto position = static_cast<int>(engines.list.size());
    engines.list.push_back({.id = position, .position = position, .workspace_bytes = bytes});
  }
  return engines;
}

Scratch::Scratch() : path_(std::filesystem::temp_directory_path() / "plan-test-XXXXXX") {
  REQUIRE(::mkdtemp(path_.data()) != nullptr);
}

Scratch::~Scratch() {
  std::error_code error;
  std::filesystem::remove_all(path_, error);
}

}  // namespace plan::test
