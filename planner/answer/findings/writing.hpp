#pragma once

#include "answer/findings/reading.hpp"

// What correcting a config finds. None of it bears on the verdict, which comes first.
namespace plan {

// An edit that plan cannot make. It stops a config from being written, and is a risk where none is to be.
inline Bearing manual_edit(bool stops_writing) {
  return stops_writing ? Bearing::fault("manual-edit") : Bearing::risk("manual-edit");
}

struct UneditableValue {
  enum class Task { none, type_value, change_or_drop_flag, write_out_rate, rescale, add_required_scale };
  std::string error;
  Task task = Task::none;
  std::string value;
  bool stops_writing = false;
  Bearing bearing() const { return manual_edit(stops_writing); }
};

// A key that plan cannot write says otherwise than a flag.
struct KeyAgainstFlag {
  KeyAndValue entry;
  std::string setting;
  std::string value;
  std::string suggestion;  // In the file's own manner.
  bool stops_writing = false;
  Bearing bearing() const { return manual_edit(stops_writing); }
};

// The trainer takes it from the config, which says otherwise in a way that plan cannot edit.
struct ParameterAgainstConfig {
  std::string parameter;
  std::string value;
  std::string change;  // In the words of the trainer's file.
  bool stops_writing = false;
  Bearing bearing() const { return manual_edit(stops_writing); }
};

// The config has no key for what a flag said, or none that plan reads.
struct FlagNotInConfig {
  std::string setting;
  std::string value;
  std::string flag;  // With its value.
  static Bearing bearing() { return manual_edit(false); }
};

struct CheckpointLinesNeeded {
  static Bearing bearing() { return manual_edit(false); }
};

// What `plan check` finds in the file that was written.
struct LeftAfterWriting {
  Finding found;
  static Bearing bearing() { return manual_edit(false); }
};

struct UncheckableAfterWriting {
  std::string error;
  static Bearing bearing() { return manual_edit(false); }
};

struct ConfigUnchanged {
  static Bearing bearing() { return Bearing::note("unchanged"); }
};

struct ConfigRenamed {
  std::string old_name;
  std::string new_name;
  static Bearing bearing() { return Bearing::warning("config-renamed"); }
};

struct WrittenAsYaml {
  std::string path;
  bool is_plan_file = false;
  static Bearing bearing() { return Bearing::warning("file-format"); }
};

// The linear rule: the learning rate follows the batch, and a schedule counted in iterations goes the other
// way.
struct BatchChange {
  enum class Source { plain, key, file_name, planned_gpus };  // Of the old batch.

  int64_t old_batch = 0;
  int64_t new_batch = 0;
  int64_t old_passes = 1;  // For each optimizer step. The rate follows them, and iterations do not.
  int64_t new_passes = 1;
  double rate_factor = 1;
  Source source = Source::plain;
  std::string source_key;
  int gpus = 1;
};

struct BatchChanged {
  BatchChange change;
  std::vector<std::pair<std::string, std::vector<double>>> rescaled;  // By key.
  bool are_written = false;
  std::optional<double> rate;  // The trainer's own, where there is no config.
  std::string unbound_rate_key;
  static Bearing bearing() { return Bearing::note("batch-changed"); }
};

}  // namespace plan
