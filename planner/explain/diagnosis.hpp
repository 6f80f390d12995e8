#pragma once

#include "answer/findings/reading.hpp"
#include "base/numbers.hpp"

namespace plan {

// What an error log means. The signatures are in data/signatures.yaml.
struct Diagnosis {
  struct Cause {
    std::string name;
    std::string title;
    std::string phase;   // In which memory ran out, where the traceback tells and it is no training step.
    std::string memory;  // Whether memory is to blame: "Yes", "No", "Probably not", "Cannot be told", ...
    std::string smaller_batch;  // Whether that would help, in the same manner.
    LoggedCause finding;        // Its severity is a fault's, unless the log has it only as a warning.
    int line = 0;               // Of the log; 0 where none shows it.
  };
  struct Holder {
    std::string name;
    Bytes bytes = 0;
    std::string bound;  // "at most" or "at least", where the log gives no more than that.
  };

  std::vector<Cause> causes;  // Never empty. Failures come before warnings.
  std::vector<std::pair<std::string, std::string>> figures;
  std::vector<Holder> holders;  // Of the card's memory, where the log tells.
  std::string next_command;     // Empty when there is nothing to do.
  std::string next_remark;
  Findings warnings;
};

// `model` and `config` go into the suggested command, where the user has named them.
Diagnosis diagnose(const std::string& log, const std::string& model = "", const std::string& config = "");

}  // namespace plan
