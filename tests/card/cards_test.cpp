#include "support/support.hpp"

namespace plan::test {

TEST_CASE("every card goes by its name, its other names and its short name") {
  for (const KnownCard& known : catalogue()) {
    CHECK(find_card(known.card.name).name == known.card.name);
    CHECK(find_card(short_name(known.card)).name == known.card.name);
    for (const std::string& name : known.other_names) {
      const std::vector<KnownCard> cards = cards_named(name);
      CHECK(std::ranges::count(cards, known.card, &KnownCard::card) == 1);
    }
  }
}

TEST_CASE("cards go by the names that the driver prints, and that people type") {
  const std::vector<std::pair<const char*, const char*>> names = {
      {"NVIDIA GeForce RTX 3090", "RTX 3090"},
      {"3090ti", "RTX 3090 Ti"},
      {"1080", "GTX 1080"},
      {"rtx4070tisuper", "RTX 4070 Ti Super"},
      {"NVIDIA GeForce RTX 4070 Ti SUPER", "RTX 4070 Ti Super"},
      {"NVIDIA GeForce RTX 4090 Laptop GPU", "RTX 4090 Laptop"},
      {"4090d", "RTX 4090 D"},
      {"NVIDIA GeForce RTX 3050Ti Laptop GPU", "RTX 3050 Ti Laptop"},
      {"NVIDIA GeForce RTX 3050 6GB Laptop GPU", "RTX 3050 Laptop 6GB"},
      {"GeForce RTX 2070 Super with Max-Q Design", "RTX 2070 Super Laptop"},
      {"GeForce GTX 1060 3GB", "GTX 1060 3GB"},
      {"GeForce GTX TITAN X", "GTX Titan X (Maxwell)"},
      {"GeForce GTX TITAN", "GTX Titan (Kepler)"},
      {"NVIDIA TITAN V", "Titan V"},
      {"Quadro RTX 6000", "Quadro RTX 6000"},
      {"NVIDIA RTX 6000 Ada Generation", "RTX 6000 Ada"},
      {"NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "RTX PRO 6000"},
      {"NVIDIA RTX PRO 4000 Blackwell Generation Laptop GPU", "RTX PRO 4000 Laptop"},
      {"Tesla V100-SXM2-32GB", "Tesla V100 SXM2 32GB"},
      {"Tesla P100-PCIE-16GB", "Tesla P100 PCIe 16GB"},
      {"Tesla T4 16GB", "Tesla T4"},
      {"NVIDIA A100 80GB PCIe", "A100 PCIe 80GB"},
      {"NVIDIA A800-SXM4-80GB", "A800 SXM4 80GB"},
      {"NVIDIA H100 80GB HBM3", "H100 SXM 80GB"},
      {"NVIDIA H100 PCIe", "H100 PCIe 80GB"},
      {"NVIDIA H100 NVL", "H100 NVL 94GB"},
      {"NVIDIA H800", "H800 SXM 80GB"},
      {"NVIDIA GH200 480GB", "GH200 96GB"},
      {"NVIDIA GH200 144G HBM3e", "GH200 144GB"},
      {"NVIDIA B300 SXM6 AC", "B300 SXM6"},
      {"NVIDIA A100-SXM4-40GB MIG 1g.5gb", "A100 SXM4 40GB MIG 1g.5gb"},
      {"NVIDIA A100 80GB PCIe MIG 1c.3g.40gb", "A100 PCIe 80GB MIG 3g.40gb"},
      {"nvidia_h100_80gb_hbm3_1g.10gb+me", "H100 SXM 80GB MIG 1g.10gb"},
      {"a100-3g.40gb", "A100 SXM4 80GB MIG 3g.40gb"},
      {"NVIDIA H200 MIG 2g.35gb", "H200 SXM MIG 2g.35gb"},
      {"mig-1g.5gb", "A100 SXM4 40GB MIG 1g.5gb"},
      {"NVIDIA GB10", "GB10"},
      {"Orin (nvgpu)", "Jetson Orin Nano 4GB"},
      {"NVIDIA Tegra X2", "Jetson TX2"},
      {"NVIDIA Thor", "Jetson Thor T4000"},
  };
  for (const auto& [typed, meant] : names) CHECK(find_card(typed).name == meant);
}

TEST_CASE("a name that left the variant open in a release still means the same card") {
  const std::vector<std::pair<const char*, const char*>> names = {
      {"v100", "Tesla V100 SXM2 16GB"}, {"v100-32gb", "Tesla V100 SXM2 32GB"},
      {"p100", "Tesla P100 SXM2 16GB"}, {"a100", "A100 SXM4 40GB"},
      {"a100-80gb", "A100 SXM4 80GB"},  {"h100", "H100 PCIe 80GB"},
      {"h100-sxm", "H100 SXM 80GB"},    {"h200", "H200 SXM"},
      {"1060", "GTX 1060 6GB"},         {"3060", "RTX 3060 12GB"},
      {"3080", "RTX 3080 10GB"},        {"titan-x", "Titan X (Pascal)"},
      {"t4-15gb", "Tesla T4"},          {"l40s-45gb", "L40S"}};
  for (const auto& [typed, meant] : names) CHECK(find_card(typed).name == meant);
}

TEST_CASE("derived memory is below what logs show, and not by much") {
  const auto derived_mib = [](const char* name) {
    return derived_usable_bytes(cards_named(name).at(0)) / kMiB;
  };
  for (const KnownCard& known : catalogue()) {
    if (known.is_derived || known.card.capability < 60) continue;
    INFO(known.card.name);
    // docs/cards.md names this one: the least of its logs is 320 MiB below the rule.
    const Bytes known_excess_bytes = known.card.name == "GH200 96GB" ? 320 * kMiB : 0;
    CHECK(derived_usable_bytes(known) <= known.card.total_bytes + known_excess_bytes);
    CHECK(derived_usable_bytes(known) >= scaled_by(known.card.total_bytes, 0.95));
  }
  // CUDA's totals in MiB from public logs, of cards that have none in the catalogue or had less on a later
  // driver.
  const std::vector<std::pair<const char*, int>> seen = {
      {"5060ti-16gb", 15888},  {"5080", 15880},         {"6000-ada", 48539}, {"a40", 45363},
      {"3090", 24121},         {"t4", 14912},           {"5090", 32109},     {"gb10", 124546},
      {"orin-nano-8gb", 7607}, {"agx-orin-64gb", 62827}};
  for (const auto& [name, mib] : seen) CHECK(derived_mib(name) <= mib);
}

TEST_CASE("a derived MIG slice has less memory than the listed ones of its kind") {
  int compared = 0;
  for (const KnownCard& whole : catalogue()) {
    for (int size_gb = 1; size_gb <= whole.size_gb && whole.mig_parts > 0; ++size_gb) {
      for (const int compute_parts : {1, 2, 3, 4, 7}) {
        const std::optional<KnownCard> listed = mig_slice(whole, {compute_parts, size_gb});
        if (!listed || listed->is_derived) continue;
        KnownCard unlisted = whole;
        unlisted.card.capability = 0;
        CHECK(mig_slice(unlisted, {compute_parts, size_gb}).value_or(whole).card.total_bytes <=
              listed->card.total_bytes);
        ++compared;
      }
    }
  }
  CHECK(compared >= 30);
  const Card slice = find_card("a100-1g.5gb");
  CHECK(std::tuple(slice.total_bytes, slice.multiprocessors) == std::tuple(4864 * kMiB, 14));
}

TEST_CASE("an unknown card gets those of its generation and size, and the way to state it") {
  const auto refusal = [](const char* name) { return error_of([&] { find_card(name); }); };
  CHECK(has_text(refusal("3009"), "did you mean '3090'?"));
  CHECK(has_text(refusal("A900 80GB"), "size: 'a800-sxm-80gb' (80 GB), "));
  CHECK(has_text(refusal("RTX 3080 20GB"), "size: '3080-laptop-16gb' (16 GB), "));
  CHECK(has_text(refusal("RTX 5080 Super"), "size: '5080' (16 GB), "));
  CHECK(has_text(refusal("Z9 24GB"), "'l4' (24 GB)"));
  CHECK(has_text(refusal("NVIDIA A100-SXM4-40GB MIG"), "a MIG slice needs its profile"));
  CHECK(has_text(refusal("3090 MIG 1g.5gb"), "MIG slice 1g.5gb"));
  for (const char* name : {"", "4gb", "pcie", "ti", "Radeon RX 7900"})
    CHECK(has_text(refusal(name), "--gpu sm86:"));
}

TEST_CASE("a request gives the count, the card, its memory and what was assumed") {
  const CardRequest request = parse_card_request("4x2080ti:9GiB");
  CHECK(std::tuple(request.count, request.card.name, request.free_bytes, request.other_sizes.size(),
                   request.memory_is_derived) ==
        std::tuple(4, std::string("RTX 2080 Ti"), 9 * kGiB, size_t{0}, false));
  const CardRequest open = parse_card_request("NVIDIA GeForce RTX 4060 Ti");
  CHECK(std::tuple(open.size_gb, open.other_sizes, open.memory_is_derived) ==
        std::tuple(8, Strings{"4060ti-16gb"}, true));
  const CardRequest stated = parse_card_request("2xsm_89:20GiB");
  CHECK(std::tuple(stated.count, stated.card.capability, stated.card.multiprocessors, stated.free_bytes) ==
        std::tuple(2, 89, 142, 20 * kGiB));
  CHECK(has_text(error_of([] { parse_card_request("sm89"); }), "needs its memory"));
  CHECK(has_text(error_of([] { parse_card_request("sm99:8GiB"); }), "sm89, sm90, sm100"));
  CHECK(has_text(error_of([] { parse_card_request("0"); }), "--device 0"));
}

TEST_CASE("the default context is at or above every one that public logs show") {
  // The most for each card, in MiB: from PyTorch's out-of-memory messages, and for the A100 from CARMA's
  // small runs.
  const std::vector<std::pair<const char*, int>> seen = {
      {"titan-xp", 120}, {"t4", 210},   {"2080ti", 190},   {"3080", 270}, {"3090", 350},
      {"4090", 390},     {"a100", 566}, {"h100-sxm", 750}, {"5090", 625}};
  for (const auto& [name, mib] : seen) CHECK(estimated_context_bytes(find_card(name), {}) >= mib * kMiB);
}

TEST_CASE("cuDNN is told the blocks of a multiprocessor that CUDA's occupancy calculator has") {
  for (const auto& [name, blocks] : std::map<std::string, int>{{"k80", 16},
                                                               {"v100", 32},
                                                               {"t4", 16},
                                                               {"orin", 16},
                                                               {"4090", 24},
                                                               {"b200", 32},
                                                               {"thor", 24},
                                                               {"5090", 24}})
    CHECK(has_text(device_description(find_card(name)), strf("\"maxCtasPerSM\":{},", blocks)));
}

TEST_CASE("the catalogue has the figures that its sources give") {
  const std::string table = "../shared/reference/gpus.csv";
  SKIP_WITHOUT(table)
  for (const Row& row : read_table(table)) {
    const Card card = find_card(row.at("name"));
    CHECK(card.total_bytes / kMiB == number(row, "cuda_total_mib"));
    CHECK(card.shared_per_block_bytes == number(row, "smem_optin_per_block_bytes"));
    CHECK(card.threads_per_multiprocessor == number(row, "max_threads_per_sm"));
  }
}

}  // namespace plan::test
