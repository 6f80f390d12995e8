#pragma once

#include "answer/answer.hpp"

// The cards, their libraries, and the environment that the job will inherit.
namespace plan {

// A verdict was asked for, and no GPU is visible or named.
struct NoCard {
  static Bearing bearing() { return Bearing::doubt("no-card", {}); }
};

struct CardSoldInSizes {
  std::string typed_name;
  int size_gb = 0;
  Strings other_names;
  static Bearing bearing() { return Bearing::note("card-assumed"); }
};

struct CardMemoryDerived {
  Card card;
  static Bearing bearing() { return Bearing::note("card-assumed"); }
};

struct CardChipBorrowed {
  std::string card;
  std::string pattern;
  static Bearing bearing() { return Bearing::note("card-assumed"); }
};

struct GpuUnavailable {
  std::string error;
  static Bearing bearing() { return Bearing::risk("gpu-unavailable"); }
};

// The framework's published builds leave the card out.
struct NoPublishedBuild {
  std::string framework;
  std::string card;
  static Bearing bearing() { return Bearing::risk("unsupported-card"); }
};

// The user's own PyTorch does.
struct NoKernels {
  std::string framework;
  Card card;
  Strings architectures;
  bool will_run_the_job = false;  // Otherwise the job is for another machine, which may have another build.
  Bearing bearing() const {
    return will_run_the_job ? Bearing::doubt("unsupported-card", {"unsupported-card"})
                            : Bearing::risk("unsupported-card");
  }
};

struct UnderWsl {
  GpuAnswer gpu;
  static Bearing bearing() { return Bearing::note("wsl"); }
};

struct CommonCardsUnderWsl {
  static Bearing bearing() { return Bearing::note("wsl"); }
};

struct NamedCardOutsideWsl {
  static Bearing bearing() { return Bearing::note("wsl"); }
};

struct OnMigSlice {
  bool has_several = false;
  Bearing bearing() const { return has_several ? Bearing::risk("mig") : Bearing::note("mig"); }
};

struct SharedMemory {
  GpuAnswer gpu;
  static Bearing bearing() { return Bearing::risk("shared-memory"); }
};

struct NoCudnn {
  std::string error;
  Card card;
  std::string failed_version;
  static Bearing bearing() { return Bearing::warning("no-cudnn"); }
};

struct CudnnPassedOver {
  std::string version;  // Of the one that answered.
  std::string error;
  static Bearing bearing() { return Bearing::warning("other-cudnn"); }
};

struct NotMeasured {
  std::string error;
  static Bearing bearing() { return Bearing::warning("not-measured"); }
};

struct NotRehearsed {
  static Bearing bearing() { return Bearing::warning("not-measured"); }
};

struct SteppedDown {
  int64_t chunk = 0;
  bool lacked_room_for_kernel = false;
  std::string gpu_entry;
  std::string layer;
  Bytes budget_bytes = 0;
  static Bearing bearing() { return Bearing::note("stepped-down"); }
};

struct FailedOnCard {
  std::string error;
  static Bearing bearing() { return Bearing::fault("device-fault"); }
};

struct UnmodelledVariable {
  std::string variable;
  std::string key;  // Where the variable holds several settings.
  std::string value;
  Bearing bearing() const {
    return Bearing::doubt("unread-setting", key.empty() ? Strings{variable} : Strings{key, variable});
  }
};

// PyTorch will not start with this value of expandable_segments.
struct RefusedVariable {
  std::string variable;
  std::string value;
  std::string framework;
  bool has_the_setting = false;
  Bearing bearing() const { return Bearing::doubt("unread-setting", {variable, "expandable_segments"}); }
};

}  // namespace plan
