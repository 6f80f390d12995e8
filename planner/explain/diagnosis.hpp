#pragma once

#include "base/findings.hpp"

namespace plan {

// What an error log means. The signatures are in data/signatures.yaml.
struct Diagnosis {
  struct Cause {
    std::string title;
    std::string memory;  // Whether memory is to blame: "Yes", "No", "Probably not", "Cannot be told", ...
    Finding finding;
  };

  std::vector<Cause> causes;  // Never empty.
  std::vector<std::pair<std::string, std::string>> figures;
  std::string next_command;
};

// `model` and `config` go into the suggested command, where the user has named them.
Diagnosis diagnose(const std::string& log, const std::string& model = "", const std::string& config = "");

}  // namespace plan
