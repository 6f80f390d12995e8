#include "config/syntax/editor.hpp"

#include <filesystem>

namespace plan {
namespace {

std::string parent_of(const std::string& key) { return key.substr(0, key.rfind('.')); }

std::string folder_of(const std::string& path) { return std::filesystem::absolute(path).parent_path(); }

}  // namespace

Editor::Editor(const Config& config, std::string path, bool list_needs_comma, std::string override_form)
    : config_(config),
      path_(std::move(path)),
      list_needs_comma_(list_needs_comma),
      makes_child_(config.inherits() && !config.is_script() && !same_file(path_, config.document().path)),
      override_form_(config.is_composed() ? "KEY=VALUE" : std::move(override_form)) {
  if (config.merged() != nullptr && !config.is_script()) python_.emplace(*config.merged());
}

bool Editor::can_override(const Entry& entry) const {
  return config_.is_script() ? !override_form_.empty() : config_.can_override(entry);
}

void Editor::note(const Entry& entry, const Datum& datum) {
  const Document& holder = config_.document_of(entry);
  const Literal& value = entry.value;
  if (holds(value, datum) && entry.is_shared) return;
  const bool is_scattered = entry.is_shared && value.kind == Literal::Kind::list && entry.command < 0;
  const bool is_under_script = config_.is_script() && entry.command < 0;
  if (entry.is_shared && !entry.use && !(python_ && makes_child_) && !is_under_script) {
    throw InputError(entry.where, strf("{} shares its value with another key, which would change with it",
                                       in_quotes(entry.key)));
  }
  std::vector<Splice> splices =
      is_scattered ? std::vector<Splice>{{value.begin, value.end, spelled(datum, holder.syntax)}}
                   : splices_for(entry.is_shared && entry.command >= 0
                                     ? Document{.text = {value.text}, .syntax = Syntax::shell}
                                     : holder,
                                 value, datum, list_needs_comma_);
  if (splices.empty()) return;
  if (&holder != &config_.document() && !can_override(entry)) {
    throw InputError(entry.where, strf("{} runs with the value in this file, and plan writes only {}",
                                       in_quotes(entry.key), in_quotes(config_.document().path)));
  }
  if (value.begin == value.end) throw InputError(entry.where, strf("{} has no value", in_quotes(entry.key)));
  std::string after = text_after(value, splices);
  if (is_scattered && value.text.starts_with('(')) after = strf("({})", after.substr(1, after.size() - 2));
  changes.push_back({.key = entry.key, .before = value.text, .after = after, .where = entry.where});
  if (value.style == Literal::Style::dashed) after = spelled(datum, holder.syntax);
  edits_.push_back({&entry, std::move(splices), value.quoted ? strf("'{}'", after) : after});
}

void Editor::set(const Entry& entry, const Datum& datum) {
  const bool is_variable = python_ && !has_text(entry.key, ".");
  if (is_variable && !config_.missing_bases().empty() && !holds(entry.value, datum)) {
    throw InputError(entry.where,
                     strf("{} is only a variable, and what runs may be in a base that cannot be read. "
                          "Put the config beside its bases",
                          in_quotes(entry.key)));
  }
  note(entry, datum);
  // A variable has already been baked into the values that use it.
  for (const Entry& user : config_.entries()) {
    if (is_variable && user.variable == entry.key && user.where.file == entry.where.file &&
        user.value.begin == entry.value.begin)
      note(user, datum);
  }
}

void Editor::set_records(const Entries& fields, const Datum& numbers) {
  const std::string key = parent_of(parent_of(fields[0]->key));
  const Entry* list = config_.entry_at(key);
  const auto is_in_list = [&](const Entry* field) {
    return field->key.starts_with(key + ".") && field->value.kind == Literal::Kind::scalar;
  };
  if (list == nullptr || list->value.items.size() != fields.size() ||
      !std::all_of(fields.begin(), fields.end(), is_in_list))
    throw InputError(fields[0]->where, "these scales are not in a list of their own");
  std::vector<const Literal*> literals;
  Strings before;
  Strings after;
  bool is_plain = !list->is_shared && is_own(list->where.file);
  for (const Entry* field : fields) {
    literals.push_back(&field->value);
    before.push_back(field->value.text);
    is_plain = is_plain && !field->use && field->value.begin > list->value.begin &&
               field->value.end < list->value.end;
  }
  const std::vector<Datum> items = numbers.items.value_or(std::vector<Datum>());
  if (std::equal(literals.begin(), literals.end(), items.begin(), items.end(),
                 [](const Literal* literal, const Datum& number) { return holds(*literal, number); }))
    return;
  for (const Datum& number : items) after.push_back(spelled_as_float(number.number));
  changes.push_back({.key = strf("{}.*.{}", key, last_name(fields[0]->key)),
                     .before = join(before, ", "),
                     .after = join(after, ", "),
                     .where = list->where});
  if (is_plain) {
    for (Splice& splice : splices_for_records(config_.document(), list->value, literals, items))
      splices_.push_back(std::move(splice));
  } else if (python_) {
    python_->set_records(key, last_name(fields[0]->key), after);
  } else {
    changes.pop_back();
    throw InputError(list->where, strf("these scales are in this file, and plan writes only {}",
                                       in_quotes(config_.document().path)));
  }
}

// It joins the command's other overrides, where there are any.
void Editor::add_pair(const std::string& key, const std::string& source) {
  const ShellCommand* command = config_.job_command();
  if (command == nullptr || override_form_.empty())
    throw InputError({config_.document().path},
                     strf("plan does not know how this command overrides {}", in_quotes(key)));
  const bool has_pairs = command->pairs_end != 0;
  std::string form = override_form_;
  if (has_pairs || !added_pairs_.empty()) form.erase(0, form.find("KEY"));
  std::string value = replace_all(source, " ", "");
  if (value.starts_with('\'') || value.starts_with('"')) value = value.substr(1, value.size() - 2);
  if (value == "true" || value == "false") value = capitalized(value);
  const size_t at = has_pairs ? command->pairs_end : command->end;
  form.erase(form.find("VALUE"));
  added_pairs_.push_back(
      {at, at, strf(" {}{}", replace_all(form, "KEY", shell_word(key)), shell_word(value))});
}

void Editor::override_with(const std::string& key, const std::string& source) {
  if (config_.is_script()) return add_pair(key, source);
  if (python_) return python_->set(key, source);
  yaml_.emplace_back(key, source);
}

void Editor::add_key(const std::string& key, const Datum& datum) {
  const std::string source = spelled(datum, config_.settings().syntax);
  override_with(key, source);
  changes.push_back({.key = key, .after = source, .where = {config_.document().path}});
}

void Editor::add_flag(const ShellCommand& command, const std::string& flag,
                      const std::optional<Datum>& datum) {
  const std::string value = datum ? spelled(*datum, Syntax::shell) : "";
  const size_t at = command.bare_pairs_begin != 0 ? command.bare_pairs_begin : command.end;
  added_flags_.push_back({at, at, strf(" {}{}{}", flag, !datum || flag.ends_with('=') ? "" : " ", value)});
  changes.push_back({.key = flag, .after = datum ? value : "true", .where = {config_.document().path}});
}

void Editor::remove_switch(const Entry& entry) {
  if (entry.is_shared || entry.value.begin != entry.value.end)
    throw InputError(entry.where, strf("{} has to go. Remove it yourself", in_quotes(entry.key)));
  const size_t begin = entry.value.end - entry.key.size();
  const bool has_space = begin > 0 && config_.document().text.content[begin - 1] == ' ';
  splices_.push_back({begin - (has_space ? 1 : 0), entry.value.end, ""});
  changes.push_back({.key = entry.key, .before = "true", .after = "false", .where = entry.where});
}

// Whether every place where a variable stands for the edit's literal is being given the same value.
bool Editor::moves_nothing_else(const Edit& edit) const {
  if (edit.entry->is_shared) return false;
  if (!python_ || !edit.entry->use) return true;
  return std::all_of(config_.entries().begin(), config_.entries().end(), [&](const Entry& user) {
    if (!user.use || user.where.file != edit.entry->where.file || user.value.begin != edit.entry->value.begin)
      return true;
    return std::any_of(edits_.begin(), edits_.end(), [&](const Edit& other) {
      return other.entry->use && other.entry->use->begin == user.use->begin && other.after == edit.after;
    });
  });
}

void Editor::place(const Edit& edit) {
  const Entry& entry = *edit.entry;
  const auto splice_once = [&](const std::vector<Splice>& splices) {
    if (std::search(splices_.begin(), splices_.end(), splices.begin(), splices.end()) == splices_.end())
      splices_.insert(splices_.end(), splices.begin(), splices.end());
  };
  if (is_own(entry.where.file) && moves_nothing_else(edit)) return splice_once(edit.splices);
  if (entry.use && is_own(entry.use->file)) {
    if (config_.is_script() && edit.after.find_first_of(" ()") != std::string::npos)
      throw InputError(entry.where, strf("{} shares its value with another key, which would change with it",
                                         in_quotes(entry.key)));
    return splice_once({{entry.use->begin, entry.use->end, edit.after}});
  }
  if (config_.is_script()) return add_pair(entry.key, edit.after);
  // Whoever reads the child should not find the old value under its usual name.
  const Entry* variable = has_text(entry.variable, ".") ? nullptr : config_.entry_at(entry.variable);
  if (variable != nullptr && !is_own(variable->where.file) && variable->value.text == entry.value.text)
    override_with(entry.variable, edit.after);
  override_with(entry.key, edit.after);
}

Editor::Result Editor::finish() {
  for (const Edit& edit : edits_) place(edit);
  const Document& source = config_.document();
  if (makes_child_ && (!changes.empty() || !same_file(folder_of(path_), folder_of(source.path)))) {
    Document child{.path = path_, .text = {base_line(source, path_)}};
    child.text.content =
        python_ ? child.text.content + python_->statements({.literal = {.kind = Literal::Kind::map}})
                : spliced(child.text.content, yaml_additions(child, yaml_));
    return {.text = child.text, .is_child = true};
  }
  // At one place, new pairs stay beside the old ones, and otherwise come last: yacs takes all that follows
  // them.
  const bool pairs_go_on = config_.job_command() != nullptr && config_.job_command()->pairs_end != 0;
  for (const auto* added :
       {pairs_go_on ? &added_pairs_ : &added_flags_, pairs_go_on ? &added_flags_ : &added_pairs_})
    splices_.insert(splices_.end(), added->begin(), added->end());
  for (Splice& splice : yaml_additions(source, yaml_)) splices_.push_back(std::move(splice));
  Text text{spliced(source.text.content, splices_), source.text.mark};
  const std::string statements = python_ ? python_->statements(*merged_values(source, {})) : "";
  const std::string line_end = line_end_of(text.content);
  if (!statements.empty())
    text.content += (text.content.ends_with('\n') ? "" : line_end) + replace_all(statements, "\n", line_end);
  return {.text = text};
}

}  // namespace plan
