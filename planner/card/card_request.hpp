#pragma once

#include "base/findings.hpp"
#include "card/card.hpp"

namespace plan {

// Some GPUs of one kind, which need not be present.
struct CardRequest {
  Card card;
  int count = 1;
  Bytes free_bytes = 0;
  Findings findings;  // What had to be assumed about the card.
};

// What --gpu takes: "[COUNTx]NAME[:FREE]", or "[COUNTx]smCAPABILITY:FREE". Throws InputError.
CardRequest parse_card_request(std::string_view text);

// Numbers them after those that are there. Throws InputError past the limit.
void add_absent_gpus(std::vector<Gpu>& gpus, const CardRequest& request);

}  // namespace plan
