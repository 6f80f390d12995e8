#include "card/card_names.hpp"

#include <array>
#include <cctype>
#include <cmath>
#include <span>
#include <tuple>

#include "base/pattern.hpp"

namespace plan {
namespace {

constexpr size_t kLongestName = 200;

// They say nothing about which card it is.
constexpr auto kNoise = std::to_array<std::string_view>(
    {"nvidia",  "geforce", "quadro", "tesla",  "jetson",      "gt",      "gpu",    "generation",
     "edition", "with",    "design", "server", "workstation", "passive", "active", "ac",
     "lc",      "lhr",     "hbm3e",  "nvgpu",  "one",         "die"});
// They choose between the cards of one model, so a name may leave them out.
constexpr auto kOptional =
    std::to_array<std::string_view>({"sxm", "pcie", "nvl", "agx", "nx", "nano", "t4000", "t5000", "gtx",
                                     "rtx", "x", "xp", "v", "kepler", "maxwell", "pascal"});
// People run these into the model, as in rtx4070tisuper.
constexpr auto kPrefixes = std::to_array<std::string_view>({"geforce", "gtx", "rtx", "titan", "pro"});
constexpr auto kSuffixes =
    std::to_array<std::string_view>({"super", "ti", "ada", "laptop", "nvl", "pcie", "sxm"});

std::optional<int64_t> size_in(std::string_view word) {
  return word.ends_with("gb") ? to_integer(word.substr(0, word.size() - 2)) : std::nullopt;
}

std::string usual_spelling(const std::string& word) {
  if (word == "hbm3" || (word.size() == 4 && word.starts_with("sxm"))) return "sxm";
  if (word == "mobile" || word == "notebook" || word == "embedded") return "laptop";
  if (word == "blackwell") return "pro";
  if (word.ends_with('g') && to_integer(word.substr(0, word.size() - 1))) return word + "b";
  return word;
}

void add_parts_of(const std::string& word, Strings& words) {
  const auto cut = [&](size_t at) {
    add_parts_of(word.substr(0, at), words);
    add_parts_of(word.substr(at), words);
  };
  for (const std::string_view prefix : kPrefixes) {
    if (word.starts_with(prefix) && word != prefix) return cut(prefix.size());
  }
  for (const std::string_view suffix : kSuffixes) {
    if (word.ends_with(suffix) && word != suffix) return cut(word.size() - suffix.size());
  }
  if (word.ends_with("0d")) return cut(word.size() - 1);
  if (!word.empty() && !has_item(kNoise, word)) words.push_back(usual_spelling(word));
}

// "Tesla V100-SXM2-32GB" gives v100, sxm, 32gb; "rtx1080ti" gives 1080, ti.
Strings words_of(std::string_view name) {
  std::string text = lower(name);
  for (char& c : text) c = std::isalnum(static_cast<unsigned char>(c)) != 0 ? c : ' ';
  text = replace_all(replace_all(text + ' ', "gib ", "gb "), " gb ", "gb ");
  // Max-Q marks a laptop part, but for the desktop cards of the PRO line.
  if (!has_text(text, "pro")) text = replace_all(replace_all(text, "max q", "laptop"), "maxq", "laptop");
  Strings words;
  for (const std::string& word : split(text, ' ')) add_parts_of(word, words);
  if (!has_item(words, "titan"))
    std::erase_if(words, [](const std::string& word) { return word == "gtx" || word == "rtx"; });
  return words;
}

// One name of one card.
struct Spelling {
  Spelling(const KnownCard& card, const std::string& name) : known(&card), words(words_of(name)) {
    std::copy_if(words.begin(), words.end(), std::back_inserter(needed),
                 [](const std::string& word) { return !has_item(kOptional, word) && !size_in(word); });
    if (needed.empty()) needed.push_back(words[0]);
    for (const int64_t size_gb : {int64_t{card.size_gb}, ceil_div(card.card.total_bytes, kGiB)})
      words.push_back(strf("{}gb", size_gb));
    // As nvidia-smi rounds it, once error correction has had its part.
    if (card.has_ecc) words.push_back(strf("{}gb", ceil_div(card.size_gb * int64_t{15}, 16)));
  }

  bool is_meant_by(const Strings& typed) const {
    return std::ranges::all_of(needed, [&](const std::string& word) { return has_item(typed, word); }) &&
           std::ranges::all_of(typed, [&](const std::string& word) { return has_item(words, word); });
  }

  const KnownCard* known;
  Strings words;
  Strings needed;  // A 1080 is not a 1080 Ti.
};

// Every card's own name comes before any other name.
const std::vector<Spelling>& spellings() {
  static const std::vector<Spelling> all = [] {
    std::vector<Spelling> made;
    for (const KnownCard& known : catalogue()) made.emplace_back(known, known.card.name);
    for (const KnownCard& known : catalogue()) {
      for (const std::string& name : known.other_names) made.emplace_back(known, name);
    }
    return made;
  }();
  return all;
}

struct TypedName {
  explicit TypedName(std::string_view name) {
    std::string text = lower(name.substr(0, kLongestName));
    // With the parts that say nothing of memory, as in 1c.3g.20gb and 1g.5gb+me.
    static const Pattern slice("([0-9]c[.])?([0-9])g[.-]([0-9]{1,3})gb([+-](me|gfx)[.a-z]*)?");
    if (const auto match = slice.find(text)) {
      profile = {std::stoi(match->groups[1]), std::stoi(match->groups[2])};
      text.erase(match->start, match->end - match->start);
    }
    words = words_of(text);
    if (profile) std::erase(words, "mig");  // Without a profile it stays, so that no whole card is taken.
  }

  Strings words;
  std::optional<MigProfile> profile;
};

// The letters and the number of a model: a and 800, or nothing and 3090.
struct ModelNumber {
  explicit ModelNumber(const Strings& words) {
    for (const std::string& word : words) {
      const auto first = std::find_if(word.begin(), word.end(), is_digit);
      if (first == word.end() || size_in(word)) continue;
      letters.assign(word.begin(), first);
      digits.assign(first, std::find_if_not(first, word.end(), is_digit));
      return;
    }
  }

  // Data-centre and workstation cards have their generation in the letter, and GeForce in the first digits.
  bool is_generation_of(const ModelNumber& other) const {
    if (digits.empty() || letters != other.letters) return false;
    const auto series = [](const std::string& number) {
      return number.ends_with("00") ? "workstation" : number.substr(0, number.size() - 2);
    };
    return !letters.empty() || series(digits) == series(other.digits);
  }

  std::string letters;
  std::string digits;
};

// Of its generation, those nearest in model and size. Without a generation, those of its size.
std::vector<const KnownCard*> cards_near(const Strings& typed) {
  constexpr size_t kMostSuggested = 3;
  const ModelNumber model(typed);
  std::optional<int64_t> size_gb;
  for (const std::string& word : typed) size_gb = size_gb ? size_gb : size_in(word);
  const auto distance = [&](const Spelling* spelling) {
    const ModelNumber other(spelling->words);
    const auto lacks = [&](const std::string& word) { return !has_item(typed, word); };
    const auto is_extra = [&](const std::string& word) { return !has_item(spelling->words, word); };
    return std::tuple(other.digits != model.digits,
                      size_gb ? std::abs(*size_gb - spelling->known->size_gb) : 0,
                      std::ranges::count_if(spelling->needed, lacks) + std::ranges::count_if(typed, is_extra),
                      std::abs(to_number(other.digits).value_or(0) - to_number(model.digits).value_or(0)));
  };
  std::vector<const Spelling*> near;
  const std::span own_names(spellings().data(), catalogue().size());
  for (const Spelling& spelling : own_names) {
    if (model.is_generation_of(ModelNumber(spelling.words)) || has_item(typed, spelling.needed[0]))
      near.push_back(&spelling);
  }
  std::ranges::stable_sort(near, {}, distance);
  if (near.empty()) {
    for (const Spelling& spelling : own_names) {
      if (spelling.known->is_advised && spelling.known->size_gb == size_gb) near.push_back(&spelling);
    }
    std::ranges::reverse(near);  // The catalogue has the newer cards of each line last.
  }
  std::vector<const KnownCard*> cards;
  for (size_t i = 0; i < std::min(near.size(), kMostSuggested); ++i) cards.push_back(near[i]->known);
  return cards;
}

// Two digits in the wrong order, as in 3009.
const KnownCard* card_mistyped_as(const Strings& typed) {
  const std::string text = join(typed, " ");
  const auto is_meant = [&](const Spelling& spelling) {
    const std::string meant = join(spelling.needed, " ");
    return spelling.known->is_advised && text != meant && std::ranges::is_permutation(text, meant);
  };
  const auto found = std::ranges::find_if(spellings(), is_meant);
  return found == spellings().end() ? nullptr : found->known;
}

std::string unknown_card(std::string_view name) {
  const TypedName typed(name);
  std::string message = "unknown card " + in_quotes(name);
  Strings near;
  for (const KnownCard* known : cards_near(typed.words))
    near.push_back(strf("'{}' ({} GB)", short_name(known->card), known->size_gb));
  if (typed.profile) {
    message += strf(": no card of that name is known to have the MIG slice {}", typed.profile->name());
  } else if (has_item(typed.words, "mig")) {
    message += ": a MIG slice needs its profile, which nvidia-smi -L shows, as in a100-3g.20gb";
  } else if (const KnownCard* meant = card_mistyped_as(typed.words)) {
    message += strf("; did you mean '{}'?", short_name(meant->card));
  } else if (!near.empty()) {
    message += strf(". The nearest by generation and size: {}", join(near, ", "));
  }
  return message + (message.ends_with('?') ? "" : ".") +
         "\n'plan gpus' lists the cards. To state yours by hand, give its compute capability and its "
         "memory, as in --gpu sm86:15.7GiB, or a card like it with your memory, as in "
         "--gpu 3090:15.7GiB. torch.cuda.get_device_properties(0) shows both figures";
}

}  // namespace

std::vector<KnownCard> cards_named(std::string_view name) {
  const TypedName typed(name);
  std::vector<KnownCard> cards;
  for (const Spelling& spelling : spellings()) {
    // A slice may be named without its card, as Slurm and Kubernetes do.
    if (!spelling.is_meant_by(typed.words) && !(typed.profile && typed.words.empty())) continue;
    const std::optional<KnownCard> known =
        typed.profile ? mig_slice(*spelling.known, *typed.profile) : *spelling.known;
    if (known && std::ranges::none_of(cards, [&](const KnownCard& each) { return each.card == known->card; }))
      cards.push_back(*known);
  }
  return cards;
}

Card find_card(std::string_view name) {
  const std::vector<KnownCard> cards = cards_named(name);
  if (cards.empty()) throw InputError(unknown_card(name));
  return cards[0].card;
}

std::string short_name(const Card& card) {
  TypedName full(card.name);
  std::erase(full.words, "gtx");
  const auto spelt = [&](const Strings& words) {
    const char* line = to_integer(words[0]) && words[0].ends_with("00") ? "rtx" : "";
    return line + replace_all(join(words, "-"), "0-ti", "0ti") +
           (full.profile ? "-" + full.profile->name() : "");
  };
  Strings model = full.words;
  std::erase_if(model, [](const std::string& word) { return has_item(kOptional, word) || size_in(word); });
  if (model.empty() || model[0] == "titan" || card.platform == Platform::shared_memory)
    return spelt(full.words);
  Strings with_last = model;
  if (!has_item(model, full.words.back())) with_last.push_back(full.words.back());
  for (const Strings& words : {model, with_last}) {
    const std::vector<KnownCard> cards = cards_named(spelt(words));
    // A common card need only be told from the other common ones.
    const auto is_rival = [&](const KnownCard& other) { return other.is_advised || !cards[0].is_advised; };
    if (!cards.empty() && cards[0].card.name == card.name &&
        std::none_of(cards.begin() + 1, cards.end(), is_rival))
      return spelt(words);
  }
  return spelt(full.words);
}

}  // namespace plan
