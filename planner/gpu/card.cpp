#include "gpu/card.hpp"

#include <cctype>

#include "base/embedded.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace plan {
namespace {

// "Tesla V100-SXM2-32GB" gives v100, sxm, 32gb; "1080ti" gives 1080, ti.
Strings words_of(std::string_view name) {
  std::string text = lower(name);
  for (char& c : text) c = std::isalnum(static_cast<unsigned char>(c)) != 0 ? c : ' ';
  for (const char* word : {"nvidia", "geforce", "tesla", "gtx", "hbm3", "one die"})
    text = replace_all(text, word, " ");
  for (const char* word : {"sxm2", "sxm4", "sxm5"}) text = replace_all(text, word, "sxm");
  text = replace_all(replace_all(replace_all(text, "gib", "gb"), " gb", "gb"), "0ti", "0 ti");
  text = replace_all(text, "titan", "titan ");
  if (!has_text(text, "titan")) text = replace_all(text, "rtx", " ");
  Strings words = split(text, ' ');
  std::erase(words, "");
  return words;
}

// The first word names the model. So does "ti": a 1080 is not a 1080 Ti.
bool describes(const Strings& typed, const Card& card) {
  Strings own = words_of(card.name);
  own.push_back(strf("{}gb", ceil_div(card.nominal_bytes, kGiB)));
  const auto known = [&](const std::string& word) { return has_item(own, word); };
  return has_item(typed, own[0]) && has_item(typed, "ti") == known("ti") &&
         std::all_of(typed.begin(), typed.end(), known);
}

std::vector<const Card*> cards_matching(const Strings& typed) {
  std::vector<const Card*> matches;
  for (const Card& card : catalogue()) {
    if (describes(typed, card)) matches.push_back(&card);
  }
  return matches;
}

}  // namespace

const std::vector<Card>& catalogue() {
  static const std::vector<Card> cards = [] {
    std::vector<Card> all;
    for (const std::string& line : split(embedded_files().at("data/cards.csv"), '\n')) {
      if (line.empty() || line[0] == '#') continue;
      const Strings fields = split(line, ',');
      const auto small = [&](size_t at) { return std::stoi(fields[at]); };
      all.push_back({.name = fields[0],
                     .capability = small(1),
                     .multiprocessors = small(2),
                     .total_bytes = std::stoll(fields[3]),
                     .nominal_bytes = small(4) * kMiB,
                     .l2_bytes = small(5),
                     .shared_per_block_bytes = small(6),
                     .threads_per_multiprocessor = small(7),
                     .clock_khz = small(8) * 1000,
                     .memory_clock_khz = small(9) * 1000});
    }
    return all;
  }();
  return cards;
}

std::string short_name(const Card& card) {
  const Strings words = words_of(card.name);
  const std::string model = words[0] + (has_item(words, "ti") ? "ti" : "");
  for (const std::string& name : {model, model + "-" + words.back()}) {
    if (cards_matching(words_of(name)).size() == 1 && !name.starts_with("titan")) return name;
  }
  return join(words, "-");
}

const Card& find_card(std::string_view name) {
  const std::vector<const Card*> matches = cards_matching(words_of(name));
  Strings names;
  if (matches.empty()) {
    for (const Card& card : catalogue()) names.push_back(short_name(card));
    throw InputError(unknown_name("card", join(words_of(name), has_text(name, " ") ? "" : "-"), names) +
                     " ('plan gpus' lists the cards; add :SIZE to one for another amount of memory)");
  }
  // Where the name leaves the variant open, the one with least memory is the safe reading.
  return **std::min_element(matches.begin(), matches.end(),
                            [](const Card* a, const Card* b) { return a->total_bytes < b->total_bytes; });
}

CardRequest parse_card_request(std::string_view text) {
  std::string_view name = trim(text);
  constexpr size_t kFewestDigitsOfACard = 3;
  if (to_integer(name) && name.size() < kFewestDigitsOfACard) {
    throw InputError(
        strf("--gpu takes the name of a card; to pick visible GPUs by number use --device, as in --device {}",
             name));
  }
  CardRequest request;
  if (const size_t times = name.find_first_of("xX");
      times != std::string::npos && to_integer(name.substr(0, times))) {
    request.count = static_cast<int>(parse_count(name.substr(0, times), "the number of GPUs", limits::kGpus));
    name.remove_prefix(times + 1);
  }
  const size_t colon = name.find(':');
  request.card = find_card(name.substr(0, colon));
  request.free_bytes = request.card.total_bytes;
  if (colon != std::string::npos)
    request.free_bytes = parse_bytes(name.substr(colon + 1), "a card's free memory");
  return request;
}

void add_absent_gpus(std::vector<Gpu>& gpus, const CardRequest& request) {
  if (std::ssize(gpus) + request.count > limits::kGpus)
    throw InputError(strf("that is past the limit of {} GPUs", limits::kGpus));
  for (int i = 0; i < request.count; ++i)
    gpus.push_back(
        {.card = request.card, .free_bytes = request.free_bytes, .entry = std::to_string(gpus.size())});
}

// The driver sets aside local memory for every thread that can be resident, on top of the libraries' own code
// and handles. The two constants are a line through the contexts in public PyTorch logs of eight cards; from
// Hopper on, those logs show a further step. docs/accuracy.md compares the result with published runs.
Bytes estimated_context_bytes(const Card& card, const Behaviours& behaviours) {
  constexpr Bytes kFixedBytes = 96 * kMiB;
  constexpr Bytes kBytesPerThread = 2 * kKiB;
  constexpr Bytes kFromHopperBytes = 208 * kMiB;
  return kFixedBytes + kBytesPerThread * card.multiprocessors * card.threads_per_multiprocessor +
         (card.capability >= 90 ? kFromHopperBytes : 0) + behaviours.eager_kernel_bytes;
}

// NCCL's buffers grow with its channels. NVIDIA/nccl#964 reports 688 MB on A100s with NVLink, which the
// data-centre chips (capability X.0) have. Over PCIe it opens at most 4 channels rather than 24.
Bytes estimated_nccl_bytes(const Card& card) {
  constexpr Bytes kNvlinkBytes = 688 * kMiB;
  return card.capability % 10 == 0 && card.capability < 120 ? kNvlinkBytes : kNvlinkBytes * 4 / 24;
}

std::string how_to_get_cudnn(const Card& card) {
  if (card.capability < kOldestCapabilityOfCudnn9) return "No cuDNN 9 supports this card";
  return "To get a cuDNN for it: pip install --target ~/.local/share/plan nvidia-cudnn-cu12==9.10.2.21 "
         "nvidia-cuda-nvrtc-cu12";
}

std::string device_description(const Card& card) {
  const int capability = card.capability;
  const int blocks_per_multiprocessor = capability == 75 || capability == 86 ? 16
                                        : capability == 89                   ? 24
                                                                             : 32;
  return strf(
      R"({{"deviceVer":{},"multiProcessorCount":{},"maxThreadsPerSM":{},"maxSharedMemoryPerBlockOptin":{},)"
      R"("l2CacheSize":{},"totalGlobalMem":{},"smClockRateKHz":{},"memClockRateKHz":{},"maxCtasPerSM":{},)"
      R"("reservedSharedMemoryPerBlock":{},"warpSize":32,"maxSharedMemoryPerBlock":49152,"maxRegistersPerSM":65536,)"
      R"("regsPerBlock":65536,"maxThreadsPerBlock":1024,"maxBlockSize":[1024,1024,64],)"
      R"("maxGridSize":[2147483647,65535,65535],"supportCoopLaunch":1,"pciDeviceId":0,"isTccDriver":0,)"
      R"("cudaDeviceId":0,"driverVer":12090,"deviceName":"plan","oversizedSharedMemoryPerBlock":0,)"
      // cuDNN 9.28 insists on this key, but ranks the same engines for any width from 0 to 5120 bits.
      R"("memoryBusWidth":256}})",
      capability * 10, card.multiprocessors, card.threads_per_multiprocessor, card.shared_per_block_bytes,
      card.l2_bytes, card.total_bytes, card.clock_khz, card.memory_clock_khz, blocks_per_multiprocessor,
      capability >= 80 ? 1024 : 0);
}

}  // namespace plan
