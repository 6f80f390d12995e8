

#include "config/syntax/literal_reader.hpp"

namespace plan {
namespace {

class JsonReader : public LiteralReader {
 public:
  using LiteralReader::LiteralReader;

  void read() {
    skip_space(true);
    if (peek() != '{') fail("a JSON config starts with '{'");
    value("", 1);
    skip_space(true);
    if (at_ < source_.size()) fail("there is more after the closing '}'; check the brackets");
  }
};

}  // namespace

void read_json(Document& document) { JsonReader(document, &document).read(); }

}  // namespace plan
