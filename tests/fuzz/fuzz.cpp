// Feeds arbitrary bytes to one of plan's parsers, chosen by $PLAN_FUZZ. Only an InputError may come out.
#include "config/syntax/editor.hpp"
#include "engines/profile.hpp"
#include "explain/diagnosis.hpp"
#include "schedule/schedule.hpp"

namespace plan {
namespace {

void run_description(const std::string& text) {
  if (has_text(text, "include")) return;  // It would read whatever file the bytes name.
  Workload workload{instantiate(parse_description(text, "fuzz.yaml")), newest_framework()};
  workload.options.precision = static_cast<Precision>(text.size() % 2);
  build_schedule(workload, {}, {.chunk = 2, .total = 2, .inputs = {{64, 64}}});
}

// Every number and list must also take an edit, after which the file must still parse.
void edit_config(const std::string& text, Syntax syntax) {
  const Document document = parse_document("fuzz", {text}, syntax);
  for (size_t i = 0; i < std::min<size_t>(document.entries.size(), 8); ++i) {
    const Literal& value = document.entries[i].value;
    if (value.kind != Literal::Kind::list && !number_in(value)) continue;
    const Datum datum = value.kind == Literal::Kind::list
                            ? Datum::list_of(std::vector<int>(1 + text.size() % 3, 7))
                            : Datum{7};
    const std::string edited = spliced(text, splices_for(document, value, datum));
    line_diff(text, edited);
    parse_document("fuzz", {edited}, syntax);
  }
  if (syntax != Syntax::python || has_text(text, "_base_")) return;
  Config config(document);
  config.merge();
  Editor editor(config, "fuzz", false);
  for (const Entry& entry : config.entries()) {
    if (number_in(entry.value) && editor.changes.size() < 8) editor.set(entry, Datum{7});
  }
  editor.finish();
}

}  // namespace
}  // namespace plan

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace plan;
  static const size_t parser =
      choose("parser", environment("PLAN_FUZZ"),
             {"json", "yaml", "python", "shell", "ini", "toml", "description", "log", "profile"});
  try {
    const std::string text = decode_text({reinterpret_cast<const char*>(data), size}, "fuzz").content;
    if (text.find('\0') != std::string::npos) return 0;  // read_text refuses these.
    if (parser < 6) edit_config(text, static_cast<Syntax>(parser));
    if (parser == 6) run_description(text);
    if (parser == 7) diagnose(text);
    if (parser == 8) read_profile(text, "fuzz");
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
