#include "explain/diagnosis.hpp"

#include <map>
#include <set>

#include "answer/findings/flags.hpp"
#include "base/embedded.hpp"
#include "base/pattern.hpp"
#include "base/yaml.hpp"
#include "explain/next_command.hpp"

namespace plan {
namespace {

const Yaml& table() {
  static const Yaml parsed =
      parse_yaml(std::string(embedded_files().at("data/signatures.yaml")), "data/signatures.yaml");
  return parsed;
}

Strings phrases(const Yaml& entry, std::string_view key) {
  const Yaml* list = entry.find(key);
  return list != nullptr ? list->strings() : Strings();
}

bool has_any(const Log& log, const Strings& wanted) {
  return std::ranges::any_of(wanted, [&](const std::string& phrase) { return log.has(phrase); });
}

bool is_after(const Log& log, size_t place, const Yaml& entry) {
  const Strings frames = phrases(entry, "after");
  return frames.empty() || std::ranges::any_of(frames, [&](const std::string& frame) {
           return log.leads_through(place, frame);
         });
}

std::vector<size_t> mentions(const Log& log, const Yaml& entry) {
  std::vector<size_t> places;
  for (const std::string& phrase : phrases(entry, "any"))
    std::ranges::copy(log.places_of(phrase), std::back_inserter(places));
  for (const std::string& word : phrases(entry, "words"))
    std::ranges::copy(log.places_of_word(word), std::back_inserter(places));
  return places;
}

// What a message meant for the run, the least first.
enum class Standing { harmless, warning, survived, failure };

struct Sighting {
  const Yaml* entry = nullptr;
  std::optional<size_t> place;
  Standing standing = Standing::failure;
};

// The signatures that a log has. Each message goes to the first signature that knows it.
class Sightings {
 public:
  explicit Sightings(const Log& log) : log_(log) {
    for (const size_t place : mentions(log, table().at("signs_of_life")))
      last_sign_of_life_ = std::max(last_sign_of_life_, place);
    for (const Yaml& entry : table().at("signatures").list()) {
      if (entry.find("last_resort") == nullptr || !has_failure()) look_for(entry);
    }
    const auto is_before = [](size_t place) {
      return [place](const Sighting& sighting) { return sighting.place < place; };
    };
    const std::vector<size_t> tracebacks = log.places_of("Traceback (most recent");
    const bool fails_later = !tracebacks.empty() && std::ranges::all_of(all, is_before(tracebacks[0]));
    if (all.empty() || (!has_failure() && fails_later)) all.push_back({.entry = &table().at("unknown")});
    std::ranges::stable_sort(all, std::greater(), &Sighting::standing);
  }

  std::vector<Sighting> all;

 private:
  bool has_failure() const { return std::ranges::count(all, Standing::failure, &Sighting::standing) > 0; }

  Standing standing_of(const Yaml& entry, size_t place) const {
    if (entry.find("harmless") != nullptr) return Standing::harmless;
    if (log_.is_in_warning(place)) return Standing::warning;
    const bool was_caught = entry.find("catchable") != nullptr && !log_.is_raised(place);
    return was_caught && place < last_sign_of_life_ ? Standing::survived : Standing::failure;
  }

  std::vector<size_t> places_of(const Yaml& entry) const {
    std::vector<size_t> places = mentions(log_, entry);
    std::erase_if(places, [&](size_t place) {
      return taken_lines_.contains(log_.line_of(place)) || !is_after(log_, place, entry);
    });
    return places;
  }

  void look_for(const Yaml& entry) {
    const std::vector<size_t> places = places_of(entry);
    if (places.empty() || (entry.find("with") != nullptr && !has_any(log_, phrases(entry, "with")))) return;
    const size_t shown = std::ranges::max(
        places, {}, [&](size_t place) { return std::pair(standing_of(entry, place), place); });
    all.push_back({.entry = &entry, .place = shown, .standing = standing_of(entry, shown)});
    const Yaml* length = entry.find("length");
    for (const size_t place : places) {
      const int last_line = log_.line_of(place + (length != nullptr ? std::stoul(length->text) : 0));
      for (int line = log_.line_of(place); line <= last_line; ++line) taken_lines_.insert(line);
    }
  }

  const Log& log_;
  size_t last_sign_of_life_ = 0;
  std::set<int> taken_lines_;
};

// A pattern is only tried on a short stretch from its anchor on, which keeps the time linear in the log's
// length.
std::optional<std::string> extract(const Log& log, const Yaml& figure) {
  constexpr size_t kStretch = 400;
  const Pattern pattern(figure.at("pattern").text);
  for (const std::string& anchor : phrases(figure, "near")) {
    for (const size_t place : log.places_of(anchor)) {
      // master_batch_size is not batch_size.
      if (place > 0 && is_name_character(anchor[0]) && log.stretch(place - 1, 1).starts_with('_')) continue;
      if (const auto match = pattern.find(log.stretch(place, kStretch)))
        return printable(
            match->groups.at(figure.find("group") != nullptr ? std::stoul(figure.at("group").text) - 1 : 0));
    }
  }
  return std::nullopt;
}

std::string value_of(const Figures& figures, std::string_view name) {
  const auto found = std::ranges::find(figures, name, &Figures::value_type::first);
  return found != figures.end() ? found->second : "";
}

Figures figures_in(const Log& log, Figures figures) {
  for (const Yaml& figure : table().at("figures").list()) {
    const std::string& name = figure.at("name").text;
    if (!value_of(figures, name).empty()) continue;
    if (const auto value = extract(log, figure)) figures.emplace_back(name, *value);
  }
  return figures;
}

std::string with_sizes(std::string text, const AllocatorMessage& message) {
  constexpr size_t kMostListed = 4;
  Strings listed = message.other_processes;
  if (listed.size() > kMostListed) {
    listed.resize(kMostListed);
    listed.push_back(strf("{} more", message.other_processes.size() - kMostListed));
  }
  const Bytes capacity_bytes = message.capacity_bytes.value();
  const std::map<std::string, std::string> values = {
      {"{request}", format_bytes(message.requested_bytes)},
      {"{capacity}", format_bytes(capacity_bytes)},
      {"{free}", format_bytes(message.free_bytes)},
      {"{tensors}", format_bytes(message.tensor_bytes)},
      {"{cache}", format_bytes(message.idle_cache_bytes)},
      {"{reserved}", format_bytes(message.reserved_bytes())},
      {"{off card}", format_bytes(message.off_card_bytes)},
      {"{allowed}", format_bytes(message.allowed_bytes.value_or(0))},
      {"{others}", (message.knows_context ? "" : "at least ") + format_bytes(message.others_bytes)},
      {"{times}",
       strf("{:.1f}", static_cast<double>(message.requested_bytes) / static_cast<double>(capacity_bytes))},
      {"{who}", listed.empty() ? "the message does not list them" : join(listed, ", ")}};
  for (const auto& [placeholder, value] : values) text = replace_all(text, placeholder, value);
  return text;
}

std::vector<Diagnosis::Holder> holders_of(const AllocatorMessage& message) {
  return {{"tensors", message.tensor_bytes, message.off_card_bytes > 0 ? "at most" : ""},
          {"idle cache", message.idle_cache_bytes},
          {"context", message.context_bytes, message.knows_context ? "" : "at most"},
          {"others", message.others_bytes, message.knows_context ? "" : "at least"},
          {"free", message.free_bytes}};
}

// A signature's entry, or the more exact one that the allocator's figures lead to, and those that add to it.
std::vector<const Yaml*> entries_for(const Sighting& sighting, const Log& log,
                                     const std::optional<AllocatorMessage>& message) {
  std::vector<const Yaml*> entries = {sighting.entry};
  const bool has_arithmetic = sighting.entry->find("has_arithmetic") != nullptr;
  if (sighting.entry->at("code").text != "out-of-memory" || sighting.standing == Standing::harmless)
    return entries;
  if (has_arithmetic && message && message->capacity_bytes) {
    entries.clear();
    for (const std::string& name : causes_by_arithmetic(*message))
      entries.push_back(&table().at("arithmetic").at(name));
  }
  for (const Yaml& moment : table().at("moments").list()) {
    if (!is_after(log, has_arithmetic && message ? message->place : sighting.place.value(), moment)) continue;
    entries.push_back(&moment);
    break;
  }
  return entries;
}

Diagnosis::Cause cause_of(const Sighting& sighting, const std::vector<const Yaml*>& entries, const Log& log) {
  const Yaml& main = *entries[0];
  Diagnosis::Cause cause{.name = main.find("name") != nullptr ? main.at("name").text : main.key,
                         .title = main.at("title").text,
                         .memory = main.at("memory").text,
                         .finding = {.code = sighting.entry->at("code").text},
                         .line = sighting.place ? log.line_of(*sighting.place) : 0};
  if (sighting.standing != Standing::failure)
    cause.finding.severity = sighting.standing == Standing::harmless ? Severity::note : Severity::risk;
  Strings sentences;
  if (sighting.standing == Standing::warning)
    sentences.emplace_back("The log has this only as a warning, so it is not what ended the run.");
  if (sighting.standing == Standing::survived)
    sentences.emplace_back("The script printed this and went on, so it is not what ended the run.");
  for (const Yaml* entry : entries) {
    // In validation the remedy goes with the phase, and the allocator's figures only add to it.
    const bool leads = entry->find("phase") != nullptr && entry->at("phase").text == "validation";
    sentences.emplace(leads ? sentences.end() - (std::ssize(entries) - 1) : sentences.end(),
                      trim(entry->at("cause").text));
    if (const Yaml* batch = entry->find("smaller_batch")) cause.smaller_batch = batch->text;
    if (const Yaml* phase = entry->find("phase")) {
      cause.phase = phase->text;
      cause.title = strf("{}, {}", cause.title, entry->at("when").text);
    }
  }
  cause.finding.text = join(sentences, " ");
  return cause;
}

LoggedJob job_in(const Log& log, const Figures& figures, LoggedJob job) {
  for (const Yaml& hint : table().at("models").list()) {
    const bool has_the_rest = hint.find("with") == nullptr || has_any(log, phrases(hint, "with"));
    if (!job.model.empty() || !has_any(log, phrases(hint, "any")) || !has_the_rest ||
        has_any(log, phrases(hint, "without")))
      continue;
    job.model = hint.at("model").text;
    for (const std::string& name : phrases(hint, "parameters")) {
      if (const std::string value = value_of(figures, name); !value.empty())
        job.parameters.push_back(strf("{}={}", name, value));
    }
  }
  job.chunks = value_of(figures, "chunk_sizes");
  std::erase_if(job.chunks, [](char c) { return !is_digit(c) && c != ','; });
  if (job.config.empty()) job.config = value_of(figures, "config");
  for (const char* name : {"batch_size", "batchSize"})
    job.batch = job.batch.empty() ? value_of(figures, name) : job.batch;
  if (const std::string version = value_of(figures, "pytorch"); !version.empty())
    job.framework = "pytorch-" + version;
  job.script = value_of(figures, "script");
  return job;
}

}  // namespace

Diagnosis diagnose(const std::string& log, const std::string& model, const std::string& config) {
  const Log text(log);
  const std::optional<AllocatorMessage> message = read_allocator_message(text);
  const bool has_sizes = message && message->capacity_bytes;
  Diagnosis diagnosis{.figures = figures_in(text, message ? message->figures : Figures())};
  if (has_sizes) diagnosis.holders = holders_of(*message);
  const LoggedJob job =
      job_in(text, diagnosis.figures, {.model = model, .config = config, .message = message});
  NextCommand next;
  for (const Sighting& sighting : Sightings(text).all) {
    const std::vector<const Yaml*> entries = entries_for(sighting, text, message);
    Diagnosis::Cause& cause = diagnosis.causes.emplace_back(cause_of(sighting, entries, text));
    if (has_sizes) cause.finding.text = with_sizes(cause.finding.text, *message);
    if (diagnosis.causes.size() > 1 || entries[0]->find("next") == nullptr) continue;
    next = next_command(entries[0]->at("next").text, job, text, cause.phase == "validation");
  }
  diagnosis.next_command = next.line;
  diagnosis.next_remark = next.remark;
  for (const auto& [flag, value] : {std::pair("--model", model), std::pair("--config", config)}) {
    if (value.empty() || next.names_job) continue;
    diagnosis.warnings.emplace_back(UnusedFlag{flag, UnusedFlag::Reason::planning_would_not_help});
  }
  return diagnosis;
}

}  // namespace plan
