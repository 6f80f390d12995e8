#pragma once

#include "answer/answer.hpp"

namespace plan {

struct RemedyWords {
  std::string title;
  std::string gain;
  std::string cost;
  std::string line;  // What to type in the training code or its command line.
};

RemedyWords words_for(const Remedy& remedy, const Assumptions& assumed);

}  // namespace plan
