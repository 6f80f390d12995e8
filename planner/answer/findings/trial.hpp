#pragma once

#include "answer/findings/memory.hpp"
#include "answer/setting.hpp"

// What launching the user's command finds.
namespace plan {

struct ShortInLaunch {
  enum class Sign {
    ran_out,
    other_budget,  // It ran, but its requests fail at another budget of the margin.
    recovered,     // It ran by recovering from a full card, which this machine cannot do.
    whole_pass,    // It ran, or ran out, on a part of a pass in which memory piles up.
  };
  Shortage shortage;
  Setting setting;
  Sign sign = Sign::ran_out;
  bool shows_whole_need = false;
  bool is_simulated = false;
  Bearing bearing() const { return Bearing::fault("out-of-memory", shortage.obstacle()); }
};

struct IndexLimitInLaunch {
  Setting setting;
  std::string error;
  static Bearing bearing() { return Bearing::fault("index-limit"); }
};

// Memory that piles up in a pass of known length. It is counted to the end of the pass.
struct PileProjected {
  Bytes batch_bytes = 0;  // What each batch adds.
  int64_t seen_batches = 0;
  int64_t whole_batches = 0;
  bool is_joined = false;
  static Bearing bearing() { return Bearing::note("piles-up"); }
};

struct StillRising {
  Bytes rise_bytes = 0;  // With each step or call.
  int64_t seen = 0;
  bool counts_calls = false;
  int64_t room_for = 0;  // More of them.
  static Bearing bearing() { return Bearing::doubt("still-rising", {"still-rising"}); }
};

// The trial ended a long run of calls with no backward pass between them.
struct CallsCutOff {
  int64_t calls = 0;
  bool trains = false;
  static Bearing bearing() { return Bearing::risk("cut-off"); }
};

// With --steps this low, a pile cannot be told from the first batches' setting up.
struct PassTooShort {
  int64_t batches = 0;
  int64_t least_batches = 0;
  static Bearing bearing() { return Bearing::risk("cut-off"); }
};

struct SizesFromData {
  std::vector<Location> other_places;
  bool is_simulated = false;
  Bytes data_bytes = 0;  // Of all the tensors that may follow the data.
  Bearing bearing() const { return Bearing::risk("data-dependent", data_bytes); }
};

struct VaryingInput {
  Bytes data_bytes = 0;
  Bearing bearing() const { return Bearing::risk("data-dependent", data_bytes); }
};

struct NoValidation {
  static Bearing bearing() { return Bearing::risk("no-validation"); }
};

struct ValidationNotReached {
  bool is_loader = false;  // The sign of it; or else a call of eval() that never ran.
  int64_t backward_passes = 0;
  static Bearing bearing() { return Bearing::doubt("no-validation", {"no-validation"}); }
};

struct IdleOptimizer {
  int idle = 0;
  int optimizers = 0;
  int64_t backward_passes = 0;
  static Bearing bearing() { return Bearing::doubt("idle-optimizer", {"idle-optimizer"}); }
};

struct BatchNotTaken {
  Setting setting;
  int64_t images = 0;
  static Bearing bearing() { return Bearing::doubt("unread-setting", {"batch"}); }
};

struct SizeNotTaken {
  Setting setting;
  Size seen;
  static Bearing bearing() { return Bearing::doubt("unread-setting", {"size"}); }
};

struct DataTooSmall {
  Setting setting;
  static Bearing bearing() { return Bearing::note("small-data"); }
};

struct CommandUsesFewerGpus {
  int64_t used = 0;
  int64_t gpus = 0;
  static Bearing bearing() { return Bearing::note("fewer-gpus"); }
};

struct SpareCudnn {
  std::string version;
  std::string own_version;
  std::string card;
  static Bearing bearing() { return Bearing::warning("other-cudnn"); }
};

struct KeptFromNetwork {
  Strings places;
  static Bearing bearing() { return Bearing::risk("no-network"); }
};

}  // namespace plan
