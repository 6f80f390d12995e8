#include "trial/remedy_keys.hpp"

#include "base/embedded.hpp"
#include "base/yaml.hpp"

namespace plan {

std::string trainers_line(const Remedy& remedy, const Strings& functions) {
  constexpr const char* kFile = "data/remedy_keys.yaml";
  static const Yaml trainers = parse_yaml(std::string(embedded_files().at(kFile)), kFile);
  for (const Yaml& trainer : trainers.list()) {
    const Strings patterns = trainer.at("functions").strings();
    const Yaml* line = trainer.at("lines").find(name_of(remedy.kind));
    if (line == nullptr ||
        std::ranges::none_of(functions, [&](const std::string& name) { return fits_any(patterns, name); }))
      continue;
    return replace_all(replace_all(line->scalar(), "{batch}", std::to_string(remedy.accumulation.batch)),
                       "{passes}", std::to_string(remedy.accumulation.passes));
  }
  return "";
}

}  // namespace plan
