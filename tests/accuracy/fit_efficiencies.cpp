// Fits the constants of data/efficiencies.csv to runs, which come as JSON on standard input. It prints them,
// and each run's seconds by a fit that has seen no run of its card. tests/accuracy/speed.py drives it.
#include <Eigen/Cholesky>
#include <iostream>

#include "card/card_names.hpp"
#include "engines/wire.hpp"
#include "schedule/schedule.hpp"
#include "timing/step_time.hpp"

namespace plan {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// In logarithms. A run that is further off than the first counts ever less, as in a Cauchy distribution,
// since some have met a slow engine. A guess is trusted to about the second.
constexpr double kRunSpread = 0.15;
constexpr double kGuessSpread = 0.3;

struct Run {
  std::string card;
  CardRates rates;
  StepWork work;
  double seconds = 0;
  bool is_fitted = true;
};

Run run_from(const Json& json) {
  Workload workload{.model = instantiate(load_description(json.at("model"))),
                    .framework = parse_framework(json.at("framework").get<std::string>()),
                    .mode = parse_enum<Mode>("mode", json.at("mode").get<std::string>())};
  for (const auto& option : json.at("options").items())
    run_option(option.key()).parse(workload.options, option.value().get<std::string>(), option.key());
  const Card card = find_card(json.at("gpu").get<std::string>());
  const int64_t batch = json.at("batch");
  const Size input = parse_size(json.at("input").get<std::string>(), "input");
  return {.card = card.name,
          .rates = rates_of(card),
          .work = step_work(workload, card.hardware(), {.chunk = batch, .total = batch, .inputs = {input}}),
          .seconds = json.at("seconds"),
          .is_fitted = json.value("fitted", true)};
}

Efficiencies efficiencies_at(const VectorXd& logarithms) {
  Efficiencies all;
  Eigen::Index at = 0;
  for (const auto& [name, value] : all.by_name()) *value = std::exp(logarithms[at++]);
  return all;
}

VectorXd guesses() {
  const auto names = Efficiencies().by_name();
  const std::vector<Strings> rows = rows_of("data/efficiencies.csv");
  VectorXd logarithms(names.size());
  for (Eigen::Index at = 0; at < logarithms.size(); ++at) {
    const auto row = std::ranges::find(rows, names[at].first, [](const Strings& each) { return each[0]; });
    logarithms[at] = std::log(std::stod(row->at(2)));
  }
  return logarithms;
}

double seconds_of(const Run& run, const Efficiencies& reached) {
  return parallel_seconds(own_time(run.work, KernelClock(run.rates, reached)), {});
}

VectorXd errors_of(const std::vector<const Run*>& runs, const VectorXd& logarithms) {
  const Efficiencies reached = efficiencies_at(logarithms);
  VectorXd errors(runs.size());
  for (Eigen::Index at = 0; at < errors.size(); ++at)
    errors[at] = std::log(seconds_of(*runs[at], reached) / runs[at]->seconds);
  return errors;
}

// Gauss-Newton, with weights that are worked out again in each round.
Efficiencies fit(const std::vector<Run>& all, const std::string& card_left_out) {
  constexpr int kRounds = 16;
  constexpr double kNudge = 1e-3;
  constexpr double kDamping = 0.7;
  std::vector<const Run*> runs;
  for (const Run& run : all) {
    if (run.is_fitted && run.card != card_left_out) runs.push_back(&run);
  }
  const VectorXd guessed = guesses();
  const Eigen::Index count = guessed.size();
  VectorXd logarithms = guessed;
  for (int round = 0; round < kRounds; ++round) {
    const VectorXd errors = errors_of(runs, logarithms);
    MatrixXd slopes(errors.size(), count);
    for (Eigen::Index at = 0; at < count; ++at)
      slopes.col(at) = (errors_of(runs, logarithms + kNudge * VectorXd::Unit(count, at)) - errors) / kNudge;
    const VectorXd weights = (errors.array().square() + kRunSpread * kRunSpread).inverse();
    const MatrixXd weighted = slopes.transpose() * weights.asDiagonal();
    const double pull = 1 / (kGuessSpread * kGuessSpread);
    const MatrixXd normal = weighted * slopes + pull * MatrixXd::Identity(count, count);
    logarithms -= kDamping * normal.llt().solve(weighted * errors + pull * (logarithms - guessed));
  }
  return efficiencies_at(logarithms);
}

Json results_for(const Json& given) {
  std::vector<Run> runs;
  for (const Json& json : given) runs.push_back(run_from(json));
  Json results;
  Efficiencies on_all = fit(runs, "");
  for (const auto& [name, value] : on_all.by_name()) results["constants"][name] = *value;
  std::map<std::string, Efficiencies> without_card;
  for (const Run& run : runs) {
    if (!without_card.contains(run.card)) without_card[run.card] = fit(runs, run.card);
    results["seconds"].push_back(seconds_of(run, without_card[run.card]));
  }
  return results;
}

}  // namespace
}  // namespace plan

int main() {
  try {
    std::cout << plan::results_for(plan::Json::parse(std::cin)) << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
