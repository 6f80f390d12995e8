#pragma once

#include "answer/goal.hpp"
#include "config/bind/key_search.hpp"
#include "config/bind/launch.hpp"

namespace plan {

// A config seen through the bindings of a trainer.
class BoundConfig {
 public:
  // `bound` is --bind, which overrides the trainer. A file that plan wrote itself brings its own bindings.
  BoundConfig(Config source, ConfigRule bindings, const std::map<std::string, std::string>& bound);

  KeySearch search() const { return {config, rule}; }

  // All the entries of a setting, unchecked.
  Entries entries(const std::string& setting) const { return locate(setting).entries; }
  // The key under which they were found; null if there are none.
  const Key* key_in_use(const std::string& setting) const { return locate(setting).key; }
  // The entry that holds a setting; null if there is none. Throws InputError when it is computed or set
  // twice.
  const Entry* find(const std::string& setting) const;
  // The computed values inside which the setting's keys would stand.
  Entries computed_around(const std::string& setting) const;
  // What the trainer does where the config is silent. Null, too, where plan may not see the whole config.
  const Entry* fallback(const std::string& setting) const;
  // The key under which a missing setting could be added; null if there is none.
  const Key* place_for(const std::string& setting) const;

  bool has(const std::string& setting) const { return !entries(setting).empty(); }
  bool has_place_for(const std::string& setting) const {
    return has(setting) || place_for(setting) != nullptr;
  }
  // The one of `batch` and `batch_per_gpu` that this trainer's config has.
  const char* batch_setting() const {
    return rule.settings.contains("batch_per_gpu") ? "batch_per_gpu" : "batch";
  }
  bool has_batch() const {
    return has("batch") || has("batch_per_gpu") || fallback(batch_setting()) != nullptr;
  }

  // In a script, the command that trains; null where that cannot be told.
  const ShellCommand* training_command() const;
  Launch launch() const { return launch_of(config, training_command()); }
  bool counts_gpus() const { return has("gpu_list") || has("gpu_count") || !launch().counts.empty(); }
  Stated<int64_t> machines() const;  // That the job runs on.
  // How many of those the planned GPUs stand for: all if they are as many as the job's processes, and else
  // one.
  int64_t machines_covered(int64_t gpus) const;
  // What the key for `batch` has to say, where that many GPUs take `total` images between them.
  int64_t stated_batch_for(int64_t total, int64_t gpus) const;

  // These give what is stated or else the fall-back, and throw InputError with the line. A value that is
  // computed counts as the largest that it may be, or else as not stated; unread_settings has the doubt about
  // it. A word comes in plan's spelling, and equal repeats of it do no harm.
  std::optional<Stated<std::string>> word(const std::string& setting) const;
  std::optional<Stated<int64_t>> whole_number(const std::string& setting, int64_t most) const;
  std::optional<Stated<Size>> sides(const std::string& setting,
                                    bool is_volume = false) const;  // Always as height and width.
  Claims batch_claims(int gpus) const;  // `gpus` is the number to assume where the config does not say.
  std::optional<Stated<Size>> input(Size usual) const;
  std::optional<Stated<Size>> output() const { return sides("output_size"); }
  std::optional<Stated<std::vector<double>>> scales() const;

  [[noreturn]] void fail_missing(const std::string& setting) const;

  const Config config;
  const ConfigRule rule;

 private:
  struct Located {
    Entries entries;
    const Key* key = nullptr;
  };

  Located locate(const std::string& setting) const;
  bool suits_file(const Key& key) const;
  const Entry* only_entry(const std::string& setting) const;
  std::optional<Stated<std::vector<int64_t>>> gpus_on_each_machine() const;
  void note_fallback(const std::string& setting, const Binding& binding);
  std::optional<Stated<std::vector<int64_t>>> whole_numbers(const std::string& setting, int64_t least,
                                                            int64_t most) const;

  std::map<std::string, Entry> fallbacks_;
};

// The largest of the numbers that a computed entry may hold, if it is sure to hold one of them.
std::optional<int64_t> largest_choice(const Entry& entry);

// Throws InputError if any part of the entry's value is.
void refuse_computed(const Entry& entry);

// The numbers in a literal, however its lists are nested. Throws InputError.
std::vector<double> numbers_in(const Entry& entry);

// Which of a size's numbers counts the channels, if it has three.
std::optional<size_t> channel_axis(const std::vector<double>& size);

// Whether the key is a flag that takes no value.
bool is_switch(const Key& key);

// The file's spelling of a value as plan's, by the key's table.
std::string translated(const Key& key, const Literal& value);

}  // namespace plan
