#include "answer/findings/speed.hpp"

#include "report/findings/phrasebook.hpp"
#include "report/findings/phrases.hpp"
#include "report/speed_words.hpp"

namespace plan {
namespace {

std::string faster_choice(const SlowSplit& fact) {
  if (fact.takes_all_gpus) return "Another split";
  return fact.cards.size() == 1 ? strf("One {} alone", fact.cards[0])
                                : strf("Only {}", cards_in_words(fact.cards));
}

std::string flags_for(const SlowSplit& fact) {
  const char* verb = fact.is_from_a_search ? "Add" : "Solve with";
  if (!fact.kept_batch)
    return strf("{} --prefer speed{}", verb, fact.batch_is_given ? ", and give no --batch or --chunks" : "");
  if (fact.is_from_a_search) return "Add --prefer speed";
  return strf("Solve with --prefer speed --batch {}", *fact.kept_batch);
}

}  // namespace

void add_speed_words(Phrasebook& book) {
  book.add<SlowSplit>([](const auto& f) {
    return strf(
        "a step waits for its slowest GPU, and for what the GPUs exchange. {} would train an "
        "estimated {} images a second instead of {}. {}",
        faster_choice(f), roughly(f.images_per_second), roughly(f.images_per_second_now), flags_for(f));
  });
}

}  // namespace plan
