#pragma once

#include <random>

#include "solve/job.hpp"
#include "support/catch.hpp"

namespace plan::test {

using Row = std::map<std::string, std::string>;

// `path` is below the repository. A missing file gives no rows and a warning that says the test is skipped.
std::vector<Row> read_table(const std::string& path);
inline int64_t number(const Row& row, const std::string& column) { return std::stoll(row.at(column)); }

// A description with one image input, whose text goes on from line 3.
Recipe recipe_from(const std::string& text);
Schedule schedule_of(const Recipe& recipe, int64_t batch, Size input);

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
  explicit ScriptedEngines(std::function<std::vector<Bytes>(const Problem&)> rule) : rule_(std::move(rule)) {}
  const Engines& engines(const Problem& problem, bool all) override;
  EngineSource& of(const Card& /*card*/, Behaviours::Search /*search*/) override { return *this; }

 private:
  std::function<std::vector<Bytes>(const Problem&)> rule_;
  std::unordered_map<Problem, Engines, ProblemHash> known_;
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
