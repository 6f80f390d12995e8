#pragma once

#include <map>
#include <optional>

#include "os/guard/kind.hpp"
#include "os/interrupts.hpp"
#include "os/temporary_folder.hpp"
#include "os/view/rules.hpp"

namespace plan {

// Keeps a program from changing anything. The program sees the user's files with its own changes laid over
// them, and those live in a scratch folder, which goes with this object however plan ends.
class Guard {
 public:
  explicit Guard(bool allows_network);  // Throws InputError and MachineError.

  const GuardFacts& facts() const { return facts_; }
  // What the program writes in here is really written, so this is its way back to plan.
  const TemporaryFolder& scratch() const { return scratch_; }

  // Each holds for every process of the job, even one that is started with a fresh environment.
  void set_variable(const std::string& name, const std::string& value);
  void preload(const std::filesystem::path& library);

  // From the next launch on. Python's own hooks do not see what compiled code opens.
  void note_openings() { rules_.notes_openings = true; }
  Strings opened_files() const;  // And those that were tried in vain. Each is there once.

  // Before each launch, which starts from the user's own files. Only downloads and bytecode are kept.
  void begin_launch();
  // A script may take a download as a sign that it has also unpacked it. This gives up those that lie outside
  // a library's cache, for good, and says whether the last launch started with any.
  bool stop_keeping_loose_downloads();
  // The launch will find these bytes in the file, which itself stays as it is.
  void lay_over(const std::string& path, const std::string& bytes) const;
  Strings refused_places() const;  // Those of the network that this launch was kept from.
  // To follow the message of a launch that failed. It is empty unless that was kept from the network.
  std::string network_advice() const;

  // For the keeper and the command's own process.
  const view::Rules& rules() const { return rules_; }
  void confine_this_process() const;
  void remove_scratch() const;

 private:
  InterruptWatch interrupts_;
  GuardFacts facts_;
  TemporaryFolder scratch_;
  std::optional<TemporaryFolder> memory_scratch_;
  view::Rules rules_;
  std::map<std::string, std::string> variables_;
  Strings libraries_;
  bool keeps_loose_downloads_ = true;
  bool has_loose_downloads_ = false;
};

}  // namespace plan
