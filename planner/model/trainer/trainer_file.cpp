#include "model/trainer/trainer_file.hpp"

#include <filesystem>

#include "base/embedded.hpp"
#include "os/cache.hpp"
#include "os/files.hpp"

namespace plan {
namespace {

constexpr int kDescriptionFormat = 1;

TrainerFile parse_trainer(const std::string& text, const std::string& path) {
  TrainerFile trainer{.name = std::filesystem::path(path).stem(),
                      .digest = digest_of(text),
                      .sections = parse_yaml(text, path)};
  const Yaml& root = trainer.sections;
  refuse_repeated_keys(root);
  root.allow_keys({"format", "name", "about", "training", "sizes", "testing", "config"});
  require_known_format(root, "trainer");
  if (const Yaml* name = root.find("name")) trainer.name = name->scalar();
  if (const Yaml* about = root.find("about")) trainer.about = trim(about->scalar());
  return trainer;
}

}  // namespace

void require_known_format(const Yaml& root, std::string_view kind) {
  const Yaml* format = root.find("format");
  if (format == nullptr) throw InputError(root.where, strf("a {} starts with the line 'format: 1'", kind));
  if (to_number(format->scalar()) != kDescriptionFormat) {
    throw InputError(format->where, strf("this version of plan reads format {}, not {}; upgrade plan",
                                         kDescriptionFormat, in_quotes(format->text)));
  }
}

ConfigRule TrainerFile::config_rule() const {
  Trainer trainer;
  read_trainer(sections, {}, trainer);
  return trainer.config;
}

const std::vector<TrainerFile>& builtin_trainers() {
  static const std::vector<TrainerFile> trainers = [] {
    std::vector<TrainerFile> all;
    for (const auto& [path, text] : embedded_files()) {
      if (path.starts_with("models/trainers/"))
        all.push_back(parse_trainer(std::string(text), std::string(path)));
    }
    return all;
  }();
  return trainers;
}

Strings builtin_trainer_names() {
  Strings names;
  for (const TrainerFile& trainer : builtin_trainers()) names.push_back(trainer.name);
  return names;
}

TrainerFile load_trainer(const std::string& source, const std::string& folder) {
  const std::string path = (std::filesystem::path(folder) / source).lexically_normal();
  // A bare name is never a file: a script called `timm` may well lie in the folder.
  const std::string builtin = strf("models/trainers/{}.yaml", lower(source));
  if (const auto found = embedded_files().find(builtin); found != embedded_files().end())
    return parse_trainer(std::string(found->second), builtin);
  if (!is_file(path)) {
    throw InputError(strf("there is no file {}, and it is an {}", in_quotes(path),
                          unknown_name("built-in trainer", source, builtin_trainer_names())));
  }
  TrainerFile trainer = parse_trainer(read_text(path).content, path);
  trainer.file = path;
  return trainer;
}

}  // namespace plan
