#pragma once

#include "workflow/outcome.hpp"

namespace plan {

// The one list of the files that a run has read and will write. Nothing else in plan writes a user's file.
//
// A file that was only read is never written, no two outputs share a place, whatever is replaced is backed
// up, and either all the outputs are written or none is. Each addition is checked at once, so that a clash is
// refused before any work is done, and all are checked again before the first write.
class RunFiles {
 public:
  struct Input {
    std::string path;
    std::string role;  // As in "the description".
    // Set where outputs are made from these very bytes, so that nothing is written if they have changed.
    std::optional<std::string> bytes;
    bool may_be_corrected = false;
  };
  struct Output {
    std::string path;
    std::string flag;
    bool is_correction = false;  // Of the input that may be corrected, which it may therefore replace.
  };
  struct Contents {
    std::string path;  // That of an output.
    std::string bytes;
  };

  // These throw InputError. An empty path is no file.
  void add(Input input);
  void add(Output output);

  // Gives one entry for each of `contents`, which is empty for a correction that changes nothing.
  std::vector<std::optional<WrittenFile>> write(const std::vector<Contents>& contents) const;

 private:
  const Output& output_at(const std::string& path) const;
  std::string corrected_source() const;
  std::string free_backup_name(const std::string& path) const;
  void require_unchanged_inputs() const;

  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  std::vector<std::string> places_;  // Where each output would land; empty for a stream.
};

// False where the extension of `path` promises another syntax.
bool is_named_as_yaml(const std::string& path);

}  // namespace plan
