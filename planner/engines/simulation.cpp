#include "engines/simulation.hpp"

#include "base/embedded.hpp"
#include "base/text.hpp"
#include "os/cache.hpp"

namespace plan {
namespace {

std::string_view library_bytes() { return embedded_files().at("simulated_card.so"); }

}  // namespace

std::string simulated_card_named(std::string_view soname) {
  constexpr std::string_view kPlaceholder = "libcublasLt.so.XX";
  std::string padded(soname);
  padded.resize(kPlaceholder.size());
  return replace_all(std::string(library_bytes()), kPlaceholder, padded);
}

std::string simulated_card_digest() {
  static const std::string digest = digest_of(library_bytes());
  return digest;
}

std::string describe_simulated_cards(const std::vector<SimulatedCard>& cards) {
  Strings lines;
  for (const auto& [card, free_bytes, context_bytes, hidden_bytes] : cards) {
    lines.push_back(strf("{}\t{}\t{}\t{}\t{}", free_bytes, card.name, device_description(card), context_bytes,
                         hidden_bytes));
  }
  return join(lines, "\n");
}

}  // namespace plan
