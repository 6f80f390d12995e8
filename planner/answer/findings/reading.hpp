#pragma once

#include "answer/finding.hpp"

// What reading a config or a log finds.
namespace plan {

// A key of the config, as it is quoted back.
struct KeyAndValue {
  std::string key;
  std::optional<std::string> value;  // Nothing for a section or a switch.
};

// A key looks as if it decides memory. The kinds are those of data/spellings.yaml.
struct UnreadKey {
  KeyAndValue entry;
  std::string kind;
  std::string decides;
  std::string option;                       // The run option that stands for it, if any.
  std::optional<int64_t> validation_batch;  // Validation is planned on a training batch, which may cover it.
  Bearing bearing() const {
    Bearing doubt = Bearing::doubt("unread-setting", {entry.key});
    doubt.settled_by_chunk = validation_batch;
    return doubt;
  }
};

// An `input_size` that is about the network, and no size of an image.
struct LayerWidthKey {
  KeyAndValue entry;
  Bearing bearing() const { return Bearing::doubt("unread-setting", {entry.key}); }
};

struct UnmodelledKey {
  KeyAndValue entry;
  Bearing bearing() const { return Bearing::doubt("unread-setting", {entry.key}); }
};

struct ComputedKey {
  KeyAndValue entry;
  bool chooses_network = false;  // Otherwise there are settings inside it.
  Bearing bearing() const { return Bearing::doubt("unread-setting", {entry.key}); }
};

// As `cfg.update(load(path))`, which may replace a value that was read.
struct UnseenChange {
  std::string variable;
  Bearing bearing() const { return Bearing::doubt("unread-setting", {variable}); }
};

// As "$@" or $FLAGS in the command that trains.
struct UnseenFlags {
  std::string word;
  Bearing bearing() const { return Bearing::doubt("unread-setting", {word}); }
};

struct UnconfirmedNetwork {
  std::string name;
  Bearing bearing() const { return Bearing::doubt("unread-setting", {name}); }
};

struct UnreadBase {
  std::string file;
  std::string flag;  // By which a script names it.
  bool is_under_script = false;
  Bearing bearing() const {
    return Bearing::doubt("unread-setting", flag.empty() ? Strings{file} : Strings{file, flag});
  }
};

// A setting that is bound, but that the file may set in a way that cannot be followed. The finding's place is
// that of the cause.
struct UnknownValue {
  KeyAndValue entry;
  int line = 0;  // Of the key.
  std::string setting;
  bool is_parameter = false;
  std::optional<int64_t> largest;  // Of all that it may be, where those are known.
  // Without its batch there is no job to accept.
  Bearing bearing() const {
    return Bearing::doubt("unknown-value",
                          setting.starts_with("batch") && !largest ? Strings() : Strings{entry.key});
  }
};

// As an `eval` of text that names a script.
struct UnreadCommand {
  static Bearing bearing() { return Bearing::doubt("unread-setting", {"eval"}); }
};

// It may be each GPU's, or the total.
struct UnclaimedBatch {
  std::string key;
  std::optional<Location> divided_at;  // A launcher starts the script, but here it divides the batch.
  static Bearing bearing() { return Bearing::doubt("whose-batch", {}); }
};

struct DefaultTaken {
  KeyAndValue entry;
  std::string variable;  // Or the number of an argument.
  static Bearing bearing() { return Bearing::note("default-taken"); }
};

struct SeveralMachines {
  int64_t machines = 0;
  int64_t gpus = 0;  // These two are of all the machines.
  int64_t batch = 0;
  bool is_one_planned = false;
  static Bearing bearing() { return Bearing::note("machines"); }
};

struct GrantedGpus {
  std::string flag;
  int64_t granted = 0;
  int64_t gpus = 0;
  static Bearing bearing() { return Bearing::note("fewer-gpus"); }
};

struct MissingBase {
  std::string file;
  static Bearing bearing() { return Bearing::warning("missing-base"); }
};

// The plan is for the value that runs, so there is no doubt about the job.
struct DeadVariable {
  KeyAndValue variable;
  KeyAndValue running;
  Location running_place;
  bool was_meant_to_count = false;  // It is set in a nearer file than the value that runs.
  Bearing bearing() const {
    return was_meant_to_count ? Bearing::risk("unread-setting") : Bearing::note("unread-setting");
  }
};

struct TakesOneGpu {
  KeyAndValue entry;
  int64_t gpus = 0;
  static Bearing bearing() { return Bearing::note("fewer-gpus"); }
};

struct UnreadableScales {
  std::string error;
  bool are_judged = false;
  Bearing bearing() const {
    return are_judged ? Bearing::doubt("test-scales", {"test-scales"}) : Bearing::risk("test-scales");
  }
};

// What testing at a config's scales finds, beside a plan for training.
struct AtTestScales {
  Finding found;
  std::optional<Size> image;  // Nothing where the list itself is at fault.
  bool are_optional = false;
  bool are_judged = false;
  Bearing bearing() const {
    Bearing own = found.bearing();
    if (own.severity == Severity::fault && !are_judged) own.severity = Severity::risk;
    return own;
  }
};

struct OtherNetwork {
  std::string error;
  static Bearing bearing() { return Bearing::fault("other-network"); }
};

// What a log says went wrong. Its words are those of data/signatures.yaml.
struct LoggedCause {
  std::string code;
  Severity severity = Severity::fault;
  std::string text;
  Bearing bearing() const { return {.code = code, .severity = severity}; }
};

}  // namespace plan
