#include "config/syntax/child_config.hpp"

#include <filesystem>

namespace plan {
namespace {

MergedPointer written_as(const std::string& source) {
  return std::make_shared<Merged>(Merged{.literal = {.kind = Literal::Kind::computed, .text = source}});
}

// `own` is what the file's variable already holds at `target`, if anything.
std::string assignments(const std::string& target, const Merged& value, const Merged* own) {
  if (own == nullptr || value.literal.kind != Literal::Kind::map)
    return strf("{} = {}\n", target, python_source(value));
  if (own->literal.kind != Literal::Kind::map) {
    throw InputError(own->where,
                     strf("an inherited part of {} has to change. Use --output to write a child config",
                          in_quotes(target)));
  }
  std::string text;
  for (const Merged::Part& part : value.parts) {
    const auto has_name = [&](const Merged::Part& other) { return other.name == part.name; };
    const auto inner = std::find_if(own->parts.begin(), own->parts.end(), has_name);
    text += assignments(target.empty() ? part.name : strf("{}['{}']", target, part.name), *part.value,
                        inner == own->parts.end() ? nullptr : inner->value.get());
  }
  return text;
}

}  // namespace

PythonOverrides::PythonOverrides(const Merged& inherited)
    : values_(deep_copy(inherited)), overrides_{.literal = {.kind = Literal::Kind::map}} {}

void PythonOverrides::restate(const std::string& key, const MergedPointer& value) {
  Merged* holder = &overrides_;
  Merged* inherited = values_.get();
  const Strings names = split(key, '.');
  for (const std::string& name : names) {
    Merged::Part* old = inherited == nullptr ? nullptr : inherited->find(name);
    const bool is_list = old != nullptr && old->value->literal.kind == Literal::Kind::list;
    if (holder->find(name) == nullptr)
      holder->parts.push_back(
          {.name = name, .value = std::make_shared<Merged>(Merged{.literal = {.kind = Literal::Kind::map}})});
    MergedPointer& place = holder->find(name)->value;
    if (&name == &names.back() || is_list) {
      place = &name == &names.back() ? value : old->value;
      return;
    }
    holder = place.get();
    inherited = old == nullptr ? nullptr : old->value.get();
  }
}

void PythonOverrides::set(const std::string& key, const std::string& source) {
  const MergedPointer value = written_as(source);
  if (Merged::Part* part = values_->find_path(key)) part->value = value;
  restate(key, value);
}

void PythonOverrides::set_records(const std::string& key, const std::string& field, const Strings& sources) {
  const MergedPointer list = values_->find_path(key)->value;
  const std::vector<Merged::Part> old = std::move(list->parts);
  list->parts.clear();
  for (size_t i = 0; i < sources.size(); ++i) {
    list->parts.push_back(
        {.name = std::to_string(i), .value = deep_copy(*old[std::min(i, old.size() - 1)].value)});
    list->parts.back().value->find(field)->value = written_as(sources[i]);
  }
  restate(key, list);
}

std::string PythonOverrides::statements(const Merged& own) const { return assignments("", overrides_, &own); }

std::string base_line(const Document& parent, const std::string& child_path) {
  namespace fs = std::filesystem;
  const fs::path folder = fs::weakly_canonical(fs::absolute(child_path).parent_path());
  const std::string path =
      (fs::weakly_canonical(fs::absolute(parent.path).parent_path()) / fs::path(parent.path).filename())
          .lexically_relative(folder);
  if (path.find_first_of("\\\n\r,") != std::string::npos || (has_text(path, "'") && has_text(path, "\""))) {
    throw InputError({parent.path},
                     "this path cannot be written into a child config as plain text; rename the file");
  }
  const std::string quoted = strf("{0}{1}{0}", has_text(path, "'") ? '"' : '\'', path);
  return parent.syntax == Syntax::python ? strf("_base_ = [{}]\n", quoted) : strf("_BASE_: {}\n", quoted);
}

}  // namespace plan
