#include "carried/simulated_card/cards.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "carried/simulated_card/shared_use.hpp"

namespace plan::simulated {
namespace {

// No process has an address this high, so a pointer shows by itself whether it is on a card.
constexpr DevicePointer kLowestAddress = DevicePointer{1} << 57;

std::vector<std::string> pieces(const std::string& text, char separator) {
  std::vector<std::string> found;
  for (size_t start = 0; start < text.size(); start += found.back().size() + 1)
    found.push_back(text.substr(start, text.find(separator, start) - start));
  return found;
}

// One card on each line: its free bytes, name, description, context's bytes and hidden bytes, between tabs.
std::vector<Card> described_cards() {
  const char* text = std::getenv("PLAN_SIMULATED_CARDS");
  std::vector<Card> cards;
  for (const std::string& line : pieces(text != nullptr ? text : "", '\n')) {
    const std::vector<std::string> fields = pieces(line, '\t');
    Card card{.number = static_cast<int>(cards.size()),
              .name = fields.at(1),
              .description = fields.at(2),
              .free_bytes = std::strtoull(fields[0].c_str(), nullptr, 10),
              .context_bytes = std::strtoull(fields.at(3).c_str(), nullptr, 10),
              .hidden_bytes = std::strtoull(fields.at(4).c_str(), nullptr, 10)};
    card.total_bytes = card.stated("totalGlobalMem");
    cards.push_back(card);
  }
  return cards;
}

// As in CUDA, the list ends at the first entry that names no card.
std::vector<Card> chosen_cards() {
  const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES");
  if (chosen == nullptr) return all_cards();
  std::vector<Card> cards;
  for (const std::string& entry : pieces(chosen, ',')) {
    char* end = nullptr;
    const size_t number = std::strtoul(entry.c_str(), &end, 10);
    if (end == entry.c_str() || number >= all_cards().size()) break;
    cards.push_back(all_cards()[number]);
  }
  return cards;
}

struct Memory {
  struct Block {
    int device;
    size_t bytes;
  };
  std::mutex lock;
  std::map<DevicePointer, Block> blocks;
  std::map<int, size_t> used_bytes;
};

// What is kept here is never destroyed, since PyTorch still frees memory while the process ends.
Memory& memory() {
  static auto* const kept = new Memory;
  return *kept;
}

size_t in_pages(size_t bytes) { return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes; }

}  // namespace

long long Card::stated(const char* key) const {
  const std::string label = std::string("\"") + key + "\":";
  return std::strtoll(description.c_str() + description.find(label) + label.size(), nullptr, 10);
}

int Card::attribute(int which) const {
  const auto number_at = [this](const char* key) { return static_cast<int>(stated(key)); };
  switch (which) {
    case kThreadsPerBlock: return number_at("maxThreadsPerBlock");
    case kGridX: return INT32_MAX;
    case kGridY:
    case kGridZ: return UINT16_MAX;
    case kUsualSharedPerBlock: return number_at("maxSharedMemoryPerBlock");
    case kWarpSize: return number_at("warpSize");
    case kSharedPerMultiprocessor:
      return attribute(abi::kSharedPerBlock) + number_at("reservedSharedMemoryPerBlock");
    case abi::kClockRate: return number_at("smClockRateKHz");
    case abi::kMemoryClockRate: return number_at("memClockRateKHz");
    case abi::kMultiprocessors: return number_at("multiProcessorCount");
    case abi::kL2Size: return number_at("l2CacheSize");
    case abi::kThreadsPerMultiprocessor: return number_at("maxThreadsPerSM");
    case abi::kCapabilityMajor: return number_at("deviceVer") / 100;
    case abi::kCapabilityMinor: return number_at("deviceVer") % 100 / 10;
    case abi::kSharedPerBlock: return number_at("maxSharedMemoryPerBlockOptin");
    default: return 0;
  }
}

std::array<uint8_t, 16> Card::uuid() const {
  std::array<uint8_t, 16> bytes{};
  put(bytes.data(), 0, number + 1);
  return bytes;
}

const std::vector<Card>& all_cards() {
  static const auto* const cards = new std::vector(described_cards());
  return *cards;
}

const std::vector<Card>& visible_cards() {
  static const auto* const cards = new std::vector(chosen_cards());
  return *cards;
}

bool is_device(int device) { return device >= 0 && device < std::ssize(visible_cards()); }

int& current_device() {
  thread_local int device = 0;
  return device;
}

// Addresses fall, as a real driver's mostly do. PyTorch's choice between free blocks of one size depends on
// it.
DevicePointer reserve_addresses(size_t bytes) {
  static std::atomic<DevicePointer> lowest = 2 * kLowestAddress;
  return lowest -= in_pages(bytes);
}

bool is_on_card(const void* pointer) { return reinterpret_cast<DevicePointer>(pointer) >= kLowestAddress; }

DevicePointer take_memory(int device, size_t bytes) {
  const std::lock_guard held(memory().lock);
  size_t& used_bytes = memory().used_bytes[device];
  const Card& card = visible_cards()[device];
  if (in_pages(bytes) > card.free_bytes + card.hidden_bytes - used_bytes) return 0;
  used_bytes += in_pages(bytes);
  publish_use(card, used_bytes);
  const DevicePointer address = reserve_addresses(bytes);
  memory().blocks[address] = {device, in_pages(bytes)};
  return address;
}

void release_memory(DevicePointer address) {
  const std::lock_guard held(memory().lock);
  const auto block = memory().blocks.find(address);
  if (block == memory().blocks.end()) return;
  const auto [device, bytes] = block->second;
  publish_use(visible_cards()[device], memory().used_bytes[device] -= bytes);
  memory().blocks.erase(block);
}

size_t free_bytes(int device) {
  const std::lock_guard held(memory().lock);
  const size_t room_bytes = visible_cards()[device].free_bytes;
  return room_bytes - std::min(room_bytes, memory().used_bytes[device]);
}

// Handles differ from one another, since PyTorch keeps a workspace for each pair of handle and stream. They
// lead to zeros, so that a real library which is given one finds it not initialised, and says so.
int new_handle(Handle* handle) {
  constexpr size_t kHandles = 1 << 16;
  constexpr size_t kLargestStructureWords = 1 << 10;
  static uint64_t zeros[kHandles + kLargestStructureWords];
  static std::atomic<size_t> count = 0;
  *handle = &zeros[count++ % kHandles];
  return kSuccess;
}

void refuse(const std::string& what) {
  const std::string message = "the simulated card does not have " + what;
  std::fprintf(stderr, "plan: %s\n", message.c_str());
  if (const char* folder = std::getenv("PLAN_TRIAL_REPORTS")) {
    const std::string path = folder + ("/" + std::to_string(::getpid()));
    if (FILE* file = std::fopen(path.c_str(), "w")) {
      std::fprintf(file, R"({"ending": "unsimulated", "message": "%s"})", message.c_str());
      std::fclose(file);
      std::rename(path.c_str(), (path + ".json").c_str());
    }
  }
  ::_exit(1);
}

#define PLAN_DEFINE_HANDLE_CALL(name) \
  PLAN_EXPORTED int name(Handle* handle) { return new_handle(handle); }
#define PLAN_DEFINE_IDLE_CALL(name) \
  PLAN_EXPORTED int name() { return kSuccess; }
#define PLAN_DEFINE_REFUSED_CALL(name, purpose) \
  PLAN_EXPORTED int name() { refuse(purpose " (the command called " #name ")"); }
PLAN_HANDLE_CALLS(PLAN_DEFINE_HANDLE_CALL)
PLAN_IDLE_CALLS(PLAN_DEFINE_IDLE_CALL)
PLAN_REFUSED_CALLS(PLAN_DEFINE_REFUSED_CALL)

// The hook looks for this, to know that no kernel computes anything.
PLAN_EXPORTED void plan_card_is_simulated() {}

}  // namespace plan::simulated
