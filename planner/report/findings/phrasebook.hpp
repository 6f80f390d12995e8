#pragma once

#include <functional>
#include <typeindex>
#include <unordered_map>

#include "answer/finding.hpp"

namespace plan {

// The words for each type of fact. They start in lower case and have no full stop, and those of a doubt end
// with what to type.
class Phrasebook {
 public:
  template <Fact Type>
  void add(std::function<std::string(const Type&)> words) {
    entries_[typeid(Type)] = [words = std::move(words)](const std::any& fact) {
      return words(std::any_cast<const Type&>(fact));
    };
  }

  std::string words_for(const Finding& finding) const {
    return entries_.at(finding.fact().type())(finding.fact());
  }

 private:
  std::unordered_map<std::type_index, std::function<std::string(const std::any&)>> entries_;
};

// One for each header of answer/findings.
void add_flag_words(Phrasebook& book);
void add_machine_words(Phrasebook& book);
void add_memory_words(Phrasebook& book);
void add_reading_words(Phrasebook& book);
void add_rule_words(Phrasebook& book);
void add_speed_words(Phrasebook& book);
void add_trial_words(Phrasebook& book);
void add_writing_words(Phrasebook& book);

std::string message_of(const Finding& finding);

}  // namespace plan
