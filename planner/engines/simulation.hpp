#pragma once

#include "card/card.hpp"

// plan's side of the simulated card, whose own sources are in carried/simulated_card.
namespace plan {

// The library's bytes, under the name of the NVIDIA library that the loader is to take it for.
std::string simulated_card_named(std::string_view soname);
std::string simulated_card_digest();

struct SimulatedCard {
  Card card;
  Bytes free_bytes = 0;  // With a context on it.
  Bytes context_bytes = 0;
  Bytes hidden_bytes = 0;  // It hands these out too, though it does not report them.
};

// The value of PLAN_SIMULATED_CARDS.
std::string describe_simulated_cards(const std::vector<SimulatedCard>& cards);

}  // namespace plan
