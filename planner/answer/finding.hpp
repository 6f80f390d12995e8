#pragma once

#include <any>

#include "base/numbers.hpp"
#include "base/text.hpp"

namespace plan {

enum class Severity {
  fault,  // The job will not run as it is.
  doubt,  // There is evidence that another job was judged, or only a part of this one.
  risk,   // A limit of any short look. It leaves the verdict alone.
  note,
};
PLAN_ENUM_NAMES(Severity, "fault", "doubt", "risk", "note")

// Why a run is not called a fit. Where several hold, the last of them is given.
enum class Obstacle {
  none,
  margin,      // It passes with all the memory, but not with the margin held back.
  validation,  // Training passes, and validation runs out.
  rule,        // It breaks a rule that is not about memory.
  memory,
  input_size,  // The network rejects the size, so the figures are for the nearest that it takes.
};
PLAN_ENUM_NAMES(Obstacle, "none", "margin", "validation", "rule", "memory", "input-size")

// All that the judge needs to know of a finding.
struct Bearing {
  std::string code;
  Severity severity = Severity::note;
  bool is_warning = false;  // It is about the command or the machine, and goes to standard error.

  Obstacle obstacle = Obstacle::rule;       // Of a fault.
  Strings keys;                             // Of a doubt: --ignore with any of these settles it.
  std::optional<int64_t> settled_by_chunk;  // Of a doubt: so does a plan with this many images on each GPU.
  std::optional<Bytes> bytes_at_stake;      // Of a risk: with this much to spare, it changes no decision.

  static Bearing fault(const char* code, Obstacle obstacle = Obstacle::rule) {
    return {.code = code, .severity = Severity::fault, .obstacle = obstacle};
  }
  static Bearing doubt(const char* code, Strings keys) {
    return {.code = code, .severity = Severity::doubt, .keys = std::move(keys)};
  }
  static Bearing risk(const char* code, std::optional<Bytes> bytes_at_stake = std::nullopt) {
    return {.code = code, .severity = Severity::risk, .bytes_at_stake = bytes_at_stake};
  }
  static Bearing warning(const char* code) {
    return {.code = code, .severity = Severity::risk, .is_warning = true};
  }
  static Bearing note(const char* code) { return {.code = code}; }
};

// One of the structs in answer/findings. report/findings has the words for each.
template <class Type>
concept Fact = requires(const Type& fact) {
  { fact.bearing() } -> std::same_as<Bearing>;
};

// A fact about the job, and the place in the user's files that it is about.
class Finding {
 public:
  template <Fact Type>
  Finding(Type fact, Location where = {})
      : bearing_(fact.bearing()), where_(std::move(where)), fact_(std::move(fact)) {}

  const Bearing& bearing() const { return bearing_; }
  const std::string& code() const { return bearing_.code; }
  Severity severity() const { return bearing_.severity; }
  const Location& where() const { return where_; }
  const std::any& fact() const { return fact_; }

  template <Fact Type>
  const Type* as() const {  // Null for a fact of another type.
    return std::any_cast<Type>(&fact_);
  }

 private:
  Bearing bearing_;
  Location where_;
  std::any fact_;
};

using Findings = std::vector<Finding>;

template <Fact Type>
const Type* first_of(const Findings& findings) {
  for (const Finding& finding : findings) {
    if (const Type* fact = finding.as<Type>()) return fact;
  }
  return nullptr;
}

inline int64_t count_of(const Findings& findings, Severity severity) {
  return std::ranges::count(findings, severity, &Finding::severity);
}

inline bool has_fault(const Findings& findings) { return count_of(findings, Severity::fault) > 0; }

inline void append(Findings& findings, const Findings& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

}  // namespace plan
