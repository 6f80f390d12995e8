#include "workflow/importing.hpp"

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/temporary_folder.hpp"
#include "model/graph.hpp"

namespace plan {

bool is_import_source(const std::string& source) {
  return !is_file(source) && (source.starts_with("torchvision:") || source.starts_with("timm:") ||
                              source.starts_with("mmseg:") || has_text(source, ".py:"));
}

std::string import_description(const ImportQuestion& question, const PythonEnvironment& python,
                               RunFiles& files, const std::string& own_config) {
  const std::string& source = question.source;
  if (!is_import_source(source)) {
    throw InputError(
        strf("cannot import {}; write torchvision:NAME, timm:NAME, mmseg:CONFIG or FILE.py:CALLABLE",
             in_quotes(source)));
  }
  if (python.executable().empty())
    throw MachineError("importing needs a Python with PyTorch; name one with --python");
  files.add(RunFiles::Input{.path = source.substr(0, source.rfind(':')), .role = "the module's source"});
  const TemporaryFolder importer;
  importer.unpack("python/gpuplan/importer/", "gpuplan_importer");
  const std::string list_path = importer.path() / "files-read";
  importer.write(list_path, "");
  Strings command = {
      python.executable(), "-c",
      "import sys; sys.path[0] = sys.argv.pop(1); from gpuplan_importer.main import main; main()",
      importer.path(), "--source=" + source};
  command.push_back("--files-read=" + list_path);
  if (question.input) command.push_back("--input=" + format_size(*question.input));
  for (const auto& [name, value] : question.parameters) command.push_back(strf("--set={}={}", name, value));
  // It prints the description, or the reason it gave up.
  const ProgramResult result = run_program(command, true);
  if (result.status == 0) {
    for (const std::string& path : split(read_bytes(list_path, limits::kTensorBytes), '\0')) {
      if (!same_file(path, own_config))
        files.add(RunFiles::Input{.path = path, .role = "a file that the module loads"});
    }
    return result.output;
  }
  const std::string reason(trim(result.output));
  if (result.status == 2) throw InputError(reason);
  throw MachineError(reason.empty() ? strf("{} stopped with status {}", python.executable(), result.status)
                                    : reason);
}

ImportOutcome import_model(const ImportQuestion& question) {
  RunFiles files;
  files.add(RunFiles::Output{.path = question.output, .flag = "--output"});
  ImportOutcome outcome{.description =
                            import_description(question, PythonEnvironment(question.python), files)};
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
