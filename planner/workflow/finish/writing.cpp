#include "workflow/finish/writing.hpp"

namespace plan {

RunFiles files_named_by(const PlanQuestion& question) {
  RunFiles files;
  const WriteQuestion& writes = question.writes;
  files.add(RunFiles::Input{.path = question.network.config, .role = "the config", .may_be_corrected = true});
  for (const std::string& path : question.gpus.profiles)
    files.add(RunFiles::Input{.path = path, .role = "a profile"});
  files.add(RunFiles::Input{.path = question.cudnn, .role = "the cuDNN library"});
  files.add(RunFiles::Input{.path = question.python, .role = "the Python program"});
  if (writes.writes_config()) {
    files.add(RunFiles::Output{.path = config_destination(question),
                               .flag = writes.in_place ? "--in-place" : "--output",
                               .is_correction = question.command == PlanCommand::solve});
  }
  files.add(RunFiles::Output{.path = writes.html, .flag = "--html"});
  return files;
}

void take_update(const PlanQuestion& question, const ConfigUpdate& update, PlanOutcome& outcome) {
  outcome.config = update.changes;
  append(outcome.findings, update.findings);
  for (const Finding& finding : update.findings) {
    if (finding.code != FindingCode::manual_edit || finding.severity != Severity::fault ||
        !question.writes.writes_config())
      continue;
    outcome.ending = Ending::bad_input;
    outcome.errors.push_back(finding.message + (question.writes.html.empty() ? ". Nothing was written"
                                                                             : ". No config was written"));
  }
}

void write_files(const PlanQuestion& question, const RunFiles& files, const Presenters& presenters,
                 const std::optional<std::string>& config_bytes, PlanOutcome& outcome) {
  const std::string& html = question.writes.html;
  std::vector<RunFiles::Contents> contents;
  if (config_bytes) contents.push_back({.path = config_destination(question), .bytes = *config_bytes});
  if (!html.empty()) contents.push_back({.path = html, .bytes = presenters.page(outcome)});
  const std::vector<std::optional<WrittenFile>> written = files.write(contents);
  if (config_bytes) outcome.output = written.front();
  if (!html.empty()) outcome.page = written.back();
}

}  // namespace plan
