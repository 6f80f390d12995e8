#include "workflow/finish/writing.hpp"

#include "workflow/resolve/named_files.hpp"

namespace plan {

void write_files(const PlanQuestion& question, const RunFiles& files, const Presenters& presenters,
                 const std::optional<std::string>& bytes, PlanOutcome& outcome) {
  const bool has_output = bytes && question.writes.writes_config() && ending_of(outcome) == Ending::done;
  const std::string& html = question.writes.html;
  std::vector<RunFiles::Contents> contents;
  if (has_output) contents.push_back({.path = config_destination(question), .bytes = *bytes});
  if (!html.empty()) contents.push_back({.path = html, .bytes = presenters.page(outcome)});
  const std::vector<std::optional<WrittenFile>> written = files.write(contents);
  if (has_output) outcome.output = written.front();
  if (!html.empty()) outcome.page = written.back();
}

void write_page(const PlanQuestion& question, const RunFiles& files, const Presenters& presenters,
                Comparison& comparison) {
  const std::string& html = question.writes.html;
  if (!html.empty())
    comparison.page = files.write({{.path = html, .bytes = presenters.comparison_page(comparison)}}).at(0);
}

}  // namespace plan
