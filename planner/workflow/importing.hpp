#pragma once

#include "base/python.hpp"
#include "workflow/question.hpp"
#include "workflow/run_files.hpp"

namespace plan {

// "torchvision:NAME", "timm:NAME", "mmseg:CONFIG" or "FILE.py:CALLABLE".
bool is_import_source(const std::string& source);

// Runs the importer that is built into this binary in the user's Python, and gives the description's text.
// Every file that the import read is added to `files`, except `own_config`, which may still be corrected.
std::string import_description(const ImportQuestion& question, const PythonEnvironment& python,
                               RunFiles& files, const std::string& own_config = "");

ImportOutcome import_model(const ImportQuestion& question);

}  // namespace plan
