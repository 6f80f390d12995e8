#include "report/findings/phrases.hpp"

namespace plan {

std::string counted(int64_t count, std::string_view noun) {
  return strf("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string shown(const KeyAndValue& entry) {
  return entry.value ? strf("{} ({})", in_quotes(entry.key), in_quotes(*entry.value)) : in_quotes(entry.key);
}

std::string card_in_words(const Shortage& shortage) {
  return shortage.gpu_entry.empty() ? "the " + shortage.card
                                    : strf("GPU {} ({})", shortage.gpu_entry, shortage.card);
}

std::string cards_in_words(const Strings& cards) {
  Strings parts;
  for (auto card = cards.begin(); card != cards.end(); ++card) {
    if (std::ranges::find(cards, *card) == card)
      parts.push_back(strf("{} x {}", std::ranges::count(cards, *card), *card));
  }
  return join(parts, " + ");
}

std::string ignore_flag(const std::string& key) {
  const std::string bare = key.substr(std::min(key.find_first_not_of('-'), key.size()));
  return "--ignore " + printable(shell_word(bare));
}

std::string checkpoint_cost(const CheckpointAnswer& checkpoint) {
  return strf("{:.3g}% of the forward pass's arithmetic is done twice{}", 100 * checkpoint.recomputed_share,
              checkpoint.updates_statistics_twice
                  ? ", and batch norm's running statistics in those blocks are updated twice for each batch"
                  : "");
}

}  // namespace plan
