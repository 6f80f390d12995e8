#include "workflow/resolve/network_choice.hpp"

#include "config/bind/network_match.hpp"
#include "config/bind/rule_choice.hpp"
#include "model/graph.hpp"
#include "workflow/resolve/config_reading.hpp"

namespace plan {
namespace {

using Shared = std::shared_ptr<const Description>;

void refuse_weights(const std::string& model) {
  if (!fits_any({"*.pt", "*.pth", "*.ckpt", "*.safetensors"}, model) || is_import_source(model)) return;
  std::string command = "python train.py --batch-size {batch}";
  for (const TrainerFile& trainer : builtin_trainers()) {
    for (const auto& [names, trains] : trainer.config_rule().network.weights) {
      if (fits_pattern(names, model.substr(model.rfind('/') + 1)))
        command = replace_all(trains, "{model}", shell_word(model));
    }
  }
  throw InputError(
      strf("{} holds weights, which do not say how they are trained. Try the command that trains them, "
           "as in: plan try --gpu CARD -- {}",
           in_quotes(model), command));
}

class NetworkChooser {
 public:
  NetworkChooser(const PlanQuestion& question, const Importer& importer)
      : question_(question), network_(question.network), importer_(importer), files_(importer.files) {
    if (!network_.config.empty()) config_ = load_config(network_.config, files_);
    if (!network_.trainer.empty()) {
      trainer_ = load_trainer(network_.trainer);
      files_.add(RunFiles::Input{.path = trainer_->file, .role = "the trainer"});
    }
  }

  ChosenNetwork choose() {
    if (network_.model.empty()) return recognise();
    refuse_weights(network_.model);
    if (const TrainerFile* builder = builder_of(network_.model)) return build_from_config(*builder);
    return is_import_source(network_.model) ? import(network_.model) : describe();
  }

 private:
  const Config& config() const { return config_.value(); }

  // A user who says where the batch is has a file that no trainer knows, unless they leave the model out too.
  std::optional<TrainerFile> trainer_of_config() const {
    if (trainer_ || !config_) return trainer_;
    const auto is_batch = [](const auto& binding) { return binding.first.starts_with("batch"); };
    if (!network_.model.empty() && std::any_of(network_.bindings.begin(), network_.bindings.end(), is_batch))
      return std::nullopt;
    const TrainerFile* recognised = recognise_trainer(config());
    return recognised == nullptr ? std::nullopt : std::optional(*recognised);
  }

  BoundConfig bound_by(const ConfigRule& rule, const Strings& parameters) const {
    return {config(), rule, checked_bindings(network_.bindings, parameters)};
  }
  BoundConfig bound_by(const Model& model) const {
    return bound_by(model.trainer.config, keys_of(model.parameters));
  }
  BoundConfig bound_by(const TrainerFile& trainer) const {
    const ConfigRule rule = trainer.config_rule();
    return bound_by(rule, rule.parameters);
  }

  ChosenNetwork with_config(const Shared& description, const Assignments& given) const {
    if (!config_) return {.model = instantiate(description, given)};
    return network_with_config(description, given, config(), network_.bindings);
  }

  std::optional<Stated<std::string>> difference_from(const Shared& description, Assignments given) const {
    const BoundConfig bound = bound_by(instantiate(description, given));
    const auto check = [&](const Assignments& parameters) { instantiate(description, parameters); };
    for (const std::string& name : keys_of(description->parameters)) {
      try {
        given = parameters_of(bound, {name}, given, check);
      } catch (const InputError&) {
        continue;  // Another network's value may make no sense here. If it is this network, it is reported
                   // later.
      }
    }
    const Model model = instantiate(description, given);
    return network_difference(bound_by(model), model);
  }

  struct Comparison {
    Strings matching;                              // The built-in models that the config does not contradict.
    std::vector<Stated<std::string>> differences;  // From each of the others.
  };

  Comparison compare_with_models_of(const TrainerFile& trainer) const {
    Comparison comparison;
    for (const std::string& name : builtin_models()) {
      const Shared description = load_builtin(name);
      if (description->trainer != trainer.name) continue;
      if (const auto difference = difference_from(description, {})) {
        comparison.differences.push_back(*difference);
      } else {
        comparison.matching.push_back(name);
      }
    }
    return comparison;
  }

  // Most models differ in the same plain way, such as their name. The nearest one differs in its own.
  static Stated<std::string> most_telling(const std::vector<Stated<std::string>>& differences) {
    const auto frequency = [&](const Stated<std::string>& one) {
      return std::count_if(differences.begin(), differences.end(),
                           [&](const auto& other) { return other.value == one.value; });
    };
    return *std::min_element(differences.begin(), differences.end(),
                             [&](const auto& a, const auto& b) { return frequency(a) < frequency(b); });
  }

  std::string way_forward(const TrainerFile& trainer) const {
    const NetworkRule rule = trainer.config_rule().network;
    const Strings names = compare_with_models_of(trainer).matching;
    if (names.size() == 1) return strf("Plan it with --model {}, or leave --model out", names[0]);
    const std::string command = config().document().syntax == Syntax::shell ? "bash {config}"
                                : rule.command.empty()                      ? "YOUR COMMAND {config}"
                                                                            : rule.command;
    return strf("{}. Or try the job itself: plan try --gpu CARD --config {} -- {}", way_to_describe(rule),
                shell_word(network_.config), command);
  }

  std::string way_to_describe(const NetworkRule& rule) const {
    if (!rule.importer.empty())
      return strf("To plan it as it is, use --model {}, which runs the config",
                  shell_word(rule.importer + network_.config));
    if (!rule.imports.empty()) return "Leave --model out to plan the config's own network";
    return rule.otherwise.empty() ? "plan has no description of it; give it one with --model FILE.py:CALLABLE"
                                  : rule.otherwise;
  }

  [[noreturn]] static void refuse(const Location& where, const std::string& what, const std::string& way) {
    throw OtherNetworkError(where, strf("{}. {}", what, way));
  }

  [[noreturn]] void refuse_other(const Stated<std::string>& difference, const TrainerFile& trainer) const {
    refuse(
        difference.where,
        strf("this config builds another network than {}: {}", printable(network_.model), difference.value),
        way_forward(trainer));
  }

  ChosenNetwork describe() const {
    Shared description = load_description(network_.model);
    for (const std::string& path : description->files) {
      files_.add(RunFiles::Input{
          .path = path,
          .role = path == network_.model ? "the description" : "a file that the description includes"});
    }
    const bool has_own_keys = !instantiate(description, network_.parameters).trainer.config.settings.empty();
    const std::optional<TrainerFile> trainer = trainer_of_config();
    if (trainer && (trainer_ || !has_own_keys)) description = under_trainer(*description, *trainer);
    if (trainer && description->is_builtin && description->trainer != trainer->name) {
      refuse_other({strf("it is for the trainer {}, and --trainer {} would put this network under that",
                         trainer->name, trainer->name),
                    {network_.config}},
                   *trainer);
    }
    if (const auto difference = config_ ? difference_from(description, network_.parameters) : std::nullopt) {
      const auto is_its = [&](const TrainerFile& each) { return each.name == description->trainer; };
      const auto own = std::find_if(builtin_trainers().begin(), builtin_trainers().end(), is_its);
      refuse_other(*difference, own == builtin_trainers().end() ? TrainerFile() : *own);
    }
    return with_config(description, network_.parameters);
  }

  Shared imported(const std::string& source, const Assignments& parameters, std::optional<Size> input) const {
    const ImportQuestion import{.source = source, .parameters = parameters, .input = input};
    const bool is_own_config =
        builder_of(source) != nullptr && same_file(after_prefix(source), network_.config);
    return parse_description(import_description(import, importer_, is_own_config ? network_.config : ""),
                             source);
  }

  ChosenNetwork import(const std::string& source) const {
    const std::optional<TrainerFile> trainer = trainer_of_config();
    Assignments parameters = network_.parameters;
    std::optional<Size> input = question_.sizes.input;
    bool is_named = false;
    if (config_) {
      const BoundConfig bound = trainer ? bound_by(*trainer) : bound_by({}, {});
      const std::string& library = bound.rule.network.imports;
      const std::optional<Stated<std::string>> name = network_name(bound);
      is_named = name && !library.empty() && !has_text(source, ".py:");
      if (trainer && is_named && split(name->value, '.')[0] != split(after_prefix(source), '.')[0])
        refuse_other({strf("it trains {}", in_quotes(name->value)), name->where}, *trainer);
      if (is_named || is_plan_file(config()))
        parameters = parameters_of(bound, bound.rule.parameters, parameters, [](const Assignments&) {});
      const auto stated = input ? std::nullopt : read_or_suggest("--input", [&] { return bound.input({}); });
      if (stated && stated->value.height > 0 && stated->value.width > 0) input = stated->value;
    }
    const Shared description = imported(source, parameters, input);
    ChosenNetwork chosen = with_config(trainer ? under_trainer(*description, *trainer) : description, {});
    chosen.is_known = chosen.is_built_from_config = is_named;
    return chosen;
  }

  ChosenNetwork build_from_config(const TrainerFile& builder) const {
    const std::string path = after_prefix(network_.model);
    if (!same_file(path, network_.config)) {
      Config built = Config::load(path);
      if (const auto difference =
              network_difference(bound_by(builder), BoundConfig(std::move(built), builder.config_rule(), {})))
        refuse_other(*difference, builder);
    }
    const Shared description = imported(network_.model, {}, std::nullopt);
    ChosenNetwork chosen =
        with_config(trainer_ ? under_trainer(*description, *trainer_) : description, network_.parameters);
    chosen.is_known = chosen.is_built_from_config = true;
    return chosen;
  }

  ChosenNetwork recognise() const {
    const std::optional<TrainerFile> trainer = trainer_of_config();
    if (!trainer) {
      throw InputError(
          {network_.config},
          strf("plan does not recognise this config's trainer. Name it with --trainer ({}), or name the "
               "network with --model: one of {}, or torchvision:NAME, timm:NAME or FILE.py:CALLABLE",
               join(builtin_trainer_names(), ", "), join(builtin_models(), ", ")));
    }
    const BoundConfig bound = bound_by(*trainer);
    const std::optional<Stated<std::string>> name = network_name(bound);
    if (name && !bound.rule.network.imports.empty()) return import(bound.rule.network.imports + name->value);
    const auto [names, differences] = compare_with_models_of(*trainer);
    const bool is_unnamed =
        !name && (bound.rule.name_selects_model || bound.rule.settings.contains(kNetworkSetting));
    if (names.size() > 1 || (is_unnamed && !names.empty())) {
      throw InputError(
          {network_.config},
          strf("this config for {} does not say which network it builds. Name it with --model: {}",
               trainer->name, join(names, ", ")));
    }
    if (names.size() == 1) return with_config(load_builtin(names[0]), network_.parameters);
    Stated<std::string> reason{"it names none", {network_.config}};
    if (name) reason = {strf("it trains {}", in_quotes(name->value)), name->where};
    if (!differences.empty()) reason = most_telling(differences);
    refuse(reason.where,
           strf("the network of this {} config is not built in: {}", trainer->name, reason.value),
           way_forward(*trainer));
  }

  const PlanQuestion& question_;
  const ModelQuestion& network_;
  const Importer& importer_;
  RunFiles& files_;
  std::optional<Config> config_;
  std::optional<TrainerFile> trainer_;  // As --trainer gives it.
};

}  // namespace

// The parameters may change the rule, so the config is bound twice.
ChosenNetwork network_with_config(const Shared& description, const Assignments& given, const Config& config,
                                  const Assignments& bindings) {
  const auto bound_by = [&](const Model& model) {
    ConfigRule rule = model.trainer.config;
    rule.takes_images = takes_images(model);
    return BoundConfig(config, std::move(rule), checked_bindings(bindings, keys_of(model.parameters)));
  };
  const Model plain = instantiate(description, given);
  const auto check = [&](const Assignments& parameters) { instantiate(description, parameters); };
  const Model model =
      instantiate(description, parameters_of(bound_by(plain), keys_of(plain.parameters), given, check));
  const BoundConfig bound = bound_by(model);
  const bool is_its_import =
      !description->built_from.empty() && description->built_from == network_digest(bound);
  return {.model = model,
          .config = bound,
          .is_known = is_its_import || !model.trainer.config.expects.empty(),
          .is_built_from_config = is_its_import};
}

ChosenNetwork choose_network(const PlanQuestion& question, const Importer& importer) {
  return NetworkChooser(question, importer).choose();
}

PlanQuestion with_implied_config(PlanQuestion question) {
  ModelQuestion& network = question.network;
  if (network.config.empty() && builder_of(network.model) != nullptr)
    network.config = after_prefix(network.model);
  return question;
}

}  // namespace plan
