#include "report/speed_words.hpp"

#include <cmath>

namespace plan {
namespace {

std::string with_noun(double number, const char* noun) { return strf("{} {}s", roughly(number), noun); }

bool is_measured(const Answer& answer) {
  return std::ranges::all_of(
      answer.gpus, [](const GpuAnswer& gpu) { return gpu.time && gpu.time->source == Source::measured; });
}

std::string about_scales(const Answer& answer, double seconds, const char* how) {
  Strings each;
  for (const ScaleTime& time : answer.scale_times) {
    if (time.runs)
      each.push_back(strf("{} at {}", roughly(time.seconds_per_image), format_number(time.scale)));
  }
  return strf("An image takes {} {}{}.", how, with_noun(seconds, "second"),
              each.size() > 1 ? ": " + join(each, ", ") : "");
}

}  // namespace

std::string roughly(double number) {
  const std::string scientific = strf("{:.1e}", number);
  const double rounded = to_number(scientific).value_or(0);
  const int decimals = 1 - std::stoi(scientific.substr(scientific.find('e') + 1));
  return decimals > 0 ? strf("{:.{}f}", rounded, decimals) : format_count(std::llround(rounded));
}

std::string about_speed(const PlanOutcome& outcome) {
  const Answer& answer = outcome.answer;
  const std::optional<double> seconds = answer.step_seconds();
  if (!seconds || !answer.fits_as_judged()) return "";
  const char* how = is_measured(answer) ? "a measured" : "an estimated";
  const std::optional<double> rate = answer.images_per_second();
  if (answer.placement.image && rate) return about_scales(answer, 1 / *rate, how);
  return strf("A step takes {} {}{}.", how, with_noun(*seconds, "second"),
              rate ? strf(", which is about {} a second", with_noun(*rate, "image")) : "");
}

std::string speed_premise(const PlanOutcome& outcome) {
  const Answer& answer = outcome.answer;
  if (!answer.step_seconds()) return outcome.trial ? "not known, since no steady step was seen" : "";
  if (outcome.trial && is_measured(answer))
    return "the median of the steps on the card, which watching them can slow";
  if (outcome.trial && outcome.trial->is_compiled)
    return "a rough estimate, which is too short by the kernels that torch.compile generates";
  const char* source = is_measured(answer)
                           ? "cuDNN's layers were timed on the card, and the rest is estimated"
                       : outcome.trial ? "a rough estimate from the operators of one step"
                                       : "a rough estimate from each operator's arithmetic and traffic";
  return strf("{}; the data loader is taken to keep up", source);
}

std::string speed_in_words(const Remedy::Speed& speed) {
  if (speed.images_per_second == 0) return "";
  const auto figure = [&](double rate) { return roughly(speed.is_of_test_scales ? 1 / rate : rate); };
  const std::string now = figure(speed.images_per_second);
  const std::string before = speed.before > 0 ? figure(speed.before) : "";
  return strf("an estimated {} {}{}", now, speed.is_of_test_scales ? "seconds an image" : "images a second",
              before.empty()  ? ""
              : before == now ? ", as before"
                              : " instead of " + before);
}

}  // namespace plan
