// The values that a Python file's statements set, and which of them are left in the end.
#include <utility>
#include "config/syntax/literal_reader.hpp"
#include "config/syntax/python/uses.hpp"

namespace plan::python {
namespace {

using Kind = Literal::Kind;

// What argparse's results are usually called.
constexpr const char* kParsedArguments = "args";

// The offsets of the variables that a value is made of, where a merged config would follow them.
void collect_references(const Literal& value, std::set<size_t>& offsets) {
  if (value.kind == Kind::computed && !path_in(value.text).empty()) offsets.insert(value.begin);
  const bool is_plain_map =
      value.kind == Kind::map && value.style != Literal::Style::called &&
      std::ranges::none_of(value.items, [](const Literal& item) { return item.name.empty(); });
  for (size_t i = 0; (is_plain_map || value.kind == Kind::list) && i < value.items.size(); ++i)
    collect_references(value.items[i], offsets);
}

class PythonReader : public LiteralReader {
 public:
  explicit PythonReader(Document& document)
      : LiteralReader(document, &document),
        document_(document),
        entries_(document.entries),
        lines_(document),
        module_(split_statements(document)),
        uses_(module_) {}

  void read() {
    for (const Statement& statement : module_.statements) {
      statement_ = &statement;
      const std::vector<Target> targets = targets_of(statement);
      for (const Target& target : targets) set(target, targets);
      if (std::ranges::none_of(targets, &Target::is_assigned)) read_expression();
    }
    document_.effects = uses_.effects(plain_references_);
    std::erase_if(entries_, [&](const Entry& entry) { return replaced_.contains(&entry - entries_.data()); });
  }

 private:
  size_t start() const { return statement_->tokens[0].begin; }
  size_t end() const { return statement_->tokens.back().end(); }
  const Scope& scope() const { return module_.scopes[statement_->scope]; }

  // Within a function, a part of an outer variable is listed under the function.
  std::string key_for(const std::string& path) const {
    return path.starts_with("self.") ? uses_.key_of(path, *statement_) : scope().prefix + path;
  }

  Literal computed_from(size_t begin, size_t stop) const {
    constexpr size_t kLongestShown = 200;
    return {Kind::computed, begin, stop, source_.substr(begin, std::min(stop - begin, kLongestShown))};
  }

  // Keywords on the way become computed entries under `key`.
  void skip_to(size_t stop, const std::string& key) {
    while (at_ < stop && skip_expression(",;:\n", key) < stop) ++at_;
  }

  Literal value_of(Tokens tokens, const std::string& key) {
    at_ = tokens[0].begin;
    Literal literal = bare_value(key, 0);
    if (at_ == tokens.back().end()) return literal;
    skip_to(tokens.back().end(), key);
    return {Kind::computed, tokens[0].begin, tokens.back().end(),
            source_.substr(tokens[0].begin, tokens.back().end() - tokens[0].begin)};
  }

  // Only a merged config has a use for these, and it takes nothing from a class or a function.
  void note(Assignment::Kind kind, const std::string& path, Literal value) {
    if (statement_->scope != 0) return;
    if (!statement_->is_conditional) collect_references(value, plain_references_);
    document_.assignments.push_back(
        {statement_->is_conditional ? Assignment::Kind::unknown : kind, path, std::move(value)});
  }

  void set(const Target& target, const std::vector<Target>& all) {
    if (target.path.empty()) return;
    const std::string key = key_for(target.path);
    const size_t first_entry = entries_.size();
    if (target.value.empty()) {
      if (target.is_assigned) record(key, start(), [&] { return computed_from(start(), end()); });
      if (target.is_assigned || !live_within(key).empty())
        note(Assignment::Kind::unknown, target.path, computed_from(start(), end()));
      return settle(target.path, first_entry, false);
    }
    Literal value = record(key, start(), [&] { return value_of(target.value, key); });
    // PyTorch refuses a change to a loader's batch once it has been made.
    const bool is_loader =
        value.kind == Kind::map && value.text.substr(0, value.text.find('(')).ends_with("Loader");
    for (size_t i = first_entry; is_loader && i < entries_.size(); ++i) entries_[i].role = Entry::Role::flag;
    // In `a = b = {}` there is one dict.
    const Target& first =
        *std::ranges::find(all, target.value.data(), [](const Target& each) { return each.value.data(); });
    if (&first != &target && !value.items.empty() && !first.path.empty()) {
      value = {Kind::computed, value.begin, value.end,
               source_.substr(first.tokens[0].begin, first.tokens.back().end() - first.tokens[0].begin)};
    }
    note(Assignment::Kind::set, target.path, std::move(value));
    settle(target.path, first_entry, true);
  }

  // The default of `add_argument("--name", default=8)` is the entry args.name.
  void read_option() {
    const size_t first_entry = entries_.size();
    const Literal call = arguments("", 1);
    entries_.resize(first_entry);
    std::string name;
    const Literal* fallback = nullptr;
    for (const Literal& argument : call.items) {
      const bool names_it =
          argument.name.empty() ? name.empty() && argument.text.starts_with("--") : argument.name == "dest";
      if (names_it) name = replace_all(argument.text.substr(argument.name.empty() ? 2 : 0), "-", "_");
      if (argument.name == "default") fallback = &argument;
    }
    if (!name.empty() && fallback != nullptr)
      record(strf("{}.{}", kParsedArguments, name), start(), [&] { return *fallback; });
  }

  void read_update(const std::string& object, const Strings& keys) {
    const size_t first_entry = entries_.size();
    Literal changes = arguments(key_for(object), 1);
    changes.text = computed_from(start(), at_).text;
    note(Assignment::Kind::update, object, std::move(changes));
    for (const std::string& key : keys) settle(strf("{}.{}", object, key), first_entry, true);
  }

  void read_expression() {
    const Tokens tokens = statement_->tokens;
    const Path callee = path_at(tokens, 0);
    const bool is_call = !statement_->is_header && callee.end < tokens.size() && tokens[callee.end].is("(");
    const std::string method = is_call ? last_name(callee.text) : "";
    const std::string object = callee.text.substr(0, callee.text.rfind('.'));
    const size_t first_entry = entries_.size();
    at_ = is_call ? tokens[callee.end].end() : start();
    if (method == "add_argument" || method == "set_defaults") {
      method == "add_argument" ? read_option() : void(arguments(kParsedArguments, 1));
      for (size_t i = first_entry; i < entries_.size(); ++i) entries_[i].role = Entry::Role::flag;
    } else if (const std::optional<Strings> keys = updated_keys(*statement_)) {
      read_update(object, *keys);
    } else if (method == "update") {
      // MMEngine's configs update a dict from another, which merging follows.
      Literal changes = arguments(key_for(object), 1);
      changes.text = computed_from(start(), at_).text;
      for (size_t i = first_entry; i < entries_.size(); ++i) entries_[i].value.kind = Kind::computed;
      note(Assignment::Kind::update, object, std::move(changes));
    } else {
      at_ = start();
      const std::string& inner = module_.scopes[statement_->inner_scope].prefix;
      const std::string key = !statement_->is_header         ? key_for(callee.text)
                              : statement_->inner_scope != 0 ? inner
                                                             : scope().prefix;
      skip_to(end(), key.ends_with('.') ? key.substr(0, key.size() - 1) : key);
    }
  }

  std::vector<size_t> live_within(const std::string& key) const {
    std::vector<size_t> found;
    if (live_.contains(key)) found.push_back(live_.at(key));
    const std::string inside = key + ".";
    for (auto each = live_.lower_bound(inside); each != live_.end() && each->first.starts_with(inside);
         ++each)
      found.push_back(each->second);
    return found;
  }

  void make_unknown(Entry& entry) const {
    entry.value.kind = Kind::computed;
    entry.cause_line = lines_.at(start()).line;
  }

  void make_all_unknown(const std::string& key, size_t first_entry) {
    for (size_t i = first_entry; i < entries_.size(); ++i) {
      if (is_within(entries_[i].key, key)) make_unknown(entries_[i]);
    }
  }

  // The statement has set `path`, and its entries start at `first_entry`. What was there before is gone if
  // this is sure to happen and nothing has read it since. Otherwise either may be the value that counts.
  void settle(const std::string& path, size_t first_entry, bool is_written_out) {
    const std::string key = key_for(path);
    const std::vector<size_t> older = live_within(key);
    const bool is_in_other_method =
        path.starts_with("self.") && !scope().prefix.ends_with(".__init__.") && !older.empty();
    // What an instance sets hides its class's, whichever comes first in the file.
    const bool is_hidden = !path.starts_with("self.") && set_by_instances_.contains(key);
    if (path.starts_with("self.")) set_by_instances_.insert(key);
    // Whether and when a function changes a variable of the file's cannot be seen.
    const bool is_outer = scope().is_in_function && uses_.key_of(path, *statement_) != key;
    const bool is_sure = is_written_out && !is_in_other_method && !is_hidden && !is_outer &&
                         (!statement_->is_conditional || (statement_->is_for_main && older.empty()));
    std::map<std::string, size_t> newer;
    for (size_t i = first_entry; i < entries_.size(); ++i) {
      if (!is_within(entries_[i].key, key)) continue;
      // A dict may have a key twice, or get it again from what is unpacked into it.
      if (const auto [repeated, is_new] = newer.try_emplace(entries_[i].key, i); !is_new) {
        replaced_.insert(std::exchange(repeated->second, i));
        if (entries_[i].value.kind == Kind::map) make_all_unknown(entries_[i].key, first_entry);
      }
      const bool is_only_value =
          older.empty() && !has_text(path, ".") && (scope().is_in_function || entries_[i].key != key);
      if (!is_sure && !is_only_value) make_unknown(entries_[i]);
    }
    for (const size_t index : older) {
      Entry& old = entries_[index];
      const auto successor = newer.find(old.key);
      const bool is_gone = is_sure && !uses_.is_read(old.key, old.value.end, end());
      if (is_gone || successor != newer.end()) {
        replaced_.insert(index);
        live_.erase(old.key);
      }
      if (!is_gone) make_unknown(successor == newer.end() ? old : entries_[successor->second]);
    }
    for (const auto& [name, index] : newer) live_[name] = index;
    // An item of a list has no entry of its own.
    if (const auto list = live_.find(key.substr(0, key.rfind('.')));
        has_text(key, ".") && list != live_.end()) {
      if (entries_[list->second].value.kind == Kind::list) make_unknown(entries_[list->second]);
    }
  }

  Document& document_;
  std::vector<Entry>& entries_;
  LineIndex lines_;
  const Module module_;
  const Uses uses_;
  const Statement* statement_ = nullptr;
  std::map<std::string, size_t> live_;  // The entry that holds each key now.
  std::set<size_t> replaced_;
  std::set<std::string> set_by_instances_;
  std::set<size_t> plain_references_;
};

}  // namespace
}  // namespace plan::python

namespace plan {

void read_python(Document& document) { python::PythonReader(document).read(); }

}  // namespace plan
