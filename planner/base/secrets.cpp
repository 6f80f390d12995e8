#include "base/secrets.hpp"

#include <utility>

namespace plan {
namespace {

constexpr std::string_view kHidden = "***";
// A shorter one would be found all over a log, by chance.
constexpr size_t kShortestFilteredSecret = 4;
constexpr size_t kShortestKey = 16;

struct Place {
  size_t start = 0;
  size_t size = 0;
};

bool looks_like_a_key(std::string_view value) {
  return value.size() >= kShortestKey && std::ranges::any_of(value, is_digit) &&
         value.find_first_of("/. ") == std::string::npos;
}

bool is_secret(std::string name, std::string_view value) {
  const Strings plain_values = {"",   "0",  "1",   "true", "false", "yes",
                                "no", "on", "off", "none", "null",  "auto"};
  if (has_item(plain_values, lower(value)) || value.starts_with("--") || value == "{batch}" ||
      value == "{size}" || value == "{config}")
    return false;
  std::erase_if(name, [](char c) { return std::isalnum(static_cast<unsigned char>(c)) == 0; });
  // Networks have tokens and keys of their own.
  if (fits_any({"*clstoken", "*classtoken", "*padtoken", "*masktoken", "*[be]ostoken", "*unktoken",
                "*septoken", "*numtoken", "*maxtoken", "*placeholdertoken", "*initializertoken"},
               name))
    return false;
  return fits_any({"*token", "*password", "*passwd", "*passphrase", "pass", "dbpass", "key", "*authkey",
                   "*secret", "*apikey", "*accesskey", "*secretkey", "*privatekey", "*wandbkey", "*cometkey",
                   "auth", "*signature", "sig"},
                  name) ||
         (fits_any({"*key", "*keyid", "*credential", "*credentials"}, name) && looks_like_a_key(value));
}

bool is_part_of_a_name(char c) { return is_name_character(c) || c == '-' || c == '.'; }

// Only a flag, or a name such as WANDB.API_KEY, takes the next word as its value.
bool takes_next_word(std::string_view name) {
  return std::ranges::all_of(name, is_part_of_a_name) && name.find_first_of("-._") != std::string::npos;
}

Place value_at(std::string_view text, size_t start) {
  const bool is_quoted = start < text.size() && (text[start] == '"' || text[start] == '\'');
  const size_t end =
      is_quoted ? text.find(text[start], start + 1) : text.find_first_of(" \t\r\n\"'&;,)}", start);
  start += is_quoted ? 1 : 0;
  return {start, std::min(end, text.size()) - start};
}

// Of the URL whose scheme ends at `at`. A name with no password is a secret only if it is a token.
Place password_at(std::string_view text, size_t at) {
  const size_t start = at + std::string_view("://").size();
  const std::string_view authority = text.substr(start, text.find_first_of("/ \t\r\n", start) - start);
  const size_t sign = authority.rfind('@');
  if (sign == std::string::npos) return {};
  if (const size_t colon = authority.find(':'); colon < sign) return {start + colon + 1, sign - colon - 1};
  return sign >= kShortestKey ? Place{start, sign} : Place();
}

// What follows the name that ends at `at`, or that name itself.
Place secret_at(std::string_view text, size_t at, const std::string& name) {
  if (text.substr(at).starts_with("://")) return password_at(text, at);
  if (fits_any({"hf_*", "gh[pousr]_*", "github_pat_*", "glpat-*", "sk-*", "wandb_v1_*"}, name) &&
      name.size() > 2 * kShortestKey && name != lower(name) &&
      std::ranges::any_of(name, [](char c) { return c >= 'a' && c <= 'z'; }))
    return {at - name.size(), name.size()};
  const size_t sign = std::min(text.find_first_not_of("\"' \t", at), text.size());
  const bool is_assigned = sign < text.size() && (text[sign] == '=' || text[sign] == ':');
  const bool is_bearer = lower(name) == "bearer";
  if (!is_assigned && !(text.substr(at).starts_with(' ') && (is_bearer || takes_next_word(name)))) return {};
  const Place place =
      value_at(text, std::min(text.find_first_not_of(" \t", is_assigned ? sign + 1 : at), text.size()));
  const std::string_view value = text.substr(place.start, place.size);
  return !value.starts_with('$') && is_secret(is_bearer ? "token" : name, value) ? place : Place();
}

std::vector<Place> secrets_in_text(std::string_view text) {
  std::vector<Place> places;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t start = at;
    while (at < text.size() && is_part_of_a_name(text[at])) ++at;
    if (at == start) continue;
    if (const Place place = secret_at(text, at, std::string(text.substr(start, at - start)));
        place.size > 0) {
      places.push_back(place);
      at = place.start + place.size;
    }
  }
  return places;
}

// A word needs no quotes, so its value runs to its end, unless it is the script of a shell's -c.
std::vector<Place> secrets_in_word(const Strings& words, size_t at) {
  const std::string& word = words[at];
  const std::string before = at > 0 ? words[at - 1] : "";
  if (takes_next_word(before) && is_secret(before, word)) return {{0, word.size()}};
  const size_t sign = word.find('=');
  const std::string name = word.substr(0, sign);
  if (sign != std::string::npos && !fits_any({"-c", "-[a-z]c", "-[a-z][a-z]c"}, before) &&
      std::ranges::all_of(name, is_part_of_a_name) && is_secret(name, word.substr(sign + 1)))
    return {{sign + 1, word.size() - sign - 1}};
  return secrets_in_text(word);
}

std::string hiding(std::string text, const std::vector<Place>& places) {
  for (auto place = places.rbegin(); place != places.rend(); ++place)
    text.replace(place->start, place->size, kHidden);
  return text;
}

}  // namespace

Strings without_secrets(Strings words) {
  // From the end, since a word is judged by the one before it.
  for (size_t at = words.size(); at-- > 0;) words[at] = hiding(words[at], secrets_in_word(words, at));
  return words;
}

std::string without_secrets(std::string text) {
  const std::vector<Place> places = secrets_in_text(text);
  return hiding(std::move(text), places);
}

SecretFilter::SecretFilter(const Strings& command, const Strings& environment) {
  for (const Strings* words : {&command, &environment}) {
    for (size_t at = 0; at < words->size(); ++at) {
      for (const Place& place : secrets_in_word(*words, at)) {
        if (place.size >= kShortestFilteredSecret)
          secrets_.push_back((*words)[at].substr(place.start, place.size));
      }
    }
  }
  std::ranges::sort(secrets_, std::greater(), &std::string::size);
}

std::string SecretFilter::whole(std::string_view text) const {
  std::string filtered(text);
  for (const std::string& secret : secrets_) filtered = replace_all(std::move(filtered), secret, kHidden);
  return filtered;
}

std::string SecretFilter::pass(std::string_view piece) {
  held_ += piece;
  size_t cut = held_.size();
  // Moving the cut back to before one secret may put it inside another.
  for (size_t at = cut; !secrets_.empty() && at-- > 0 && cut - at < secrets_[0].size();) {
    const std::string_view rest = std::string_view(held_).substr(at);
    const auto spans_cut = [&](const std::string& secret) {
      return at + secret.size() > cut && (secret.starts_with(rest) || rest.starts_with(secret));
    };
    if (std::ranges::any_of(secrets_, spans_cut)) cut = at;
  }
  std::string passed = whole(std::string_view(held_).substr(0, cut));
  held_.erase(0, cut);
  return passed;
}

std::string SecretFilter::flush() { return whole(std::exchange(held_, "")); }

}  // namespace plan
