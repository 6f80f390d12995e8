#include "report/findings/phrasebook.hpp"

namespace plan {

std::string message_of(const Finding& finding) {
  static const Phrasebook book = [] {
    Phrasebook all;
    for (const auto add_words : {add_flag_words, add_machine_words, add_memory_words, add_reading_words,
                                 add_rule_words, add_speed_words, add_trial_words, add_writing_words})
      add_words(all);
    return all;
  }();
  return book.words_for(finding);
}

}  // namespace plan
