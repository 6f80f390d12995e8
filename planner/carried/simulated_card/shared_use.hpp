#pragma once

#include <optional>

#include "carried/simulated_card/cards.hpp"

// What each process has taken from the cards, where the others can see it: NVML and nvidia-smi count them
// all.
namespace plan::simulated {

void publish_use(const Card& card, size_t used_bytes);  // Not from two threads at once.

// By the living processes of this launch. Nothing where none of them has used the card.
std::optional<size_t> published_use(const Card& card);

}  // namespace plan::simulated
