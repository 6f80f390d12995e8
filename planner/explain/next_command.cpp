#include "explain/next_command.hpp"

#include <utility>

#include "base/limits.hpp"
#include "base/pattern.hpp"
#include "card/card_names.hpp"

namespace plan {
namespace {

// The longest run of words from the start of `text` that names cards.
std::vector<KnownCard> cards_at_start_of(std::string_view text) {
  Strings words = split(text.substr(0, text.find_first_of(",()'\"|;")), ' ');
  for (; !words.empty(); words.pop_back()) {
    if (std::vector<KnownCard> cards = cards_named(join(words, " ")); !cards.empty()) return cards;
  }
  return {};
}

std::vector<KnownCard> cards_in(const Log& log) {
  constexpr size_t kLongestName = 70;
  std::vector<KnownCard> cards;
  for (const char* brand : {"NVIDIA", "GeForce", "Tesla", "Quadro", "TITAN"}) {
    for (const size_t place : log.places_of_word(brand)) {
      const std::vector<KnownCard> named = cards_at_start_of(log.rest_of_line(place).substr(0, kLongestName));
      cards.insert(cards.end(), named.begin(), named.end());
    }
  }
  return cards;
}

// Windows reports the whole size and Linux some percent less, but cards of two sizes differ by more.
bool may_have(const KnownCard& known, Bytes capacity_bytes) {
  return capacity_bytes <= known.card.nominal_bytes &&
         capacity_bytes >= scaled_by(known.card.total_bytes, 0.92);
}

// A common card that has just that much; otherwise the nearest, among the newer cards if one of them may be
// it.
Card card_of_capacity(Bytes capacity_bytes) {
  const auto distance = [&](const KnownCard& known) {
    const Bytes apart_bytes = std::abs(known.card.total_bytes - capacity_bytes);
    // A round figure is the whole size, which Windows reports of any card.
    const bool is_likely =
        known.is_advised && apart_bytes <= capacity_bytes / 150 && capacity_bytes % kGiB != 0;
    return std::tuple(known.card.platform != Platform::standard, !is_likely, !may_have(known, capacity_bytes),
                      known.card.capability < kTuringCapability && !is_likely, !known.is_advised,
                      apart_bytes);
  };
  return std::ranges::min_element(catalogue(), {}, distance)->card;
}

std::string as_flag(Bytes bytes) { return replace_all(format_bytes(bytes), " ", ""); }

// The line that started the job, where the log has it and it needs no shell to be read.
Strings command_in(const Log& log) {
  static const Pattern plain(
      "^((python[0-9.]*|torchrun) [^'\"$`\\\\]*[.]py( [^'\"$`\\\\]*)?|yolo "
      "[^'\"$`\\\\]*model=[^'\"$`\\\\]*)$");
  constexpr size_t kLongestCommand = 1000;
  for (const char* program : {"torchrun ", "python ", "python3 ", "yolo "}) {
    for (const size_t place : log.places_of(program)) {
      std::string line(log.rest_of_line(place).substr(0, kLongestCommand + 1));
      line = replace_all(line, " 2>", " >");
      line = trim(line.substr(0, line.find_first_of("|&;<>#")));
      if (line.size() <= kLongestCommand && plain.find(line)) return split(line, ' ');
    }
  }
  return {};
}

// False if the command gives no batch.
bool put_batch_placeholder(Strings& command) {
  static const Pattern key("^(-b|-{0,2}(batch([-_]?size)?|bs))(=[0-9]+)?$");
  for (size_t i = 0; i < command.size(); ++i) {
    const auto match = key.find(command[i]);
    if (match && !match->groups[3].empty()) {
      command[i] = match->groups[0] + "={batch}";
      return true;
    }
    if (match && i + 1 < command.size() && to_integer(command[i + 1])) {
      command[i + 1] = "{batch}";
      return true;
    }
  }
  return false;
}

class Filler {
 public:
  Filler(const LoggedJob& job, const Log& log, bool failed_in_validation)
      : job_(job), log_(log), failed_in_validation_(failed_in_validation) {}

  NextCommand fill(const Strings& pattern) {
    const bool is_described = !job_.model.empty() || !job_.config.empty();
    if (has_item(pattern, "JOB") && !is_described) {
      command_ = command_in(log_);
      if (command_.empty() && !job_.script.empty()) command_ = {"python", job_.script};
      // No description has the trainer's own validation.
      if (command_.empty() && failed_in_validation_) {
        command_ = {"python", "SCRIPT.py"};
        remarks_.emplace_back("SCRIPT.py is your training, saved as a script.");
      }
    }
    for (const std::string& word : pattern) add(word);
    if (!command_.empty()) add_command();
    return {join(words_, " "), join(remarks_, " "), names_job_};
  }

 private:
  void add(const std::string& word) {
    if (word == "JOB" && !command_.empty()) {
      words_.emplace_back("try");
    } else if (word == "JOB" || word == "DESCRIBED" || word == "CONFIGURED") {
      add_description(word == "CONFIGURED");
    } else if (word == "GPU" || word == "SHARE") {
      add_gpu(word == "SHARE");
    } else if (word == "LIMIT") {
      add_flag("--allocator-limit", as_flag(job_.message.value().allowed_bytes.value()));
    } else if (word == "EXPANDABLE") {
      is_expandable_ = true;
      if (command_.empty()) add_flag("--allocator", "expandable");
    } else if (word != "--advise" || command_.empty()) {
      words_.push_back(word);
    }
  }

  void add_flag(const char* flag, const std::string& value) {
    if (!value.empty()) words_.insert(words_.end(), {flag, shell_word(value)});
  }

  void add_description(bool needs_config) {
    names_job_ = true;
    if (job_.model.empty() && job_.config.empty()) {
      add_flag("--model", "MODEL");
      remarks_.emplace_back(
          "MODEL is your network: one that 'plan models' lists, torchvision:NAME or FILE.py:CALLABLE.");
    }
    add_flag("--model", job_.model);
    add_flag("--config", job_.config.empty() && needs_config ? "CONFIG" : job_.config);
    if (job_.config.empty() && needs_config) remarks_.emplace_back("CONFIG is the trainer's config file.");
    for (const std::string& parameter : job_.parameters) add_flag("--set", parameter);
    if (job_.config.empty() && !needs_config) {
      add_flag("--batch", job_.batch);
      const Strings chunks = split(job_.chunks, ',');
      int64_t total = 0;
      for (const std::string& chunk : chunks)
        total += std::min(to_integer(chunk).value_or(0), limits::kBatch);
      if (chunks.size() > 1 && to_integer(job_.batch) == total && !job_.model.empty()) {
        add_flag("--chunks", job_.chunks);
        gpu_count_ = strf("{}x", chunks.size());
      }
    }
    add_flag("--framework", job_.framework);
  }

  void add_gpu(bool leaves_out_others) {
    std::vector<KnownCard> cards = cards_in(log_);
    if (!job_.message || !job_.message->capacity_bytes)
      return add_flag("--gpu", cards.empty() ? "" : gpu_count_ + short_name(cards[0].card));
    const Bytes capacity_bytes = std::min(*job_.message->capacity_bytes, limits::kTensorBytes);
    std::erase_if(cards, [&](const KnownCard& known) { return !may_have(known, capacity_bytes); });
    const Card card = cards.empty() ? card_of_capacity(capacity_bytes) : cards[0].card;
    const Bytes withheld_bytes =
        std::max(leaves_out_others ? job_.message->others_bytes : 0, host_reserve_bytes(card));
    add_flag("--gpu", strf("{}{}:{}", gpu_count_, short_name(card),
                           as_flag(std::max<Bytes>(capacity_bytes - withheld_bytes, 0))));
    if (job_.message->is_from_wsl) words_.emplace_back("--wsl");
    if (cards.empty()) {
      remarks_.push_back(
          strf("The log does not name the card, so the {} is a guess from its size.", card.name));
    }
  }

  void add_command() {
    const auto is_config = [](const std::string& word) { return fits_pattern("*configs/*.py", word); };
    const auto config = std::ranges::find_if(command_, is_config);
    const bool has_batch = !failed_in_validation_ && put_batch_placeholder(command_);
    if (failed_in_validation_) {
      remarks_.emplace_back(
          "Make the change above first. With the script's usual arguments, this then says whether its "
          "validation fits.");
    } else if (!has_batch && config != command_.end()) {
      add_flag("--config", std::exchange(*config, "{config}"));
    } else if (!has_batch) {
      remarks_.emplace_back("Give the script its usual arguments, with {batch} in place of the batch size.");
    }
    words_.emplace_back("--");
    if (is_expandable_) words_.emplace_back("env PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True");
    static const Pattern placeholder("^([-_a-z]+=)?[{](batch|config)[}]$");  // A shell leaves these alone.
    for (const std::string& word : command_)
      words_.push_back(placeholder.find(word) ? word : shell_word(word));
  }

  const LoggedJob& job_;
  const Log& log_;
  const bool failed_in_validation_;
  Strings command_;        // For plan try; empty where the job has a description, or the log no command.
  std::string gpu_count_;  // As "2x", where the log has a chunk for each.
  bool is_expandable_ = false;
  bool names_job_ = false;
  Strings words_;
  Strings remarks_;
};

}  // namespace

NextCommand next_command(const std::string& pattern, const LoggedJob& job, const Log& log,
                         bool failed_in_validation) {
  return Filler(job, log, failed_in_validation).fill(split(pattern, ' '));
}

}  // namespace plan
