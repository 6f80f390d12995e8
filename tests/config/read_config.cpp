// Reads each config that standard input names, for the tests that hold the readers against bash, Python and
// tomllib. It prints one line of tab-separated fields for each: the batch, the doubts, and whether it could
// be set to the number on the command line, in FILE.edited. With --entries it prints each entry instead. A
// key after a tab says that the file is merged as MMEngine does it, and has its batch there.
#include <fstream>
#include <iostream>

#include "config/bind/unread_settings.hpp"
#include "config/syntax/editor.hpp"

namespace plan {
namespace {

std::string in_hex(const std::string& text) {
  std::string hex;
  for (const unsigned char c : text) hex += strf("{:02x}", c);
  return hex;
}

void print_entries(const Config& config) {
  for (const Entry& entry : config.entries()) {
    const Literal& value = entry.value;
    const std::optional<double> number = number_in(value);
    std::cout << strf("{},{},{},{},{},{},{},{}\t", in_hex(entry.key), static_cast<int>(value.kind),
                      value.begin, value.end, value.quoted, number ? strf("{}", *number) : "",
                      in_hex(plain_text(value)), entry.where.line);
  }
}

void print_batch(const Config& config, const std::string& key, double new_batch) {
  using Bindings = std::map<std::string, std::string>;
  const BoundConfig bound(config, {}, key.empty() ? Bindings() : Bindings{{"batch", key}});
  if (!bound.has_batch()) bound.fail_missing(bound.batch_setting());
  const Entry& entry = *bound.find(bound.batch_setting());
  bound.batch_claims(1);
  Reading reading;
  reading.uses_batch = true;
  const Findings findings = unread_settings(bound, reading);
  std::cout << strf("{}\t{}\t", plain_text(entry.value), count_of(findings, Severity::doubt));
  const std::string& path = config.document().path;
  Editor editor(bound.config, path, false);
  editor.set(entry, {.number = new_batch, .is_count = true});
  std::ofstream(path + ".edited") << editor.finish().text.content;
  std::cout << "edited";
}

}  // namespace
}  // namespace plan

int main(int count, char** words) {
  using namespace plan;
  if (count < 2) return 2;
  for (std::string line; std::getline(std::cin, line); std::cout << '\n') {
    try {
      const Strings fields = split(line + "\t", '\t');
      Config config = Config::load(fields[0]);
      if (!fields[1].empty()) config.merge();
      const std::optional<double> new_batch = to_number(words[1]);
      new_batch ? print_batch(config, fields[1], *new_batch) : print_entries(config);
    } catch (const InputError& error) {
      std::cout << "error: " << replace_all(error.what(), "\n", " ");
    }
  }
}
