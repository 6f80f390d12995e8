#include "model/description.hpp"

#include <filesystem>

#include "base/embedded.hpp"
#include "model/calls.hpp"
#include "model/graph.hpp"
#include "os/cache.hpp"
#include "os/files.hpp"

namespace plan {
namespace {

constexpr std::string_view kBuiltinFolder = "models/";

std::optional<std::string> builtin_text(const std::string& path) {
  const auto found = embedded_files().find(path);
  return found == embedded_files().end() ? std::nullopt : std::optional(std::string(found->second));
}

Value list_from(const Strings& texts) {
  Value::List items;
  for (const std::string& text : texts) {
    const std::optional<int64_t> number = to_integer(trim(text));
    if (!number) throw InputError(strf("a list parameter holds whole numbers, not {}", in_quotes(text)));
    items.emplace_back(*number);
  }
  return Value(std::move(items));
}

Value parameter_from(const Yaml& item) {
  try {
    return item.kind == Yaml::Kind::list ? list_from(item.strings()) : Value::from_text(item.scalar());
  } catch (InputError& error) {
    if (!error.located()) error.locate(item.where.prefix());
    throw;
  }
}

void drop_config_key(std::vector<Description::TrainerSection>& sections, const std::string& key) {
  for (Description::TrainerSection& section : sections) {
    for (Yaml& item : section.keys.items) {
      if (item.key == "config")
        std::erase_if(item.items, [&](const Yaml& inner) { return inner.key == key; });
    }
  }
}

void read_formulas(const Yaml* section, std::vector<Block>& formulas) {
  if (section == nullptr) return;
  formulas.clear();
  for (const Yaml& item : section->map()) formulas.push_back(parse_formula(item));
}

Signature block_signature(const Yaml& item) {
  try {
    return parse_signature(item.key);
  } catch (const InputError& error) {
    throw InputError(item.key_location(),
                     strf("{}; a block is declared like residual(x, channels):", error.what()));
  }
}

void note_trainer(const TrainerFile& trainer, Description& description) {
  description.trainer = trainer.name;
  description.digest += trainer.digest;
  if (!trainer.file.empty()) description.files.push_back(trainer.file);
}

class DescriptionReader {
 public:
  void read(const std::string& text, const std::string& file, bool builtin) {
    if (!builtin) result.files.push_back(file);
    result.digest += digest_of(text);
    result.asks_about_autocast = result.asks_about_autocast || has_text(text, "in_autocast");
    Yaml root = parse_yaml(text, file);
    refuse_repeated_keys(root);
    root.allow_keys({"format",     "name",     "about",   "include", "trainer", "assumed_loss", "built_from",
                     "parameters", "inputs",   "targets", "weights", "blocks",  "network",      "loss",
                     "test",       "training", "sizes",   "testing", "config",  "when"});
    require_known_format(root, "description");
    open_files_.push_back(file);
    if (const Yaml* includes = root.find("include")) {
      for (const std::string& name : includes->strings()) include(name, includes->where, builtin);
    }
    open_files_.pop_back();
    // A user's file that changes the layers is no longer the network that its includes expect.
    if (!builtin && (root.find("blocks") != nullptr || root.find("network") != nullptr))
      drop_config_key(result.trainer_sections, "expects");
    read_network(root);
    if (const Yaml* trainer = root.find("trainer")) use_trainer(*trainer);
    read_trainer_sections(std::move(root));
  }

  Description result;

 private:
  void include(const std::string& name, const Location& where, bool from_builtin) {
    const std::string beside = (std::filesystem::path(where.file).parent_path() / name).lexically_normal();
    if (has_item(open_files_, beside)) throw InputError(where, strf("{} includes itself", in_quotes(name)));
    if (++includes_ > limits::kIncludes) {
      throw InputError(where, strf("includes are past the limit of {}", limits::kIncludes));
    }
    if (!from_builtin && is_file(beside)) {
      const std::string text = read_text(beside).content;
      included_bytes_ += std::ssize(text);
      if (included_bytes_ > limits::kFileBytes) {
        throw InputError(where,
                         strf("includes are past the size limit of {}", format_bytes(limits::kFileBytes)));
      }
      return read(text, beside, false);
    }
    for (const std::string& path :
         {beside, strf("{}{}", kBuiltinFolder, name), strf("{}{}.yaml", kBuiltinFolder, name)}) {
      if (const auto text = builtin_text(path)) return read(*text, path, true);
    }
    throw InputError(where,
                     strf("cannot find {} beside this file or among the built-in ones", in_quotes(name)));
  }

  // Its sections come first, so that the description's own override them.
  void use_trainer(const Yaml& name) {
    const std::string folder = std::filesystem::path(name.where.file).parent_path();
    const TrainerFile trainer =
        name.parsed([&](const std::string& text) { return load_trainer(text, folder); });
    if (trainer.name == result.trainer) return;
    if (!result.trainer.empty()) {
      result = *under_trainer(result, trainer);
      return;
    }
    note_trainer(trainer, result);
    result.trainer_sections.insert(result.trainer_sections.begin(),
                                   {.keys = trainer.sections, .is_trainers = true});
  }

  void read_network(const Yaml& root) {
    if (const Yaml* name = root.find("name")) result.name = name->scalar();
    if (const Yaml* about = root.find("about")) result.about = trim(about->scalar());
    if (const Yaml* parameters = root.find("parameters")) {
      for (const Yaml& item : parameters->map()) {
        if (has_item(size_variables(), item.key)) {
          throw InputError(item.key_location(),
                           strf("'{}' is set by plan; give the parameter another name", item.key));
        }
        result.parameters[item.key] = parameter_from(item);
      }
    }
    if (root.find("loss") != nullptr) result.assumed_loss.clear();
    // What a description includes is only a part of it.
    const Yaml* built_from = root.find("built_from");
    result.built_from = built_from != nullptr ? built_from->scalar() : "";
    if (const Yaml* loss = root.find("assumed_loss")) result.assumed_loss = trim(loss->scalar());
    read_formulas(root.find("inputs"), result.inputs);
    read_formulas(root.find("targets"), result.targets);
    if (const Yaml* blocks = root.find("blocks")) {
      for (const Yaml& item : blocks->map()) {
        const Signature signature = block_signature(item);
        result.blocks.insert_or_assign(signature.name, parse_block(signature, item));
      }
    }
    for (const auto& [key, section] :
         {std::pair{"weights", &result.weights}, std::pair{"network", &result.network},
          std::pair{"loss", &result.loss}, std::pair{"test", &result.test}}) {
      if (const Yaml* steps = root.find(key)) *section = parse_block({key, {}}, *steps);
    }
  }

  void read_trainer_sections(Yaml root) {
    const Yaml cases = root.find("when") != nullptr ? root.at("when") : Yaml();
    std::erase_if(root.items, [](const Yaml& item) { return !has_item(kTrainerKeys, item.key); });
    result.trainer_sections.push_back({std::nullopt, std::move(root)});
    for (const Yaml& item : cases.map()) {
      item.allow_keys({kTrainerKeys.begin(), kTrainerKeys.end()});
      Yaml condition;
      condition.kind = Yaml::Kind::scalar;
      condition.text = item.key;
      condition.where = item.key_location();
      result.trainer_sections.push_back({parse_formula(condition), item});
    }
  }

  static constexpr std::array<const char*, 4> kTrainerKeys = {"training", "sizes", "testing", "config"};
  Strings open_files_;
  int includes_ = 0;
  Bytes included_bytes_ = 0;
};

std::shared_ptr<const Description> read_description(const std::string& text, const std::string& file,
                                                    bool builtin) {
  DescriptionReader reader;
  reader.result.name = std::filesystem::path(file).stem();
  reader.result.is_builtin = builtin;
  reader.read(text, file, builtin);
  const Description& description = reader.result;
  if (!description.network)
    throw InputError({file, 1}, "the key 'network' is missing; list the layers under it");
  if (description.inputs.empty()) {
    throw InputError({file, 1},
                     "'inputs' is missing; add one, such as image: tensor([batch, 3, height, width])");
  }
  check_calls(description);
  Trainer unused;  // Mistakes show even in sections that these parameters do not select.
  for (const auto& section : description.trainer_sections) {
    read_trainer(section.keys, keys_of(description.parameters), unused);
  }
  return std::make_shared<const Description>(std::move(reader.result));
}

Value typed_like(const Value& fallback, const std::string& name, const std::string& text) {
  if (fallback.is_list()) return list_from(text.empty() ? Strings() : split(text, ','));
  const Value value = Value::from_text(text);
  if (fallback.is_text()) return Value(text);
  if (fallback.is_boolean() && (value.is_boolean() || text == "0" || text == "1"))
    return Value(value.truth());
  if (fallback.is_integer() ? value.is_integer() : fallback.is_number() && value.is_number()) return value;
  throw InputError(
      strf("the parameter '{}' takes a value like {}, not {}", name, fallback.shown(), in_quotes(text)));
}

}  // namespace

Strings builtin_models() {
  Strings names;
  for (const auto& entry : embedded_files()) {
    const std::filesystem::path path(entry.first);
    if (path.parent_path() == "models") names.push_back(path.stem());
  }
  return names;
}

std::shared_ptr<const Description> parse_description(const std::string& text, const std::string& file) {
  return read_description(text, file, false);
}

std::shared_ptr<const Description> load_builtin(const std::string& name) {
  const std::string path = strf("{}{}.yaml", kBuiltinFolder, name);
  return read_description(builtin_text(path).value_or(""), path, true);
}

std::shared_ptr<const Description> load_description(const std::string& source) {
  if (is_file(source)) return parse_description(read_text(source).content, source);
  std::string name = lower(source);
  if (name.starts_with(kBuiltinFolder)) name.erase(0, kBuiltinFolder.size());
  if (name.ends_with(".yaml")) name.erase(name.rfind('.'));
  if (has_item(builtin_models(), name)) return load_builtin(name);
  throw InputError(strf("there is no file {}, and it is an {}", in_quotes(source),
                        unknown_name("built-in model", name, builtin_models())));
}

std::shared_ptr<const Description> under_trainer(const Description& description, const TrainerFile& trainer) {
  Description changed = description;
  if (trainer.name != description.trainer || !trainer.file.empty()) {
    std::erase_if(changed.trainer_sections, [](const auto& section) { return section.is_trainers; });
    for (Description::TrainerSection& section : changed.trainer_sections)
      std::erase_if(section.keys.items, [](const Yaml& item) { return item.key == "config"; });
    note_trainer(trainer, changed);
    changed.trainer_sections.push_back({.keys = trainer.sections, .is_trainers = true});
  }
  return std::make_shared<const Description>(std::move(changed));
}

std::string parameter_text(const Value& value) {
  if (!value.is_list()) return value.is_text() ? value.text() : value.shown();
  Strings items;
  for (const Value& item : value.list()) items.push_back(item.shown());
  return join(items, ",");
}

Model instantiate(const std::shared_ptr<const Description>& description,
                  const std::map<std::string, std::string>& overrides) {
  Model model{.description = description,
              .parameters = description->parameters,
              .recent_graphs = std::make_shared<RecentGraphs>()};
  const Strings names = keys_of(model.parameters);
  for (const auto& [name, text] : overrides) {
    if (!has_item(names, name)) {
      throw InputError(strf("{}: {}", printable(description->name), unknown_name("parameter", name, names)));
    }
    model.parameters[name] = typed_like(model.parameters[name], name, text);
  }
  for (const auto& section : description->trainer_sections) {
    if (!section.condition || evaluate_formula(model, *section.condition, {}).truth()) {
      read_trainer(section.keys, names, model.trainer);
    }
  }
  return model;
}

}  // namespace plan
