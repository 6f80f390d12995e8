#pragma once

#include "os/python.hpp"
#include "workflow/question.hpp"
#include "workflow/run_files.hpp"
#include "workflow/workflow.hpp"

namespace plan {

// "torchvision:NAME", "timm:NAME", "mmseg:CONFIG" or "FILE.py:CALLABLE".
bool is_import_source(const std::string& source);

// The trainer whose config `source` names, as in mmseg:CONFIG; null for any other source.
const TrainerFile* builder_of(const std::string& source);
std::string after_prefix(const std::string& source);

// What importing draws on.
struct Importer {
  PythonEnvironment& python;
  RunFiles& files;
  const Presenters& presenters;
  bool uses_cache = true;
  bool allows_network = false;
  std::optional<GuardFacts>& guard;  // An import says here what it ran under.
};

// Runs the importer that is built into this binary in the user's Python, and gives the description's text.
// Every file that the import read is added to the files, except `own_config`, which may still be corrected.
std::string import_description(const ImportQuestion& question, const Importer& importer,
                               const std::string& own_config = "");

ImportOutcome import_model(const ImportQuestion& question, const Presenters& presenters);

}  // namespace plan
