#pragma once

#include "base/python.hpp"
#include "cli/options.hpp"

namespace plan {

// "torchvision:NAME", "timm:NAME" or "FILE.py:CALLABLE".
bool is_import_source(const std::string& source);

// Runs the importer that is built into this binary in the user's Python, and gives the description's text.
std::string import_description(const std::string& source, const Options& options,
                               const PythonEnvironment& python);

}  // namespace plan
