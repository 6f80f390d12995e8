#include "workflow/run_files.hpp"

#include <deque>
#include <filesystem>

#include "config/syntax/document.hpp"
#include "os/interrupts.hpp"
#include "os/staged_file.hpp"

namespace plan {
namespace {

// By what they are where they exist, so that links and other spellings count, and else by where they would
// be.
bool share_a_place(const std::string& a, const std::string& b) {
  const std::string first = landing_place(a) + "/";
  const std::string second = landing_place(b) + "/";
  return same_file(a, b) || first.starts_with(second) || second.starts_with(first);
}

// An import has thousands of inputs, so the output's place is worked out by the caller, once.
void refuse_overwriting(const RunFiles::Output& output, const std::string& place,
                        const RunFiles::Input& input) {
  if (output.is_correction && input.may_be_corrected) return;
  if (!same_file(place, input.path)) return;
  throw InputError(
      {output.path},
      strf("{} would overwrite {}, which this run reads. Nothing was changed; choose another path",
           output.flag, input.role));
}

bool has_size(const std::string& path, size_t bytes) {
  std::error_code error;
  return std::filesystem::file_size(path, error) == bytes;
}

bool has_bytes(const std::string& path, const std::string& bytes) {
  return is_regular_file(path) && has_size(path, bytes.size()) &&
         read_bytes(path, limits::kTensorBytes) == bytes;
}

}  // namespace

void RunFiles::add(Input input) {
  // What came through a pipe can be neither overwritten nor read again.
  if (!is_regular_file(input.path)) return;
  for (size_t i = 0; i < outputs_.size(); ++i) refuse_overwriting(outputs_[i], places_[i], input);
  inputs_.push_back(std::move(input));
}

void RunFiles::add(Output output) {
  if (output.path.empty()) return;
  const std::string place = is_stream(output.path) ? "" : landing_place(output.path);
  for (const Input& input : inputs_) refuse_overwriting(output, place, input);
  // A config that needs no change may well be read-only.
  if (!(output.is_correction && same_file(output.path, corrected_source()))) require_writable(output.path);
  for (const Output& other : outputs_) {
    if (is_stream(output.path) || is_stream(other.path) || !share_a_place(output.path, other.path)) continue;
    throw InputError(
        {output.path},
        strf("{} and {} would be written to the same place. Nothing was changed; give each its own path",
             other.flag, output.flag));
  }
  outputs_.push_back(std::move(output));
  places_.push_back(place);
}

const RunFiles::Output& RunFiles::output_at(const std::string& path) const {
  for (const Output& output : outputs_) {
    if (output.path == path) return output;
  }
  throw std::logic_error(path + " is not among this run's outputs");
}

std::string RunFiles::corrected_source() const {
  const auto source = std::find_if(inputs_.begin(), inputs_.end(), std::mem_fn(&Input::may_be_corrected));
  return source == inputs_.end() ? "" : source->path;
}

// The first of PATH.bak, PATH.bak.1, ... that is neither there nor about to be.
std::string RunFiles::free_backup_name(const std::string& path) const {
  for (int number = 0;; ++number) {
    std::string name = number == 0 ? path + ".bak" : strf("{}.bak.{}", path, number);
    const auto takes_it = [&](const Output& output) {
      return !is_stream(output.path) && share_a_place(output.path, name);
    };
    std::error_code error;
    if (!std::filesystem::exists(std::filesystem::symlink_status(name, error)) &&
        std::none_of(outputs_.begin(), outputs_.end(), takes_it))
      return name;
  }
}

void RunFiles::require_unchanged_inputs() const {
  for (const Input& input : inputs_) {
    if (!input.bytes || has_bytes(input.path, *input.bytes)) continue;
    throw InputError(
        {input.path},
        "this file was changed while plan was working on it. Nothing was written; run plan again");
  }
}

std::vector<std::optional<WrittenFile>> RunFiles::write(const std::vector<Contents>& contents) const {
  const InterruptWatch interrupts;  // Or Ctrl-C would leave the staged files behind.
  std::vector<std::optional<WrittenFile>> written;
  std::deque<StagedFile> backups;
  std::deque<StagedFile> replacements;
  bool corrects = false;
  for (const auto& [path, bytes] : contents) {
    const Output& output = output_at(path);
    corrects = corrects || output.is_correction;
    written.emplace_back(WrittenFile{.path = path});
    if (is_stream(path)) continue;
    const std::string place = landing_place(path);
    for (const Input& input : inputs_) refuse_overwriting(output, place, input);
    const std::string source = output.is_correction ? corrected_source() : "";
    const bool is_unchanged = has_bytes(place, bytes);
    if (is_unchanged && same_file(place, source)) {
      written.back().reset();
      continue;
    }
    replacements.emplace_back(path, bytes, source);
    if (is_unchanged || !is_file(place) || has_size(place, 0)) continue;
    written.back() = {.path = path, .backup = free_backup_name(path)};
    backups.emplace_back(written.back().value().backup, StagedFile::CopyOf{place});
  }
  if (corrects) require_unchanged_inputs();
  InterruptWatch::throw_if_interrupted();
  for (const auto& [path, bytes] : contents) {
    if (is_stream(path)) write_to_stream(path, bytes);
  }
  for (StagedFile& backup : backups) backup.commit();
  for (StagedFile& replacement : replacements) replacement.commit();
  return written;
}

bool is_named_as_yaml(const std::string& path) {
  return syntax_named_by(path).value_or(Syntax::yaml) == Syntax::yaml;
}

}  // namespace plan
