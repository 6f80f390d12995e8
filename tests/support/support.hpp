#pragma once

#include <random>

#include "card/card_names.hpp"
#include "card/card_request.hpp"
#include "memory/replay.hpp"
#include "os/files.hpp"
#include "solve/job.hpp"
#include "support/catch.hpp"

// Ends the test when a file from outside the repository is absent, and has CTest report it as skipped. It
// must come before the test's first assertion. Catch2 version 2 has no SKIP of its own.
#define SKIP_WITHOUT(path)                                      \
  if (!::plan::is_file(::plan::test::in_repository(path))) {    \
    WARN("skipped, since this file is not there:\n" << (path)); \
    return;                                                     \
  }

namespace plan::test {

using Row = std::map<std::string, std::string>;

// A relative path is taken from the top of the repository.
std::string in_repository(const std::string& path);
std::vector<Row> read_table(const std::string& path);
inline int64_t number(const Row& row, const std::string& column) { return std::stoll(row.at(column)); }

// A description with one image input, whose text goes on from line 3.
Workload workload_from(const std::string& text);
Schedule schedule_of(const Workload& workload, int64_t batch, Size input);

// As --gpu takes them.
std::vector<Gpu> named_gpus(const Strings& requests);

void write_file(const std::string& path, std::string_view bytes);

// The message of the InputError that `action` throws; empty if it throws none.
std::string error_of(const std::function<void()>& action);
inline double relative_error(Bytes value, Bytes expected) {
  return std::abs(static_cast<double>(value) / static_cast<double>(expected) - 1);
}

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}
  int64_t roll(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(engine_() % (most - least + 1));
  }
  std::string pick(const Strings& choices) { return choices[roll(0, std::ssize(choices) - 1)]; }

 private:
  std::mt19937_64 engine_;
};

// Gives each convolution the workspaces that `rule` names, best first.
class ScriptedEngines : public EngineSource, public EngineSources {
 public:
  explicit ScriptedEngines(std::function<std::vector<Bytes>(const CudnnOperation&)> rule)
      : rule_(std::move(rule)) {}
  const Engines& engines(const CudnnOperation& operation, Engines::Depth depth) override;
  EngineSource& of(const Card& /*card*/, CudnnApi /*api*/) override { return *this; }

 private:
  std::function<std::vector<Bytes>(const CudnnOperation&)> rule_;
  std::unordered_map<CudnnOperation, Engines, CudnnOperationHash> known_;
};

// A folder that is removed at the end of the scope.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  std::string operator/(const std::string& name) const { return strf("{}/{}", path_, name); }

 private:
  std::string path_;
};

}  // namespace plan::test
