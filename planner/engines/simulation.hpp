#pragma once

#include "card/card.hpp"

// plan's side of the simulated card, whose own sources are in gpu/simulated.
namespace plan {

// The library's bytes, under the name of the NVIDIA library that the loader is to take it for.
std::string simulated_card_named(std::string_view soname);
std::string simulated_card_digest();

// The value of PLAN_SIMULATED_CARDS. Each GPU's free memory is what a context leaves.
std::string describe_simulated_cards(const std::vector<Gpu>& gpus);

}  // namespace plan
