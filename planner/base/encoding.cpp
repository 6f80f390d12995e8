#include "base/encoding.hpp"

#include <iconv.h>

#include <array>
#include <memory>

#include "base/error.hpp"

namespace plan {
namespace {

struct MarkedEncoding {
  std::string_view mark;
  const char* name;  // Null for UTF-8.
};

constexpr auto kMarkedEncodings = std::to_array<MarkedEncoding>(
    {{"\xEF\xBB\xBF", nullptr}, {"\xFF\xFE", "UTF-16LE"}, {"\xFE\xFF", "UTF-16BE"}});

MarkedEncoding encoding_of(std::string_view bytes) {
  for (const MarkedEncoding& encoding : kMarkedEncodings) {
    if (bytes.starts_with(encoding.mark)) return encoding;
  }
  return {};
}

// Converts up to the first invalid character, and leaves the rest in `bytes`.
std::string convert(std::string_view& bytes, const char* from, const char* to) {
  iconv_t opened = ::iconv_open(to, from);
  if (reinterpret_cast<intptr_t>(opened) == -1)
    throw MachineError(strf("this system's iconv cannot convert {} to {}", from, to));
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, ::iconv_close);
  std::string result(2 * bytes.size(), '\0');  // The most that either direction needs.
  char* in = const_cast<char*>(bytes.data());
  char* out = result.data();
  size_t in_left = bytes.size();
  size_t out_left = result.size();
  ::iconv(converter.get(), &in, &in_left, &out, &out_left);
  bytes.remove_prefix(bytes.size() - in_left);
  result.resize(result.size() - out_left);
  return result;
}

}  // namespace

Text decode_text(std::string_view bytes, const std::string& file) {
  const auto [mark, name] = encoding_of(bytes);
  bytes.remove_prefix(mark.size());
  if (name == nullptr) return {.content = std::string(bytes), .mark = std::string(mark)};
  Text text{.content = convert(bytes, name, "UTF-8"), .mark = std::string(mark)};
  if (!bytes.empty())
    throw InputError({file}, "this UTF-16 file is damaged or cut short; save it again as UTF-8");
  return text;
}

std::string encode_text(const Text& text) {
  const char* name = encoding_of(text.mark).name;
  std::string_view content = text.content;
  if (name == nullptr) return text.mark + text.content;
  std::string bytes = text.mark + convert(content, "UTF-8", name);
  if (!content.empty())
    throw InputError("the new text cannot be saved as UTF-16; save the file as UTF-8 first");
  return bytes;
}

}  // namespace plan
