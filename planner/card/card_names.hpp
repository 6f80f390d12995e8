#pragma once

#include "card/catalogue.hpp"

namespace plan {

// The cards that go by a name, the one that is meant first. The name is what nvidia-smi or PyTorch prints, or
// enough of that: "3090", "GeForce RTX 3090", "v100-32gb", "NVIDIA A100-SXM4-40GB MIG 1g.5gb".
std::vector<KnownCard> cards_named(std::string_view name);

// The first of those. Throws InputError, with the nearest cards and how to state one by hand.
Card find_card(std::string_view name);

// A short spelling that find_card takes for this card.
std::string short_name(const Card& card);

}  // namespace plan
