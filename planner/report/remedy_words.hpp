#pragma once

#include "answer/answer.hpp"

namespace plan {

struct RemedyWords {
  std::string title;
  std::string gain;
  std::string cost;
  std::string line;   // What to type in the training code or its command line.
  std::string speed;  // Empty where that is not known.

  std::string sentences() const {
    return strf("{}. Cost: {}.{}", gain, cost, speed.empty() ? "" : strf(" Speed: {}.", speed));
  }
};

RemedyWords words_for(const Remedy& remedy, const Assumptions& assumed);

}  // namespace plan
