#include "solve/side_by_side.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <list>

#include "os/process.hpp"

namespace plan {
namespace {

// Each has a cuDNN of its own, which takes some 150 MiB and a tenth of a second to start.
constexpr size_t kMostHelpers = 3;
// While the cuDNNs load there are more processes than cores, and the first search is the one that is waited
// for.
constexpr int kHelperNiceness = 5;

// Searches within searches stay in their process, since the cores are already taken.
bool cores_are_taken = false;

size_t usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// A card that is being measured serves one process, and verdicts on it are not kept.
bool can_share_verdicts(const Job& job) {
  return job.earlier_searches != nullptr &&
         std::ranges::none_of(job.gpus, [](const Gpu& gpu) { return gpu.ordinal.has_value(); });
}

// Hands out the numbers of the searches after the first, each once, to this process and its copies.
class Tickets {
 public:
  Tickets()
      : memory_(::mmap(nullptr, sizeof(Counter), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) {
    if (memory_ == MAP_FAILED) throw std::bad_alloc();
    next_ = new (memory_) Counter(1);
    cores_are_taken = true;
  }
  ~Tickets() {
    ::munmap(memory_, sizeof(Counter));
    cores_are_taken = false;
  }
  Tickets(const Tickets&) = delete;
  Tickets& operator=(const Tickets&) = delete;

  size_t take() { return (*next_)++; }

 private:
  using Counter = std::atomic<size_t>;
  void* memory_;
  Counter* next_;
};

// Sends a line for each key and one for its value, and an empty line at the end.
void help(const std::vector<Search>& searches, Tickets& tickets, const Cache& verdicts,
          const Channel& channel) {
  std::ignore = ::nice(kHelperNiceness);
  const size_t known_before = verdicts.stored_keys().size();
  for (size_t i = tickets.take(); i < searches.size(); i = tickets.take()) searches[i]();
  std::string lines;
  for (const std::string& key : std::span(verdicts.stored_keys()).subspan(known_before))
    lines += strf("{}\n{}\n", key, verdicts.find(key).value_or(""));
  channel.send(lines);
}

void learn_from(Child& helper, Cache& verdicts) {
  try {
    for (std::string key; !(key = helper.receive(std::nullopt)).empty();)
      verdicts.learn(key, helper.receive(std::nullopt));
  } catch (const ChildLost&) {
    return;  // Its searches run here, and meet whatever stopped it.
  }
}

}  // namespace

void run_side_by_side(const Job& job, const std::vector<Search>& searches) {
  const size_t processes = std::min({searches.size(), usable_cores(), kMostHelpers + 1});
  if (processes < 2 || cores_are_taken || !can_share_verdicts(job)) {
    for (const Search& search : searches) search();
    return;
  }
  Tickets tickets;
  std::list<Child> helpers;
  while (helpers.size() + 1 < processes)
    helpers.emplace_back([&](Channel& channel) { help(searches, tickets, *job.earlier_searches, channel); });

  std::vector<bool> has_run(searches.size());
  for (size_t i = 0; i < searches.size(); i = tickets.take()) {
    searches[i]();
    has_run[i] = true;
  }
  for (Child& helper : helpers) learn_from(helper, *job.earlier_searches);
  for (size_t i = 0; i < searches.size(); ++i) {
    if (!has_run[i]) searches[i]();
  }
}

}  // namespace plan
