#include "config/syntax/merged.hpp"

#include <set>

namespace plan {
namespace {

using Kind = Literal::Kind;
using Part = Merged::Part;

constexpr const char* kBase = "_base_";

// Variables can repeat a value without end, or hold themselves.
class MergeLimit {
 public:
  void spend(const Merged& value, int depth) {
    if (++items_ > limits::kFileItems || depth > limits::kNesting) {
      throw InputError(value.where, strf("the config expands past the limit of {} items or {} levels",
                                         format_count(limits::kFileItems), limits::kNesting));
    }
    constexpr size_t kBytesPerItem = 1024;  // So that copies of a long text count too.
    items_ += static_cast<int64_t>(value.literal.text.size() / kBytesPerItem);
  }

 private:
  int64_t items_ = 0;
};

MergedPointer copied(const Merged& value, MergeLimit& limit, int depth) {
  limit.spend(value, depth);
  auto copy = std::make_shared<Merged>(value);
  for (Part& part : copy->parts) part.value = copied(*part.value, limit, depth + 1);
  return copy;
}

bool is_map(const Part& part) { return part.value->literal.kind == Kind::map; }

void put(Merged& map, Part part) {
  if (Part* known = map.find(part.name)) {
    part.name = known->name;
    *known = std::move(part);
  } else {
    map.parts.push_back(std::move(part));
  }
}

// Dicts are merged key by key, unless they say `_delete_`. Everything else is replaced.
void merge_into(Merged& base, const Merged& child) {
  for (const Part& part : child.parts) {
    if (part.name == "_delete_") continue;
    Part* inherited = base.find(part.name);
    const Part* deletes = part.value->find("_delete_");
    const bool replaces = deletes != nullptr && deletes->value->literal.text == "True";
    if (inherited != nullptr && is_map(*inherited) && is_map(part) && !replaces) {
      merge_into(*inherited->value, *part.value);
    } else {
      put(base, part);
      std::erase_if(part.value->parts, [](const Part& inner) { return inner.name == "_delete_"; });
    }
  }
}

int count_loop_variables(const Merged& value, MergeLimit& limit, int depth) {
  limit.spend(value, depth);
  int count = 0;
  for (const Part& part : value.parts)
    count += part.is_loop_variable ? 1 : count_loop_variables(*part.value, limit, depth + 1);
  return count;
}

class Evaluator {
 public:
  Evaluator(const Document& document, const std::vector<MergedPointer>& bases)
      : document_(document), lines_(document) {
    inherited_->literal.kind = variables_.literal.kind = Kind::map;
    for (const MergedPointer& base : bases) {
      const MergedPointer copy = copied(*base, limit_, 0);
      for (Part& part : copy->parts) put(*inherited_, std::move(part));
    }
  }

  MergedPointer run() {
    for (const Assignment& assignment : document_.assignments) {
      if (assignment.target != kBase) apply(assignment);
    }
    // Both are copied, so that no two keys share a dict while they are merged.
    MergedPointer result = copied(*inherited_, limit_, 0);
    merge_into(*result, *copied(variables_, limit_, 0));
    return result;
  }

 private:
  Part* find(const std::string& path) {
    return path.starts_with(strf("{}.", kBase)) ? inherited_->find_path(path.substr(path.find('.') + 1))
                                                : variables_.find_path(path);
  }

  Merged* container(const std::string& path) {
    if (path.empty()) return &variables_;
    if (path == kBase) return inherited_.get();
    const Part* part = find(path);
    return part == nullptr || part->value->literal.kind == Kind::computed ? nullptr : part->value.get();
  }

  MergedPointer leaf(const Literal& literal, Kind kind) const {
    auto value = std::make_shared<Merged>(Merged{.where = lines_.at(literal.begin)});
    value->literal = {.kind = kind,
                      .begin = literal.begin,
                      .end = literal.end,
                      .text = literal.text,
                      .style = literal.style,
                      .quoted = literal.quoted,
                      .meaning = literal.meaning};
    if (literal.quoted) value->literal.items = literal.items;
    value->is_portable = kind != Kind::computed || !uses_variables(literal.text);
    return value;
  }

  bool uses_variables(const std::string& source) const {
    for (size_t at = 0; at < source.size(); ++at) {
      const size_t begin = at;
      while (at < source.size() && is_name_character(source[at])) ++at;
      const std::string name = source.substr(begin, at - begin);
      // A dot is taken for a module's, whose import the other file lacks.
      const bool is_module = at > begin && at < source.size() && source[at] == '.' && !to_number(name);
      if (names_.contains(name) || name == kBase || is_module) return true;
    }
    return false;
  }

  Part reference(const Literal& literal) {
    std::string text = literal.text;
    if (text.starts_with("{{") && text.ends_with("}}"))
      text = trim(std::string_view(text).substr(2, text.size() - 4));
    const std::string path = path_in(text);
    if (loop_ && path == loop_->name) return *loop_;
    const Part* found = path.empty() ? nullptr : find(path);
    if (found == nullptr) {
      Part unknown{.value = leaf(literal, Kind::computed)};
      unknown.value->is_portable = unknown.value->is_portable && path.empty();
      return unknown;
    }
    return {
        .value = found->value, .use = TextSpan{document_.path, literal.begin, literal.end}, .variable = path};
  }

  // It is followed where the element uses the loop's variable once, as it is.
  Part comprehension(const Literal& literal) {
    const Literal& element = literal.items[0];
    Part source = evaluate(literal.items[1]);
    if (loop_ || source.value->literal.kind != Kind::list) return {.value = leaf(literal, Kind::computed)};
    source.name = element.name;
    source.is_loop_variable = true;
    loop_ = source;
    const bool is_new_name = names_.insert(element.name).second;
    Part each = evaluate(element);
    if (is_new_name) names_.erase(element.name);
    loop_.reset();
    if (count_loop_variables(*each.value, limit_, 0) != 1) return {.value = leaf(literal, Kind::computed)};
    Part whole{.value = leaf(literal, Kind::list)};
    each.name = "0";
    whole.value->parts = {each};
    whole.value->loop_variable = element.name;
    return whole;
  }

  // False where something unknown is unpacked into the map.
  bool fill(Merged& map, const Literal& literal) {
    for (const Literal& item : literal.items) {
      Part part = evaluate(item);
      part.name = item.name;
      if (!item.name.empty()) {
        put(map, std::move(part));
        continue;
      }
      if (!is_map(part)) return false;
      for (const Part& unpacked : std::vector(part.value->parts)) put(map, unpacked);
    }
    return true;
  }

  Part evaluate(const Literal& literal) {
    if (literal.style == Literal::Style::repeated) return comprehension(literal);
    if (literal.kind == Kind::computed) return reference(literal);
    Part part{.value = leaf(literal, literal.kind)};
    if (literal.kind == Kind::map &&
        (literal.style == Literal::Style::called || !fill(*part.value, literal))) {
      part.value = leaf(literal, Kind::computed);
      part.value->is_portable = false;
    }
    for (size_t i = 0; literal.kind == Kind::list && !literal.quoted && i < literal.items.size(); ++i) {
      part.value->parts.push_back(evaluate(literal.items[i]));
      part.value->parts.back().name = std::to_string(i);
      part.value->is_rebuilt = part.value->is_rebuilt || part.value->parts.back().use;
    }
    return part;
  }

  // Every variable that holds the value sees the change.
  void make_unknown(const std::string& target, const Literal& statement) {
    for (std::string path = target; !path.empty(); path.erase(has_text(path, ".") ? path.rfind('.') : 0)) {
      const Part* part = find(path);
      if (part == nullptr) continue;
      *part->value = *leaf(statement, Kind::computed);
      part->value->is_portable = false;
      return;
    }
  }

  void apply(const Assignment& assignment) {
    const std::string& target = assignment.target;
    const std::string name = last_name(target);
    Merged* holder = container(target.substr(0, has_text(target, ".") ? target.rfind('.') : 0));
    Merged* own = container(target);
    const bool has_parts =
        own != nullptr && (own->literal.kind == Kind::map || own->literal.kind == Kind::list);
    if (assignment.kind == Assignment::Kind::update && has_parts && fill(*own, assignment.value)) return;
    const bool has_place =
        holder != nullptr && (holder->literal.kind == Kind::map || holder->find(name) != nullptr);
    if (!has_place || (assignment.kind != Assignment::Kind::set && has_parts))
      return make_unknown(target, assignment.value);
    Part part = assignment.kind == Assignment::Kind::set
                    ? evaluate(assignment.value)
                    : Part{.value = leaf(assignment.value, Kind::computed)};
    part.value->is_portable = part.value->is_portable && assignment.kind == Assignment::Kind::set;
    part.name = name;
    put(*holder, std::move(part));
    holder->is_rebuilt = holder->literal.kind == Kind::list;
    if (holder == &variables_) names_.insert(name);
  }

  const Document& document_;
  LineIndex lines_;
  MergeLimit limit_;
  MergedPointer inherited_ = std::make_shared<Merged>();
  Merged variables_;
  std::set<std::string> names_;
  std::optional<Part> loop_;
};

bool holds_parts(const Merged& value) {
  return value.literal.kind == Kind::map || (value.literal.kind == Kind::list && !value.literal.quoted);
}

Literal with_items(const Merged& value) {
  Literal literal = value.literal;
  for (size_t i = 0; literal.kind == Kind::list && i < value.parts.size(); ++i)
    literal.items.push_back(with_items(*value.parts[i].value));
  return literal;
}

void add_entries(const Merged& holder, const std::string& prefix, Document& sink) {
  for (const Part& part : holder.parts) {
    const Merged& value = *part.value;
    if (holder.literal.kind == Kind::list && !holds_parts(value) && value.literal.kind != Kind::computed)
      continue;
    Entry entry{.key = prefix + part.name,
                .value = with_items(value),
                .where = value.where,
                .is_shared = value.is_rebuilt,
                .use = part.use,
                .variable = part.variable};
    if (value.is_rebuilt && !entry.use)
      entry.use = {value.where.file, value.literal.begin, value.literal.end};
    add_entry(sink, std::move(entry));
    add_entries(value, strf("{}{}.", prefix, part.name), sink);
  }
}

const Merged* loop_source(const Merged& value) {
  for (const Part& part : value.parts) {
    if (const Merged* source = part.is_loop_variable ? part.value.get() : loop_source(*part.value))
      return source;
  }
  return nullptr;
}

std::string source_within(const Merged& value, size_t indent, const std::string& loop_variable) {
  const Literal& literal = value.literal;
  if (!value.is_portable) {
    throw InputError(value.where, strf("{} is computed, so a child config cannot restate the list around it",
                                       in_quotes(trim(literal.text))));
  }
  if (literal.quoted) return strf("{0}{1}{0}", has_text(literal.text, "'") ? '"' : '\'', literal.text);
  if (!holds_parts(value)) return replace_all(literal.text, "\r\n", "\n");
  constexpr size_t kIndent = 4;
  constexpr size_t kColumns = 100;
  const std::string& variable = value.loop_variable.empty() ? loop_variable : value.loop_variable;
  const bool has_names = std::all_of(value.parts.begin(), value.parts.end(), [](const Part& part) {
    return !part.name.empty() && !is_digit(part.name[0]) &&
           std::all_of(part.name.begin(), part.name.end(), is_name_character);
  });
  Strings items;
  for (const Part& part : value.parts) {
    const std::string source =
        part.is_loop_variable ? variable : source_within(*part.value, indent + kIndent, variable);
    items.push_back(literal.kind == Kind::list ? source
                    : has_names                ? strf("{}={}", part.name, source)
                                               : strf("'{}': {}", part.name, source));
  }
  if (!value.loop_variable.empty())
    return strf("[{} for {} in {}]", items[0], variable, source_within(*loop_source(value), indent, ""));
  const bool is_tuple = literal.kind == Kind::list && literal.text.starts_with('(');
  const std::string open = literal.kind == Kind::map ? (has_names ? "dict(" : "{") : is_tuple ? "(" : "[";
  const char close = open.back() == '(' ? ')' : open == "{" ? '}' : ']';
  const std::string line = join(items, ", ") + (is_tuple && items.size() == 1 ? "," : "");
  if (indent + line.size() < kColumns && !has_text(line, "\n")) return open + line + close;
  const std::string margin = "\n" + std::string(indent + kIndent, ' ');
  return strf("{}{}{},\n{}{}", open, margin, join(items, "," + margin), std::string(indent, ' '), close);
}

}  // namespace

Part* Merged::find(const std::string& name) {
  const int64_t from_end = literal.kind == Kind::list ? to_integer(name).value_or(0) : 0;
  const std::string wanted = from_end < 0 ? std::to_string(std::ssize(parts) + from_end) : name;
  const auto found =
      std::find_if(parts.begin(), parts.end(), [&](const Part& part) { return part.name == wanted; });
  return found == parts.end() ? nullptr : &*found;
}

Part* Merged::find_path(const std::string& path) {
  const size_t dot = path.find('.');
  Part* first = find(path.substr(0, dot));
  return first == nullptr || dot == std::string::npos ? first : first->value->find_path(path.substr(dot + 1));
}

MergedPointer merged_values(const Document& document, const std::vector<MergedPointer>& bases) {
  return Evaluator(document, bases).run();
}

MergedPointer deep_copy(const Merged& value) {
  MergeLimit limit;
  return copied(value, limit, 0);
}

std::vector<Entry> merged_entries(const Merged& root) {
  Document sink;
  add_entries(root, "", sink);
  return std::move(sink.entries);
}

std::string python_source(const Merged& value, size_t indent) { return source_within(value, indent, ""); }

}  // namespace plan
