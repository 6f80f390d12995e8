#pragma once

#include "answer/answer.hpp"

// The one place where a verdict is reached.
namespace plan {

// `ignored` is what the user gave to --ignore.
Answer judge(Evidence evidence, const Strings& ignored);

// For findings that need no GPU, where there is none. With `seeks_verdict` that is itself a doubt. Without
// it, `fits` says only that nothing was found wrong.
Ruling judge_without_gpus(Findings findings, bool seeks_verdict, const Strings& ignored);

// Whether `--ignore typed` is about this key: all of it, its last parts, or a section that holds it. Letter
// case, dashes for underscores and the signs of flags and variables make no difference.
bool names_key(const std::string& typed, const std::string& key);

Verdict worst_of(const std::vector<Verdict>& verdicts);

}  // namespace plan
