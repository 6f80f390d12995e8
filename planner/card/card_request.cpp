#include "card/card_request.hpp"

#include <set>

#include "base/limits.hpp"
#include "card/card_names.hpp"

namespace plan {
namespace {

// From "sm86" or "sm_86".
std::optional<int64_t> capability_in(std::string_view name) {
  const std::string text = replace_all(lower(trim(name)), "_", "");
  return text.starts_with("sm") ? to_integer(text.substr(2)) : std::nullopt;
}

// The context grows with the multiprocessors, so the card that has the most of them is the safe pattern.
CardRequest stated_by_hand(int64_t capability, std::optional<Bytes> free_bytes) {
  const Card* pattern = nullptr;
  std::set<int> capabilities;
  for (const KnownCard& known : catalogue()) {
    capabilities.insert(known.card.capability);
    if (known.card.capability == capability &&
        (pattern == nullptr || known.card.multiprocessors > pattern->multiprocessors))
      pattern = &known.card;
  }
  if (pattern == nullptr) {
    throw InputError(
        strf("no card of capability sm{} is known; choose from sm{}. On the card itself, 'plan "
             "measure' records a profile of any card",
             capability, join(capabilities, ", sm")));
  }
  if (!free_bytes) throw InputError(strf("sm{0} needs its memory, as in --gpu sm{0}:15.7GiB", capability));
  CardRequest request{.card = *pattern, .free_bytes = *free_bytes};
  request.card.name = strf("sm{} card", capability);
  request.card.total_bytes = request.card.nominal_bytes = *free_bytes;
  request.chip_of = pattern->name;
  return request;
}

void note_assumptions(std::string_view name, CardRequest& request) {
  const std::vector<KnownCard> cards = cards_named(name);
  request.typed_name = name;
  request.size_gb = cards[0].size_gb;
  request.memory_is_derived = cards[0].is_derived;
  std::set<int> sizes_gb = {request.size_gb};
  for (const KnownCard& other : cards) {
    if (sizes_gb.insert(other.size_gb).second) request.other_sizes.push_back(short_name(other.card));
  }
}

CardRequest named(std::string_view name, std::optional<Bytes> free_bytes) {
  Card card = find_card(name);
  if (!free_bytes) {
    CardRequest request{.card = card, .free_bytes = card.total_bytes - host_reserve_bytes(card)};
    note_assumptions(name, request);
    return request;
  }
  card.total_bytes = std::max(card.total_bytes, *free_bytes);
  return {.card = card, .free_bytes = *free_bytes};
}

}  // namespace

CardRequest parse_card_request(std::string_view text) {
  std::string_view name = trim(text);
  constexpr size_t kFewestDigitsOfACard = 3;
  if (to_integer(name) && name.size() < kFewestDigitsOfACard) {
    throw InputError(
        strf("--gpu takes the name of a card; to pick visible GPUs by number use --device, as in --device {}",
             name));
  }
  int64_t count = 1;
  if (const size_t times = name.find_first_of("xX");
      times != std::string::npos && to_integer(name.substr(0, times))) {
    count = parse_count(name.substr(0, times), "the number of GPUs", limits::kGpus);
    name.remove_prefix(times + 1);
  }
  std::optional<Bytes> free_bytes;
  if (const size_t colon = name.find(':'); colon != std::string::npos) {
    free_bytes = parse_bytes(name.substr(colon + 1), "a card's free memory");
    name = name.substr(0, colon);
  }
  const std::optional<int64_t> capability = capability_in(name);
  CardRequest request = capability ? stated_by_hand(*capability, free_bytes) : named(name, free_bytes);
  request.count = static_cast<int>(count);
  return request;
}

void add_absent_gpus(std::vector<Gpu>& gpus, const CardRequest& request) {
  if (std::ssize(gpus) + request.count > limits::kGpus)
    throw InputError(strf("that is past the limit of {} GPUs", limits::kGpus));
  for (int i = 0; i < request.count; ++i)
    gpus.push_back(
        {.card = request.card, .free_bytes = request.free_bytes, .entry = std::to_string(gpus.size())});
}

}  // namespace plan
