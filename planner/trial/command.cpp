#include "trial/command.hpp"

#include <filesystem>

#include "base/secrets.hpp"

namespace plan {
namespace {

std::string program_name(const std::string& word) { return std::filesystem::path(word).filename(); }

// With these, Python reads no sitecustomize from PYTHONPATH.
void refuse_isolated_python(const Strings& command, size_t python_at) {
  for (size_t at = python_at + 1; at < command.size() && command[at].starts_with('-'); ++at) {
    const std::string& flags = command[at];
    const size_t value_at = flags.find_first_of("-cmWX", 1);
    if (flags.find_first_of("IES") < value_at) {
      throw InputError(
          strf("with {}, Python would not start plan's hook. Leave it out of the trial's command",
               in_quotes(flags)));
    }
    if (value_at == std::string::npos) continue;
    if (flags[value_at] == 'c' || flags[value_at] == 'm') return;
    if (value_at + 1 == flags.size()) ++at;
  }
}

}  // namespace

std::string command_with(const Setting& setting) {
  return setting.batch || setting.input ? strf("with {}, the command", describe(setting)) : "the command";
}

bool has_placeholder(const Strings& command, std::string_view placeholder) {
  return std::any_of(command.begin(), command.end(),
                     [&](const std::string& word) { return has_text(word, placeholder); });
}

Strings filled_in(const TrialJob& job, const Setting& setting) {
  Strings command = job.command;
  for (std::string& word : command) {
    if (setting.batch) word = replace_all(word, kBatchPlaceholder, std::to_string(*setting.batch));
    if (const std::optional<Size>& input = setting.input) {
      word = replace_all(word, kSizePlaceholder,
                         job.size_is_one_side ? std::to_string(input->height) : format_size(*input));
      word = replace_all(word, kDepthPlaceholder, std::to_string(input->depth));
      word = replace_all(word, kHeightPlaceholder, std::to_string(input->height));
      word = replace_all(word, kWidthPlaceholder, std::to_string(input->width));
    }
    word = replace_all(word, kConfigPlaceholder, job.config_path);
  }
  return command;
}

std::string shell_line(const Strings& command) {
  Strings words;
  for (const std::string& word : command) words.push_back(shell_word(word));
  return join(words, " ");
}

void require_triable(const Strings& command) {
  const Strings start_elsewhere = {"docker",  "podman", "singularity", "apptainer", "enroot",
                                   "kubectl", "ssh",    "sudo",        "su",        "srun",
                                   "sbatch",  "qsub",   "bsub",        "tmux"};
  const std::string& first = command.at(0);
  if (has_item(start_elsewhere, program_name(first))) {
    throw InputError(
        strf("{0} would start the job where plan can neither watch it nor guard its files. Put "
             "plan inside instead: {0} ... plan try ...",
             program_name(first)));
  }
  if (!first.empty() &&
      std::all_of(first.begin(), std::find(first.begin(), first.end(), '='), is_name_character) &&
      has_text(first, "=")) {
    throw InputError(
        strf("the command gets no shell, so {} sets no variable. Put it before plan, or write "
             "'env' before it",
             in_quotes(without_secrets(command)[0])));
  }
  for (size_t at = 0; at < command.size(); ++at) {
    if (program_name(command[at]).starts_with("python")) return refuse_isolated_python(command, at);
  }
}

}  // namespace plan
