#include <cmath>

#include "answer/findings/machine.hpp"
#include "answer/findings/memory.hpp"
#include "card/card_names.hpp"
#include "report/assumptions.hpp"
#include "report/comparison_table.hpp"
#include "report/findings/phrasebook.hpp"
#include "report/memory_words.hpp"
#include "report/remedy_words.hpp"
#include "report/report.hpp"
#include "report/wording.hpp"

namespace plan {
namespace {

constexpr size_t kColumns = 80;
enum class Ink { bold = 1, red = 31, green = 32, yellow = 33, blue = 34 };

// Where to cut so that at most `bytes` remain and no UTF-8 character is split.
size_t cut_at(std::string_view text, size_t bytes) {
  while (bytes > 0 && bytes < text.size() && (static_cast<unsigned char>(text[bytes]) & 0xC0) == 0x80)
    --bytes;
  return bytes;
}

std::string clipped(const std::string& text, size_t width) {
  const std::string plain = replace_all(printable(text), "\n", " ");
  return plain.size() <= width ? plain : plain.substr(0, cut_at(plain, width - 3)) + "...";
}

// `lead` starts the first line and as many spaces the rest. A command's lines end in a backslash, so it can
// be pasted.
std::string wrapped(const std::string& lead, const std::string& text, bool command = false) {
  const size_t width = kColumns - lead.size() - (command ? 2 : 0);
  Strings lines = {""};
  for (std::string word : split(replace_all(printable(text), "\n", " "), ' ')) {
    if (!lines.back().empty() && lines.back().size() + 1 + word.size() > width) lines.emplace_back();
    while (!command && word.size() > width) {
      const size_t cut = std::max<size_t>(cut_at(word, width), 1);
      lines.back() = word.substr(0, cut);
      lines.emplace_back();
      word.erase(0, cut);
    }
    lines.back() += (lines.back().empty() ? "" : " ") + word;
  }
  return lead + join(lines, (command ? " \\\n" : "\n") + std::string(lead.size(), ' ')) + "\n";
}

// A quoted word may hold spaces, and is never broken.
std::string wrapped_command(const Strings& command) {
  Strings lines = {" "};
  for (const std::string& word : command) {
    const std::string quoted = printable(shell_word(word));
    if (lines.back() != " " && lines.back().size() + quoted.size() + 3 > kColumns) lines.emplace_back(" ");
    lines.back() += " " + quoted;
  }
  return join(lines, " \\\n") + "\n";
}

// A path is never cut or broken, so that it can be copied.
std::string wrote(const std::optional<WrittenFile>& file) {
  if (!file) return "";
  const std::string first = "Wrote " + printable(file->path);
  if (file->backup.empty()) return first + ".\n";
  const std::string second = strf("the old one is {}.\n", printable(file->backup));
  return first + (first.size() + second.size() < kColumns ? "; " : ";\n") + second;
}

class Page {
 public:
  explicit Page(const TextStyle& style) : style_(style) {}

  std::string inked(Ink ink, const std::string& words) const {
    return style_.colour ? strf("\x1b[{}m{}\x1b[0m", static_cast<int>(ink), words) : words;
  }
  void heading(const std::string& title) { text += "\n" + inked(Ink::bold, wrapped("", title)); }

  void findings(const Findings& all) {
    constexpr int64_t kMostDoubts = 20;
    int64_t doubts = 0;
    for (const Finding& finding : all) {
      const Severity severity = finding.severity();
      if (finding.bearing().is_warning || (severity == Severity::doubt && ++doubts > kMostDoubts)) continue;
      const Ink ink = severity == Severity::fault  ? Ink::red
                      : severity == Severity::note ? Ink::blue
                                                   : Ink::yellow;
      text += "\n" + inked(ink, strf("{} [{}]", name_of(severity), finding.code()));
      // The place stays in one piece, for editors that follow it.
      const std::string place = printable(finding.where().prefix());
      text +=
          (place.empty() ? "" : (place.size() > kColumns / 2 ? "\n" : " ") + std::string(trim(place))) + "\n";
      text += wrapped("  ", as_sentence(message_of(finding)));
    }
    if (doubts > kMostDoubts)
      text += strf("\nThere are {} more doubts, which --json lists.\n", doubts - kMostDoubts);
  }

  void bar(const std::string& name, Bytes bytes, Bytes whole) {
    constexpr double kBarColumns = 42;
    const auto length = std::lround(kBarColumns * static_cast<double>(bytes) /
                                    static_cast<double>(std::max<Bytes>(whole, 1)));
    std::string blocks;
    for (long i = 0; i < length; ++i) blocks += style_.terminal ? "█" : "#";
    text += strf("  {:<21}{:>10}{}\n", name, format_bytes(bytes),
                 blocks.empty() ? "" : "  " + inked(Ink::blue, blocks));
  }

  void memory(const GpuGroup& group, bool was_cut_short) {
    const MemoryUse& use = group.gpu->memory;
    heading(group.heading());
    const Bytes whole = std::max(use.budget.bytes, use.needed_bytes());
    for (const MemoryPart& part : needed_parts(use)) bar(part.name, part.bytes, whole);
    text += strf("  {:<21}{:>10}  of {}\n",
                 was_cut_short && use.missing_bytes > 0 ? "needed at least" : "needed in all",
                 format_bytes(use.needed_bytes()), format_bytes(group.gpu->gpu.free_bytes));
    if (const std::string cache = about_idle_cache(use); !cache.empty()) text += wrapped("  ", cache);
  }

  void layers(std::vector<LayerMemory> rows) {
    constexpr size_t kMostRows = 20;
    constexpr size_t kNameColumns = 34;
    const size_t count = rows.size();
    if (!style_.all_layers && count > kMostRows) {
      const auto weight = [](const LayerMemory& row) {
        return row.activation_bytes +
               *std::max_element(row.cudnn.workspace_bytes.begin(), row.cudnn.workspace_bytes.end());
      };
      std::stable_sort(rows.begin(), rows.end(),
                       [&](const LayerMemory& a, const LayerMemory& b) { return weight(a) > weight(b); });
      rows.resize(kMostRows);
    }
    heading(rows.size() < count
                ? strf("The {} largest of {} layers (--all-layers lists all)", rows.size(), count)
                : "Layers");
    text += wrapped("  ", kLayerColumnsInWords);
    const auto line = [&](const std::string& name, const Strings& cells) {
      text += strf("  {:<34}{:>11}{:>11}{:>11}{:>11}\n", name, cells[0], cells[1], cells[2], cells[3]);
    };
    line("layer", {"activation", "forward", "dgrad", "wgrad"});
    for (const LayerMemory& row : rows) {
      Strings cells = {format_bytes(row.activation_bytes)};
      for (const Bytes bytes : row.cudnn.workspace_bytes)
        cells.push_back(bytes > 0 ? format_bytes(bytes) : "-");
      // The end of a long name tells more than its start.
      const size_t hidden =
          row.name.size() > kNameColumns ? cut_at(row.name, row.name.size() - kNameColumns + 4) : 0;
      line(clipped((hidden > 0 ? "..." : "") + row.name.substr(hidden), kNameColumns), cells);
    }
  }

  void code(const std::string& indent, const std::string& lines) {
    for (const std::string& line : split(lines, '\n')) text += indent + line + "\n";
  }

  void remedies(const std::vector<Remedy>& all, const Assumptions& assumed) {
    heading(kAdviceHeading);
    if (all.empty()) text += "  None of the usual remedies gains anything here.\n";
    for (size_t i = 0; i < all.size(); ++i) {
      const RemedyWords words = words_for(all[i], assumed);
      text += wrapped(strf("  {}. ", i + 1), strf("{}: {}", words.title, words.sentences()));
      code("       ", words.line);
      if (!all[i].plan_flag.empty() && all[i].plan_flag != words.line)
        text += strf("       To plan for this, add {}\n", all[i].plan_flag);
    }
  }

  void config(const ConfigChanges& config) {
    if (!config.diff.empty()) heading("Changes to the config");
    for (const std::string& line : config.diff.empty() ? Strings() : split(trim(config.diff), '\n')) {
      const Ink ink = line.starts_with('-') ? Ink::red : line.starts_with('+') ? Ink::green : Ink::blue;
      const std::string plain = printable(line);
      text += inked(ink, plain.size() <= kColumns - 2 ? strf("  {}\n", plain)
                                                      : wrapped("  " + plain.substr(0, 1), plain.substr(1)));
    }
    if (!config.flags.empty()) {
      heading("Flags to paste");
      text += wrapped("  ", config.flags, true);
    }
  }

  void pairs(const std::vector<std::pair<std::string, std::string>>& rows) {
    size_t width = 0;
    for (const auto& row : rows) width = std::max(width, row.first.size());
    for (const auto& [name, value] : rows) text += wrapped(strf("  {:<{}}  ", name, width), value);
  }

  // The first and the last column are words, and the others figures.
  void table(const std::vector<Strings>& rows) {
    std::vector<size_t> widths(rows.at(0).size());
    for (const Strings& row : rows) {
      for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
    }
    for (const Strings& row : rows) {
      std::string line = strf("  {:<{}}", row[0], widths[0]);
      for (size_t i = 1; i + 1 < row.size(); ++i) line += strf("  {:>{}}", row[i], widths[i]);
      line += strf("  {}\n", row.back());
      text += &row == rows.data() ? "\n" + inked(Ink::bold, line) : line;
    }
  }

  std::string text;

 private:
  const TextStyle& style_;
};

std::string survey_answer(const Answer& answer) {
  if (answer.scales) {
    const LargestScale& largest = answer.scales->largest;
    return largest.unbounded ? "any" : largest.scale ? format_number(*largest.scale) : "none";
  }
  if (answer.answers<LargestBatch>())
    return answer.fits_as_judged() ? std::to_string(answer.placement.total()) : "none";
  if (answer.answers<LargestInput>())
    return answer.fits_as_judged() ? format_size(answer.placement.inputs[0]) : "none";
  return answer.fits_as_judged() ? "yes" : "no";
}

std::string text_of(const PlanOutcome& outcome, const TextStyle& style) {
  const Answer& answer = outcome.answer;
  Page page(style);
  const Ink ink = answer.fits() ? Ink::green : answer.fits_as_judged() ? Ink::yellow : Ink::red;
  page.text = page.inked(ink, wrapped("", headline(outcome)));
  for (const std::string& sentence : further_answers(outcome)) page.text += wrapped("", sentence);
  page.findings(outcome.findings());
  if (outcome.trial) {
    page.heading("The command, as it was launched");
    page.text += wrapped_command(outcome.trial->command);
    page.text += strf("\nIts output is in {}\n", printable(outcome.trial->log_path));
  }
  if (!answer.checkpoint.lines.empty()) {
    page.heading(kCheckpointHeading);
    page.code("", answer.checkpoint.lines);
  }
  page.config(outcome.config);
  if (outcome.output || outcome.page) page.text += "\n" + wrote(outcome.output) + wrote(outcome.page);
  if (answer.advice) page.remedies(*answer.advice, answer.assumed);
  if (!answer.frontier.empty()) {
    page.heading("Largest batch at each input size");
    for (const FrontierPoint& point : answer.frontier)
      page.text += strf("  {:>13}  {}\n", format_size(point.input), point.batch);
  }
  for (const GpuGroup& group : gpu_groups(answer))
    page.memory(group, outcome.trial && !outcome.trial->shows_whole_need);
  if (outcome.command == PlanCommand::estimate || style.all_layers) page.layers(answer.first_gpu.layers);
  page.heading("Assumed");
  page.pairs(assumptions(outcome));
  return page.text;
}

// Those of the survey itself, and each other kind from the first card that has it.
Findings risks_of(const Survey& survey) {
  Findings all = survey.ruling.findings;
  for (const PlanOutcome& card : survey.cards) {
    for (const Finding& finding : card.answer.ruling.findings) {
      const bool is_general =
          finding.bearing().is_warning || finding.as<NoKernels>() || finding.as<NoPublishedBuild>();
      const auto says_it = [&](const Finding& known) {
        return known.code() == finding.code() &&
               (finding.code() != "unused-flag" || message_of(known) == message_of(finding));
      };
      if (is_general && std::none_of(all.begin(), all.end(), says_it)) all.push_back(finding);
    }
  }
  return all;
}

std::string text_of(const Survey& survey, const TextStyle& style) {
  Page page(style);
  const Answer& first = survey.cards.at(0).answer;
  page.text =
      wrapped("", strf("{}No GPU is visible: {}. Here is {} on some common cards; name yours with --gpu.",
                       survey.verdict() == Verdict::not_established ? "Not established. " : "",
                       survey.why_no_gpu, first.assumed.model));
  page.findings(risks_of(survey));
  const char* question = first.scales                    ? "largest scale"
                         : first.answers<LargestBatch>() ? "largest batch"
                         : first.answers<LargestInput>() ? "largest input"
                                                         : "fits";
  static constexpr const char* kRow = "  {:<19}{:>10}{:>15}{:>12}  {}\n";
  page.text +=
      "\n" + page.inked(Ink::bold, strf(kRow, "card", "memory", question, "job needs", "workspace from"));
  for (const PlanOutcome& card : survey.cards) {
    const GpuAnswer& gpu = card.answer.gpus[0];
    page.text +=
        strf(kRow, gpu.gpu.card.name, format_bytes(gpu.gpu.free_bytes), survey_answer(card.answer),
             format_bytes(gpu.memory.needed_bytes()),
             gpu.workspace_source() == Source::estimated ? "a formula" : "cuDNN " + gpu.cudnn_version);
  }
  if (style.all_layers) page.layers(first.first_gpu.layers);
  page.heading("Assumed");
  auto rows = assumptions(survey.cards.back());
  std::erase_if(rows, [](const auto& entry) {
    return has_item(Strings{"workspace", "margin", "input"}, entry.first);
  });
  if (!first.scales && !first.answers<LargestInput>())
    rows.emplace_back("input", format_size(first.placement.inputs[0]));
  const Margin& margin = first.assumed.margin;
  rows.emplace_back("margin", margin.bytes ? format_bytes(*margin.bytes)
                                           : strf("{:g}% of each card", 100 * margin.fraction));
  page.pairs(rows);
  return page.text;
}

std::string text_of(const Comparison& comparison, const TextStyle& style) {
  Page page(style);
  page.text = wrapped("", comparison_headline(comparison));
  page.table(comparison_table(comparison));
  page.text += "\n" + wrapped("", kComparisonColumnsInWords);
  for (const auto& [finding, cards] : comparison_findings(comparison)) {
    page.findings({finding});
    if (!cards.empty() && !finding.bearing().is_warning)
      page.text += wrapped("  ", strf("This is on {}.", join(cards, " and ")));
  }
  if (comparison.page) page.text += "\n" + wrote(comparison.page);
  page.heading("Assumed");
  page.pairs(comparison_assumptions(comparison));
  return page.text;
}

std::string text_of(const Refusal& /*refusal*/, const TextStyle& /*style*/) { return ""; }

std::string text_of(const ImportOutcome& outcome, const TextStyle& /*style*/) {
  if (!outcome.output) return outcome.description;
  const std::string& backup = outcome.output->backup;
  const AssumedLoss* loss = first_of<AssumedLoss>(outcome.findings);
  return printable(strf("Wrote {}: {} parameters.{}\n", outcome.output->path,
                        format_count(outcome.parameter_count),
                        backup.empty() ? "" : strf(" The old one is {}.", backup))) +
         (loss == nullptr
              ? ""
              : wrapped("", strf("It came without a loss, so the description has {}.", loss->loss))) +
         wrapped("", strf("Guard: {}.", guard_in_words(outcome.guard)));
}

std::string text_of(const Diagnosis& diagnosis, const TextStyle& style) {
  Page page(style);
  for (const Diagnosis::Cause& cause : diagnosis.causes) {
    page.text += (page.text.empty() ? "" : "\n") +
                 page.inked(Ink::bold, wrapped("", strf("{} [{}]", cause.title, cause.finding.code)));
    page.text += wrapped("  ", cause.finding.text);
    page.text += wrapped("  ", strf("Is it memory? {}.{}", cause.memory,
                                    cause.line > 0 ? strf(" See line {} of the log.", cause.line) : ""));
    page.text += wrapped("  ", strf("Would a smaller batch help? {}.", cause.smaller_batch));
  }
  if (!diagnosis.holders.empty()) page.heading("Who held the card's memory");
  Bytes whole_bytes = 0;
  for (const Diagnosis::Holder& holder : diagnosis.holders) whole_bytes += holder.bytes;
  for (const auto& [name, bytes, bound] : diagnosis.holders) {
    if (bytes > 0) page.bar(bound.empty() ? name : strf("{}, {}", name, bound), bytes, whole_bytes);
  }
  if (!diagnosis.figures.empty()) page.heading("From the log");
  page.pairs(diagnosis.figures);
  if (diagnosis.next_command.empty()) return page.text;
  page.heading("Run next");
  // It is never broken, since a quoted word may hold spaces.
  page.code("  ", printable(diagnosis.next_command));
  if (!diagnosis.next_remark.empty()) page.text += "\n" + wrapped("  ", diagnosis.next_remark);
  return page.text;
}

std::string text_of(const VisibleGpus& visible, const TextStyle& /*style*/) {
  std::string text = visible.gpus.empty() ? wrapped("", strf("No GPU is visible: {}.", visible.why_none))
                                          : "Visible, for --device:\n";
  for (const VisibleGpu& gpu : visible.gpus) {
    text += strf("  {:<3}{:<40}{:>10} free of {}\n", gpu.ordinal, clipped(gpu.card.name, 39),
                 format_bytes(gpu.free_bytes), format_bytes(gpu.card.total_bytes));
    if (!gpu.why_unavailable.empty())
      text += wrapped("     ", strf("It is unavailable: {}.", gpu.why_unavailable));
  }
  text += "\nKnown cards, for --gpu:\n";
  for (const KnownCard& known : catalogue()) {
    const Card& card = known.card;
    text += strf("  {:<23}{:<27}{:>11}{} capability {}.{}\n", short_name(card), card.name,
                 format_bytes(card.total_bytes), known.is_derived ? '*' : ' ', card.capability / 10,
                 card.capability % 10);
  }
  return text + "\n" +
         wrapped("",
                 "* This figure is derived from the card's size, and errs on the low side. A MIG slice is "
                 "named after its card, as "
                 "in a100-3g.20gb. Any other card is stated by its compute capability and its memory, as in "
                 "sm86:15.7GiB.");
}

std::string text_of(const ModelList& list, const TextStyle& /*style*/) {
  std::string text;
  for (const Model& model : list.models) {
    Strings parameters;
    for (const auto& [name, value] : model.parameters)
      parameters.push_back(strf("{}={}", name, parameter_text(value)));
    text += wrapped(strf("{:<21}", model.description->name), model.description->about);
    if (!parameters.empty()) text += wrapped(std::string(21, ' '), "--set " + join(parameters, " "));
  }
  text += "\nTrainers, for --trainer:\n";
  for (const TrainerFile& trainer : list.trainers)
    text += wrapped(strf("{:<21}", trainer.name), trainer.about);
  return text;
}

}  // namespace

std::string text_report(const Outcome& outcome, const TextStyle& style) {
  return std::visit([&](const auto& kind) { return text_of(kind, style); }, outcome);
}

std::string text_warning(const std::string& message) { return strf("warning: {}\n", printable(message)); }

std::string text_error(const std::string& message) { return strf("error: {}\n", printable(message)); }

std::string text_messages(const Outcome& outcome) {
  std::string text;
  const auto warn_of = [&](const Findings& findings) {
    for (const Finding& finding : findings)
      text += finding.bearing().is_warning ? text_warning(message_of(finding)) : "";
  };
  if (const auto* survey = std::get_if<Survey>(&outcome)) warn_of(risks_of(*survey));
  if (const auto* comparison = std::get_if<Comparison>(&outcome)) {
    for (const SharedFinding& each : comparison_findings(*comparison)) warn_of({each.finding});
  }
  if (const auto* imported = std::get_if<ImportOutcome>(&outcome)) {
    warn_of(imported->findings);
    // Standard output then holds only the description.
    if (!imported->output) text += strf("Guard: {}.\n", guard_in_words(imported->guard));
  }
  if (const auto* diagnosis = std::get_if<Diagnosis>(&outcome)) warn_of(diagnosis->warnings);
  if (const auto* refusal = std::get_if<Refusal>(&outcome)) {
    const Finding& finding = refusal->finding;
    text += text_error(strf("{}{} [{}]", finding.where().prefix(), message_of(finding), finding.code()));
  }
  if (const auto* planned = std::get_if<PlanOutcome>(&outcome)) {
    warn_of(planned->findings());
    if (const auto* failure = first_of<FailedOnCard>(planned->answer.ruling.findings))
      text += text_error(failure->error);
    for (const Finding& finding : planned->config.findings) {
      if (finding.severity() != Severity::fault) continue;
      text += text_error(strf("{}{}. {} was written", finding.where().prefix(), message_of(finding),
                              planned->page ? "No config" : "Nothing"));
    }
  }
  return text;
}

}  // namespace plan
