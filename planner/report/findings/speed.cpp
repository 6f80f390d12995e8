#include "answer/findings/speed.hpp"

#include <numeric>

#include "report/findings/phrasebook.hpp"
#include "report/speed_words.hpp"

namespace plan {
namespace {

// "9 on the RTX 4090 alone", or "2 on the Tesla T4 and 4 x 9 on the RTX 4090".
std::string faster_choice(const SlowSplit& fact) {
  Strings parts;
  for (size_t first = 0, end = 0; first < fact.cards.size(); first = end) {
    while (end < fact.cards.size() && fact.cards[end] == fact.cards[first] &&
           fact.chunks[end] == fact.chunks[first])
      ++end;
    parts.push_back(end - first == 1
                        ? strf("{} on one {}", fact.chunks[first], fact.cards[first])
                        : strf("{} on each of {} x {}", fact.chunks[first], end - first, fact.cards[first]));
  }
  return join(parts, " and ") + (fact.cards.size() == 1 ? " alone" : "");
}

std::string flags_for(const SlowSplit& fact) {
  const char* verb = fact.is_from_a_search ? "Add" : "Solve with";
  if (!fact.keeps_batch)
    return strf("{} --prefer speed{}", verb, fact.batch_is_given ? ", and give no --batch or --chunks" : "");
  if (fact.is_from_a_search) return "Add --prefer speed";
  return strf("Solve with --prefer speed --batch {}",
              std::accumulate(fact.chunks.begin(), fact.chunks.end(), int64_t{0}));
}

}  // namespace

void add_speed_words(Phrasebook& book) {
  book.add<SlowSplit>([](const auto& f) {
    return strf(
        "a step waits for its slowest GPU, and for what the GPUs exchange. A batch of {} would train an "
        "estimated {} images a second instead of {}. {}",
        faster_choice(f), roughly(f.images_per_second), roughly(f.images_per_second_now), flags_for(f));
  });
}

}  // namespace plan
