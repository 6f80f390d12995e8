#pragma once

#include "answer/findings/memory.hpp"
#include "answer/findings/reading.hpp"

// Pieces that several findings share.
namespace plan {

std::string counted(int64_t count, std::string_view noun);  // "1 GPU", "2 GPUs"
std::string shown(const KeyAndValue& entry);                // "'precision' ('32')"
std::string card_in_words(const Shortage& shortage);        // "the Tesla T4", or "GPU 1 (Tesla T4)"
std::string cards_in_words(const Strings& cards);           // "2 x Tesla T4 + 1 x RTX 4090"
std::string ignore_flag(const std::string& key);            // As it can be typed.

// What recomputing costs, as in "31% of the forward pass's arithmetic is done twice".
std::string checkpoint_cost(const CheckpointAnswer& checkpoint);

}  // namespace plan
