#include "workflow/importing.hpp"

#include "model/graph.hpp"
#include "os/files.hpp"
#include "os/process.hpp"
#include "os/temporary_folder.hpp"
#include "trial/command.hpp"
#include "workflow/import_cache.hpp"

namespace plan {
namespace {

Strings importer_arguments(const ImportQuestion& question) {
  Strings arguments = {"--source=" + question.source};
  if (question.input) arguments.push_back("--input=" + format_size(*question.input));
  for (const auto& [name, value] : question.parameters) arguments.push_back(strf("--set={}={}", name, value));
  return arguments;
}

Imported run_importer(const std::string& python, const Strings& arguments) {
  const TemporaryFolder importer;
  importer.unpack("python/gpuplan/importer/", "gpuplan_importer");
  const std::string records_path = importer.path() / "records";
  importer.write(records_path, "");
  Strings command = {
      python, "-c",
      "import sys; sys.path[0] = sys.argv.pop(1); from gpuplan_importer.main import main; main()",
      importer.path(), "--records=" + records_path};
  command.insert(command.end(), arguments.begin(), arguments.end());

  // It prints the description, or the reason it gave up.
  const ProgramResult result = run_program(command, true);
  const std::string reason(trim(result.output));
  if (result.status == 2) throw InputError(reason);
  if (result.status != 0)
    throw MachineError(reason.empty() ? strf("{} stopped with status {}", python, result.status) : reason);

  Imported imported{.description = result.output};
  for (const std::string& record : split(read_bytes(records_path, limits::kTensorBytes), '\0')) {
    if (record.size() > 1 && !record.substr(1).starts_with(importer.path().string()))
      imported.records.push_back({static_cast<ImportRecord::Kind>(record[0]), record.substr(1)});
  }
  return imported;
}

}  // namespace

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
  ImportCache cache(strf("{} in {} by {} from {}", shell_line(arguments),
                         is_same_anywhere ? "" : std::filesystem::current_path().string(),
                         file_identity(python), shell_line(importer.python.package_folders())),
                    importer.uses_cache);
  std::optional<Imported> imported = cache.find();
  if (!imported) {
    imported = run_importer(python, arguments);
    if (importer.uses_cache) cache.store(*imported);
  }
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
  ImportOutcome outcome{.description =
                            import_description(question, {python, files, presenters, !question.no_cache})};
  const Model model = instantiate(parse_description(outcome.description, question.source));
  outcome.parameter_count =
      build_graph(model, {.batch = 2, .input = model.trainer.training.input, .with_loss = false})
          .parameter_count();
  if (!model.description->assumed_loss.empty())
    outcome.findings.push_back({FindingCode::assumed_loss, model.description->assumed_loss});
  if (question.output.empty()) return outcome;
  outcome.output = files.write({{.path = question.output, .bytes = outcome.description}})[0];
  if (const auto warning = warn_unless_named_as_yaml(question.output)) outcome.findings.push_back(*warning);
  return outcome;
}

}  // namespace plan
