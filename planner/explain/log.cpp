#include "explain/log.hpp"

#include <cstring>
#include <deque>

#include "base/terminal_codes.hpp"

namespace plan {
namespace {

constexpr size_t kMostPlaces = 100;
constexpr size_t kLongestWord = 100;

template <class Accept>
std::vector<size_t> last_places(const std::string& text, const std::string& phrase, Accept accept) {
  std::deque<size_t> places;
  for (size_t from = 0; from < text.size();) {
    const void* found = ::memmem(text.data() + from, text.size() - from, phrase.data(), phrase.size());
    if (found == nullptr) break;
    const auto place = static_cast<size_t>(static_cast<const char*>(found) - text.data());
    if (accept(place)) places.push_front(place);
    if (places.size() > kMostPlaces) places.pop_back();
    from = place + phrase.size();
  }
  return {places.begin(), places.end()};
}

}  // namespace

Log::Log(const std::string& raw) {
  constexpr std::string_view kFrameOfRich = "\xE2\x94\x82";  // That library wraps an error inside a box.
  const char line_end = has_text(raw, "\n") ? '\n' : '\r';
  const std::string spaced = replace_all(replace_all(raw, kNoBreakSpace, " "), kFrameOfRich, " ");
  for (std::string_view rest = spaced; !rest.empty();) {
    const char c = rest[0];
    const size_t code_bytes = is_name_character(c) || c == ' ' ? 0 : terminal_code_bytes(rest);
    rest.remove_prefix(std::max<size_t>(code_bytes, 1));
    if (code_bytes > 0) continue;
    const bool is_space = std::isspace(static_cast<unsigned char>(c)) != 0;
    if (!is_space || (!text_.empty() && text_.back() != ' ')) text_ += is_space ? ' ' : c;
    if (c == line_end) line_starts_.push_back(text_.size());
  }
  folded_ = lower(text_);
}

std::vector<size_t> Log::places_of(const std::string& phrase) const {
  return last_places(folded_, lower(phrase), [](size_t /*place*/) { return true; });
}

std::vector<size_t> Log::places_of_word(const std::string& word) const {
  return last_places(text_, word, [&](size_t place) {
    return (place == 0 || !is_name_character(text_[place - 1])) &&
           !is_name_character(text_[place + word.size()]);
  });
}

bool Log::has(const std::string& phrase) const { return !places_of(phrase).empty(); }

std::string_view Log::stretch(size_t place, size_t length) const {
  const std::string_view longest = std::string_view(text_).substr(place, length + kLongestWord);
  return longest.substr(0, longest.find(' ', length));
}

std::string_view Log::rest_of_line(size_t place) const {
  const size_t next = line_of(place);
  return trim(std::string_view(text_).substr(
      place, next < line_starts_.size() ? line_starts_[next] - place : text_.size()));
}

bool Log::leads_through(size_t place, const std::string& phrase) const {
  constexpr size_t kLongestTraceback = 16'000;
  constexpr size_t kLongestFragment = 2'000;  // Of a traceback whose first line was not copied.
  const auto before = [&](size_t length) {
    return std::string_view(folded_).substr(place - std::min(place, length), std::min(place, length));
  };
  const size_t header = before(kLongestTraceback).rfind("traceback (most recent");
  return has_text(
      header == std::string::npos ? before(kLongestFragment) : before(kLongestTraceback).substr(header),
      lower(phrase));
}

// Python's and the loggers' mark, or that of PyTorch's C++: [W1229 03:10:57 ...
bool Log::is_in_warning(size_t place) const {
  constexpr size_t kLongestPreamble = 400;
  const size_t start = std::max(line_starts_[line_of(place) - 1], place - std::min(place, kLongestPreamble));
  const std::string_view preamble = std::string_view(text_).substr(start, place - start);
  size_t mark = std::string::npos;
  for (const char* word : {"Warning:", "WARNING", "[warning]", "[W ", "[W0", "[W1"})
    mark = std::min(mark, preamble.find(word));
  // The line ends may have been lost, and then the error follows a warning that has nothing to do with it.
  return mark != std::string::npos && !has_text(preamble.substr(mark), "Traceback") &&
         !has_text(preamble.substr(mark), " File \"");
}

bool Log::is_raised(size_t place) const {
  constexpr size_t kBefore = 80;  // From the name to "Tried to allocate", with a rank's prefix between them.
  constexpr size_t kAfter = 30;   // The place may be the start of the name.
  const size_t start = place - std::min(place, kBefore);
  return has_text(std::string_view(text_).substr(start, place - start + kAfter), "Error");
}

int Log::line_of(size_t place) const {
  return static_cast<int>(std::upper_bound(line_starts_.begin(), line_starts_.end(), place) -
                          line_starts_.begin());
}

}  // namespace plan
