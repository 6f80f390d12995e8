#include "explain/diagnosis.hpp"

#include <regex.h>

#include <array>
#include <optional>

#include "base/embedded.hpp"
#include "base/yaml.hpp"

namespace plan {
namespace {

// Pasted logs get wrapped and indented, so runs of white space count as one space.
struct FlatLog {
  explicit FlatLog(const std::string& log) {
    const char line_end = has_text(log, "\n") ? '\n' : '\r';
    for (const char c : replace_all(log, kNoBreakSpace, " ")) {
      if (c == line_end) line_starts.push_back(text.size());
      const bool space = std::isspace(static_cast<unsigned char>(c)) != 0;
      if (!space || (!text.empty() && text.back() != ' ')) text += space ? ' ' : c;
    }
    folded = lower(text);
  }

  size_t find(const std::string& phrase) const { return folded.rfind(lower(phrase)); }
  int line_of(size_t offset) const {
    return 1 + static_cast<int>(std::upper_bound(line_starts.begin(), line_starts.end(), offset) -
                                line_starts.begin());
  }

  std::string text;
  std::string folded;
  std::vector<size_t> line_starts;
};

// Where the first of `key`'s phrases stands that the log has.
std::optional<size_t> find_any(const FlatLog& log, const Yaml& entry, std::string_view key) {
  const Yaml* phrases = entry.find(key);
  for (const std::string& phrase : phrases != nullptr ? phrases->strings() : Strings()) {
    if (const size_t at = log.find(phrase); at != std::string::npos) return at;
  }
  return std::nullopt;
}

// A pattern is only tried on a short stretch around its anchor, which keeps the time linear in the log's
// length.
std::optional<std::string> extract(const FlatLog& log, const Yaml& figure) {
  constexpr size_t kBefore = 60;
  constexpr size_t kAfter = 400;
  const std::optional<size_t> anchor = find_any(log, figure, "near");
  if (!anchor) return std::nullopt;
  const std::string stretch = log.text.substr(*anchor - std::min(*anchor, kBefore), kBefore + kAfter);
  regex_t pattern;
  if (::regcomp(&pattern, figure.at("pattern").text.c_str(), REG_EXTENDED | REG_ICASE) != 0) {
    throw std::logic_error("bad pattern " + figure.at("pattern").text);
  }
  std::array<regmatch_t, 2> match{};
  const bool found = ::regexec(&pattern, stretch.c_str(), match.size(), match.data(), 0) == 0;
  ::regfree(&pattern);
  return found ? std::optional(stretch.substr(match[1].rm_so, match[1].rm_eo - match[1].rm_so))
               : std::nullopt;
}

}  // namespace

Diagnosis diagnose(const std::string& log, const std::string& model, const std::string& config) {
  static const Yaml table =
      parse_yaml(std::string(embedded_files().at("data/signatures.yaml")), "data/signatures.yaml");
  const FlatLog flat(log);
  Diagnosis diagnosis;
  const auto add_cause = [&](const Yaml& entry, int line) {
    if (diagnosis.causes.empty()) diagnosis.next_command = entry.at("next").text;
    const Finding finding{.code = parse_enum<FindingCode>("code", entry.at("code").text),
                          .message = std::string(trim(entry.at("cause").text)),
                          .where = {.line = line},
                          .severity = Severity::fault};
    diagnosis.causes.push_back(
        {.title = entry.at("title").text, .memory = entry.at("memory").text, .finding = finding});
  };
  for (const Yaml& entry : table.at("signatures").list()) {
    const std::optional<size_t> at = find_any(flat, entry, "any");
    if (!at || (entry.find("with") != nullptr && !find_any(flat, entry, "with")) ||
        find_any(flat, entry, "unless"))
      continue;
    if (entry.find("last_resort") == nullptr || diagnosis.causes.empty()) add_cause(entry, flat.line_of(*at));
  }
  if (diagnosis.causes.empty()) add_cause(table.at("unknown"), 0);
  for (const Yaml& figure : table.at("figures").list()) {
    const std::string& name = figure.at("name").text;
    const auto known = [&](const auto& entry) { return entry.first == name; };
    if (std::any_of(diagnosis.figures.begin(), diagnosis.figures.end(), known)) continue;
    if (const auto value = extract(flat, figure)) diagnosis.figures.emplace_back(name, printable(*value));
  }
  std::string guess = model;
  for (const Yaml& hint : table.at("models").list()) {
    if (guess.empty() && find_any(flat, hint, "any")) guess = hint.at("model").text;
  }
  Strings words = split(diagnosis.next_command, ' ');
  for (std::string& word : words) {
    if (word == "MODEL" && !guess.empty()) {
      word = shell_word(guess);
    } else if (word == "CONFIG" && !config.empty()) {
      word = shell_word(config);
    }
  }
  diagnosis.next_command = join(words, " ");
  return diagnosis;
}

}  // namespace plan
