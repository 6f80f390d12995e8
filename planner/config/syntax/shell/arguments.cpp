#include "config/syntax/shell/arguments.hpp"

#include "config/syntax/spellings.hpp"

namespace plan::shell {
namespace {

using Role = Entry::Role;

bool is_flag(const std::string& word) { return word.size() > 1 && word[0] == '-' && !to_number(word); }

bool is_dotted_name(const std::string& word) {
  const auto is_name = [](const std::string& part) {
    return !part.empty() && std::ranges::all_of(part, [](char c) {
      return is_name_character(c) || has_text("-/@", {&c, 1});
    });
  };
  return !word.empty() && !is_digit(word[0]) && word[0] != '-' &&
         std::ranges::all_of(split(word, '.'), is_name);
}

bool is_in_capitals(const std::string& word) {
  return is_dotted_name(word) && !has_text(word, "/") &&
         std::ranges::none_of(word, [](unsigned char letter) { return std::islower(letter) != 0; });
}

// The KEY of KEY=VALUE, without the + by which Hydra adds one; empty for any other word.
std::string key_of_pair(const std::string& word) {
  const size_t begin = std::min(word.find_first_not_of('+'), word.size());
  const std::string key = word.substr(begin, word.find('=') - begin);
  return has_text(word, "=") && is_dotted_name(key) ? key : "";
}

bool may_be_flags(const Field& field) { return std::ranges::any_of(field.value, &Piece::may_be_flags); }

bool is_number(const Field& field) { return is_known(field.value) && to_number(field.text()); }

size_t offset_of(const Field& field) {
  return !field.value.empty() && field.value[0].offset != kNowhere ? field.value[0].offset : field.word.begin;
}

// Of gpu:2 or gpu:v100:2, and of v100:2 where only GPUs are meant.
Value gpu_count_in(const std::string& flag, const Value& value) {
  const std::string text = text_of(value);
  const size_t begin = flag == "--gres" ? text.find("gpu") : 0;
  if (begin == std::string::npos) return {};
  const size_t end = std::min(text.find(',', begin), text.size());
  Value count = slice(value, text.rfind(':', end - 1) + 1, end);
  return is_known(count) && !to_integer(text_of(count)) ? Value{{.text = "1"}} : count;
}

class ArgumentReader {
 public:
  explicit ArgumentReader(const Fields& fields) : fields_(fields), words_(line_.command.words) {
    for (const Field& field : fields) {
      const std::string text = field.text();
      texts_.push_back(text);
      words_.push_back(is_flag(text)         ? text.substr(0, text.find('='))
                       : has_text(text, "=") ? text
                                             : text.substr(text.rfind('/') + 1));
    }
    script_ = find_script();
    if (script_ == fields.size()) return;
    line_.command.script = words_[script_];
    line_.command.script_path = texts_[script_];
  }

  CommandLine read() {
    for (; at_ < fields_.size(); ++at_) {
      const std::string& text = texts_[at_];
      const bool is_before_script = at_ < script_ && script_ < fields_.size();
      if (at_ == script_) {
        given_to_.clear();
      } else if (text == "--") {
        flags_have_ended_ = at_ > script_;
      } else if (is_flag(text) && !flags_have_ended_) {
        read_flag(is_before_script);
      } else if (const std::string key = key_of_pair(text); !key.empty()) {
        add({key, is_before_script ? Role::environment : Role::pair, "", offset_of(fields_[at_]),
             after(text.find('=') + 1)});
        if (!is_before_script) note_pair('=');
      } else if (at_ < script_ && launcher_named(words_[at_]) != nullptr) {
        given_to_ = words_[at_];
      } else if (is_before_script) {
        const bool names_program = at_ + 1 == script_ && given_to_ == "srun";
        if (!is_known(fields_[at_].value) && !given_to_.empty() && !names_program)
          line_.command.has_unseen_launcher_flags = true;
      } else if (starts_pair(at_, false)) {
        ++at_;
        add({text, Role::pair, "", offset_of(fields_[at_ - 1]), fields_[at_].value});
        note_pair(' ');
      } else if (at_ > script_ || (at_ > 0 && !is_known(fields_[at_].value))) {
        add({strf("${}", ++argument_count_), Role::argument, "", offset_of(fields_[at_]),
             fields_[at_].value});
      }
    }
    return std::move(line_);
  }

 private:
  // The position of the script or module among the words, or their count.
  size_t find_script() const {
    bool may_run = true;
    bool has_interpreter = false;
    for (size_t i = 0; i < words_.size(); ++i) {
      const std::string& word = words_[i];
      const bool launches = launcher_named(word) != nullptr;
      const bool is_module =
          has_interpreter && (words_[i - 1] == "-m" || words_[i - 1] == "--module") && !launches &&
          is_dotted_name(word) &&
          std::none_of(words_.begin() + static_cast<ptrdiff_t>(i), words_.end(), launcher_named);
      if (is_module || ((may_run || has_interpreter) && is_script(word))) return i;
      has_interpreter = has_interpreter || launches || fits_any(spellings().shell.interpreters, word);
      may_run = has_text(word, "=") || has_item(spellings().shell.wrappers, word);
    }
    return words_.size();
  }

  Value after(size_t position) const { return slice(fields_[at_].value, position); }

  void note_pair(char sign) {
    line_.command.pairs_end = fields_[at_].word.end;
    if (sign == ' ' && !takes_pairs_) line_.command.bare_pairs_begin = fields_[at_ - 2].word.end;
    takes_pairs_ = takes_pairs_ || sign == ' ';
  }

  // As in `train.py SOLVER.BASE_LR 0.01`, which is how yacs takes a setting from the command line.
  bool starts_pair(size_t at, bool follows_flag) const {
    if (at <= script_ || at + 1 >= fields_.size() || is_flag(texts_[at + 1]) || may_be_flags(fields_[at + 1]))
      return false;
    const std::string& key = texts_[at];
    if (is_in_capitals(key) && has_text(key, ".")) return true;
    if (follows_flag || !is_dotted_name(key) || has_text(key, "/")) return false;
    const auto names_config = [](const std::string& word) {
      return has_item(spellings().shell.config_flags, word);
    };
    return takes_pairs_ || (is_in_capitals(key) && std::ranges::any_of(words_, names_config)) ||
           (has_text(key, ".") && has_text(key, "batch") && !syntax_named_by(key) &&
            is_number(fields_[at + 1]));
  }

  void read_flag(bool is_before_script) {
    const std::string& text = texts_[at_];
    Argument flag{.key = words_[at_], .offset = offset_of(fields_[at_])};
    const KnownLauncher* launcher = launcher_named(given_to_);
    const size_t next = at_ + 1;
    if (has_text(text, "=")) {
      flag.value = after(flag.key.size() + 1);
    } else if (text.size() > 2 && text[1] != '-' && (is_digit(text[2]) || text[2] == '$')) {  // As -b1024.
      flag.key = text.substr(0, 2);
      flag.value = after(2);
    } else if (!is_before_script && has_item(spellings().shell.override_flags, text) &&
               next < fields_.size() &&
               (!key_of_pair(texts_[next]).empty() ||
                (has_text(texts_[next], ".") && is_dotted_name(texts_[next])))) {
      takes_pairs_ = key_of_pair(texts_[next]).empty();
      return;
    } else if (next == fields_.size() || next == script_ || is_flag(texts_[next]) ||
               starts_pair(next, true) || may_be_flags(fields_[next]) || !key_of_pair(texts_[next]).empty() ||
               launcher_named(words_[next]) != nullptr) {
      flag.value = fields_[at_].value;
      flag.is_switch = true;
    } else {
      read_values(flag);
    }
    if (is_before_script || (launcher != nullptr && is_launchers_own(*launcher, flag.key))) {
      flag.given_to = given_to_;
      flag.role = launcher != nullptr && !launcher->is_scheduler() ? Role::launcher : Role::wrapper;
      if (launcher != nullptr && launcher->gpus.has(flag.key))
        flag.value = gpu_count_in(flag.key, flag.value);
    }
    add(std::move(flag));
  }

  // Where a command has no script, only their names tell a launcher's flags from the program's.
  static bool is_launchers_own(const KnownLauncher& launcher, const std::string& flag) {
    return launcher.processes.has(flag) || launcher.gpus.has(flag) || has_item(launcher.machines, flag);
  }

  // One value, or several numbers.
  void read_values(Argument& flag) {
    flag.value = fields_[++at_].value;
    while (at_ + 1 < fields_.size() && is_number(fields_[at_]) && is_number(fields_[at_ + 1])) {
      flag.is_spread = true;
      flag.value.push_back({.text = " "});
      for (const Piece& piece : fields_[++at_].value) flag.value.push_back(piece);
    }
  }

  // argparse, yacs, MMEngine, Hydra and Slurm all let the last one win. Several configs are merged instead.
  void add(Argument argument) {
    const auto is_same = [&](const Argument& other) {
      return other.key == argument.key && other.role == argument.role && other.given_to == argument.given_to;
    };
    const bool is_repeated = !keys_.insert(argument.key).second;
    if (is_repeated && !has_item(spellings().shell.config_flags, argument.key))
      std::erase_if(line_.arguments, is_same);
    line_.arguments.push_back(std::move(argument));
  }

  const Fields& fields_;
  CommandLine line_;
  Strings& words_;
  Strings texts_;
  std::set<std::string> keys_;
  size_t script_ = 0;
  size_t at_ = 0;
  std::string given_to_;
  int argument_count_ = 0;
  bool flags_have_ended_ = false;
  bool takes_pairs_ = false;
};

}  // namespace

CommandLine read_command_line(const Fields& fields) { return ArgumentReader(fields).read(); }

CommandLine read_sbatch_lines(const std::string& source) {
  constexpr std::string_view kMark = "#SBATCH";
  Fields fields = {{{{.text = "sbatch"}}}};
  for (size_t at = 0; at < source.size();) {
    const size_t end = std::min(source.find('\n', at), source.size());
    const std::string_view line = std::string_view(source).substr(at, end - at);
    if (!trim(line).empty() && !trim(line).starts_with('#')) break;
    for (size_t begin = line.starts_with(kMark) ? line.find_first_not_of(" \t\r", kMark.size())
                                                : std::string::npos;
         begin < line.size() && line[begin] != '#';) {
      const size_t stop = std::min(line.find_first_of(" \t\r", begin), line.size());
      Field& field = fields.emplace_back(Field{.word = {at + begin, at + stop}});
      for (const std::string& text :
           split(replace_all(std::string(line.substr(begin, stop - begin)), "'", "\""), '"')) {
        if (!text.empty())
          field.value.push_back({.text = text, .offset = at + begin, .route = {{field.word}}});
        begin += text.size() + 1;
      }
      begin = line.find_first_not_of(" \t\r", stop);
    }
    at = end + 1;
  }
  CommandLine line = read_command_line(fields);
  std::erase_if(line.arguments, [](const Argument& argument) { return argument.given_to.empty(); });
  return line;
}

Variables slurm_variables(const CommandLine& sbatch) {
  const KnownLauncher& slurm = *launcher_named("sbatch");
  Variables variables;
  for (const Argument& option : sbatch.arguments) {
    const auto offer = [&](const Strings& flags, const Strings& names) {
      if (!has_item(flags, option.key) || !to_integer(text_of(option.value))) return;
      for (const std::string& name : names) variables[name] = {.items = {option.value}, .set_at = kNowhere};
    };
    offer(slurm.machines, {"SLURM_NNODES", "SLURM_JOB_NUM_NODES"});
    offer(slurm.processes.in_all, {"SLURM_NTASKS", "SLURM_NPROCS"});
    offer(slurm.processes.on_each_machine, {"SLURM_NTASKS_PER_NODE"});
    offer(slurm.gpus.on_each_machine, {"SLURM_GPUS_ON_NODE"});
    offer({"--gpus-per-node"}, {"SLURM_GPUS_PER_NODE"});
  }
  return variables;
}

}  // namespace plan::shell
