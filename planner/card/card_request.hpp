#pragma once

#include "card/card.hpp"

namespace plan {

// Some GPUs of one kind, which need not be present.
struct CardRequest {
  Card card;
  int count = 1;
  Bytes free_bytes = 0;

  // What had to be assumed about the card.
  std::string typed_name;
  int size_gb = 0;
  Strings other_sizes;             // The short names of the cards that go by the same name.
  bool memory_is_derived = false;  // From its size, for want of a log that shows it.
  std::string chip_of;             // For a card that is stated by its capability.
};

// What --gpu takes: "[COUNTx]NAME[:FREE]", or "[COUNTx]smCAPABILITY:FREE". Throws InputError.
CardRequest parse_card_request(std::string_view text);

// Numbers them after those that are there. Throws InputError past the limit.
void add_absent_gpus(std::vector<Gpu>& gpus, const CardRequest& request);

}  // namespace plan
