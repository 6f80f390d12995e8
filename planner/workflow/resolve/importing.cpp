#include "workflow/resolve/importing.hpp"

#include <set>
#include "answer/findings/memory.hpp"
#include "answer/findings/writing.hpp"
#include "base/secrets.hpp"
#include "config/bind/network_match.hpp"
#include "model/graph.hpp"
#include "os/files.hpp"
#include "os/program.hpp"
#include "trial/command.hpp"
#include "workflow/resolve/import_cache.hpp"

namespace plan {
namespace {

Strings importer_arguments(const ImportQuestion& question) {
  Strings arguments = {"--source=" + question.source};
  if (question.input) arguments.push_back("--input=" + format_size(*question.input));
  for (const auto& [name, value] : question.parameters) arguments.push_back(strf("--set={}={}", name, value));
  return arguments;
}

// What the importer has noted in the file at `path`, and what only the guard has seen.
std::vector<ImportRecord> records_in(const std::string& path, const Guard& guard,
                                     const SecretFilter& secrets) {
  using Kind = ImportRecord::Kind;
  std::vector<ImportRecord> records;
  const std::string scratch = guard.scratch().path();
  Strings entries = split(read_bytes(path, limits::kTensorBytes), '\0');
  const std::set<std::string> noted(entries.begin(), entries.end());
  for (const std::string& opened : guard.opened_files()) {
    const std::string entry = static_cast<char>(Kind::file) + opened;
    if (!noted.contains(entry)) entries.push_back(entry);
  }
  for (const std::string& entry : entries) {
    if (entry.size() <= 1 || entry.substr(1).starts_with(scratch)) continue;
    ImportRecord record{static_cast<Kind>(entry[0]), entry.substr(1)};
    if (record.kind == Kind::warning) record.text = secrets.whole(record.text);
    // A file with a secret in its name must not be listed in the cache.
    if (secrets.whole(record.text) != record.text) records.push_back({Kind::unrepeatable, "a secret"});
    records.push_back(record);
  }
  return records;
}

Imported run_importer(const std::string& python, const Strings& arguments, bool allows_network) {
  Guard guard(allows_network);
  const TemporaryFolder& scratch = guard.scratch();
  scratch.unpack("python/gpuplan/importer/", "gpuplan_importer");
  const std::string records_path = scratch.path() / "records";
  scratch.write(records_path, "");
  Strings command = {
      python, "-c",
      "import sys; sys.path[0] = sys.argv.pop(1); from gpuplan_importer.main import main; main()",
      scratch.path(), "--records=" + records_path};
  command.insert(command.end(), arguments.begin(), arguments.end());

  SecretFilter secrets(arguments, whole_environment());
  const auto show = [](const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); };
  std::string result;  // The description, or the reason that the importer gave up.
  guard.note_openings();
  guard.begin_launch();
  const int status = Program({.command = command,
                              .guard = &guard,
                              .on_output = [&](std::string_view bytes) { result += bytes; },
                              .on_errors = [&](std::string_view bytes) { show(secrets.pass(bytes)); }})
                         .wait_for_status();
  show(secrets.flush());
  if (status != 0) {
    const std::string reason =
        (result.empty() ? strf("{} stopped with status {}", python, status) : secrets.whole(trim(result))) +
        guard.network_advice();
    if (status == 2) throw InputError(reason);
    throw MachineError(reason);
  }
  return {.description = result,
          .records = records_in(records_path, guard, secrets),
          .guard = guard.facts().kind};
}

// So that the saved description is later known to be the network of its config, until that changes.
std::string line_naming_network(const ImportQuestion& question) {
  const TrainerFile* builder = builder_of(question.source);
  if (builder == nullptr || !question.parameters.empty()) return "";
  try {
    const BoundConfig config(Config::load(after_prefix(question.source)), builder->config_rule(), {});
    return strf("\nbuilt_from: \"{}\"\n", network_digest(config));
  } catch (const InputError&) {
    return "";  // The trainer runs configs that plan cannot read.
  }
}

}  // namespace

const TrainerFile* builder_of(const std::string& source) {
  if (!is_import_source(source)) return nullptr;
  for (const TrainerFile& trainer : builtin_trainers()) {
    const std::string prefix = trainer.config_rule().network.importer;
    if (!prefix.empty() && source.starts_with(prefix)) return &trainer;
  }
  return nullptr;
}

std::string after_prefix(const std::string& source) { return source.substr(source.find(':') + 1); }

bool is_import_source(const std::string& source) {
  return !is_file(source) && (source.starts_with("torchvision:") || source.starts_with("timm:") ||
                              source.starts_with("mmseg:") || has_text(source, ".py:"));
}

std::string import_description(const ImportQuestion& question, const Importer& importer,
                               const std::string& own_config) {
  const std::string& source = question.source;
  if (!is_import_source(source)) {
    throw InputError(
        strf("cannot import {}; write torchvision:NAME, timm:NAME, mmseg:CONFIG or FILE.py:CALLABLE",
             in_quotes(source)));
  }
  const std::string& python = importer.python.executable();
  if (python.empty()) throw MachineError("importing needs a Python with PyTorch; name one with --python");
  importer.files.add(
      RunFiles::Input{.path = source.substr(0, source.rfind(':')), .role = "the module's source"});
  importer.presenters.stage(strf("importing {}", printable(source)));

  const Strings arguments = importer_arguments(question);
  // A library's model is the same from any folder, unless an argument may be a path.
  const auto is_number = [](const auto& parameter) { return to_number(parameter.second).has_value(); };
  const bool is_same_anywhere = fits_any({"torchvision:*", "timm:*"}, source) && !has_text(source, ".py:") &&
                                std::ranges::all_of(question.parameters, is_number);
  // A launcher such as pyenv's stays the same file when it switches to another Python, whose folders differ.
  ImportCache cache(
      strf("{} with network {} in {} by {} from {}", shell_line(arguments), importer.allows_network,
           is_same_anywhere ? "" : std::filesystem::current_path().string(), file_identity(python),
           shell_line(importer.python.package_folders())),
      importer.uses_cache);
  std::optional<Imported> imported = cache.find();
  if (!imported) {
    imported = run_importer(python, arguments, importer.allows_network);
    if (importer.uses_cache) cache.store(*imported);
  }
  importer.guard = {imported->guard, importer.allows_network};
  for (const auto& [kind, text] : imported->records) {
    if (kind == ImportRecord::Kind::warning) importer.presenters.remark("warning: " + printable(text));
    if (kind == ImportRecord::Kind::file && !same_file(text, own_config))
      importer.files.add(RunFiles::Input{.path = text, .role = "a file that the module loads"});
  }
  return imported->description;
}

ImportOutcome import_model(const ImportQuestion& question, const Presenters& presenters) {
  PythonEnvironment python(question.python);
  RunFiles files;
  files.add(RunFiles::Output{.path = question.output, .flag = "--output"});
  std::optional<GuardFacts> guard;
  ImportOutcome outcome{
      .description = import_description(
          question, {python, files, presenters, !question.no_cache, question.allows_network, guard})};
  outcome.guard = guard.value();
  outcome.description += line_naming_network(question);
  const Model model = instantiate(parse_description(outcome.description, question.source));
  outcome.parameter_count =
      build_graph(model, {.batch = 2, .input = model.trainer.training.input, .with_loss = false})
          .parameter_count();
  if (!model.description->assumed_loss.empty())
    outcome.findings.emplace_back(AssumedLoss{model.description->assumed_loss});
  if (question.output.empty()) return outcome;
  outcome.output = files.write({{.path = question.output, .bytes = outcome.description}})[0];
  if (!is_named_as_yaml(question.output)) outcome.findings.emplace_back(WrittenAsYaml{question.output});
  return outcome;
}

}  // namespace plan
