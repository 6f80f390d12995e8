#include "report/comparison_table.hpp"

#include "report/assumptions.hpp"
#include "report/findings/phrasebook.hpp"
#include "report/speed_words.hpp"
#include "report/wording.hpp"

namespace plan {
namespace {

const char* size_heading(const Answer& answer) {
  return answer.scales ? "scales" : answer.answers<LargestInput>() ? "input" : "chunks";
}

std::string size_cell(const Answer& answer) {
  const Placement& placement = answer.placement;
  if (answer.scales) return "up to " + format_number(std::ranges::max(answer.scales->kept));
  if (answer.answers<LargestInput>()) return format_size(placement.inputs[0]);
  return placement.chunks.size() > 1 && placement.is_level()
             ? strf("{} x {}", placement.chunks.size(), placement.chunks[0])
             : chunks_in_words(placement.chunks);
}

Strings row_of(const ComparedCard& card) {
  const Answer& answer = card.outcome.answer;
  if (!answer.fits_as_judged()) return {card.name, "-", "-", "-", "-", "does not fit"};
  Bytes headroom_bytes = limits::kTensorBytes;
  for (const GpuAnswer& gpu : answer.gpus)
    headroom_bytes = std::min(headroom_bytes, gpu.memory.budget.bytes - gpu.memory.counted_bytes());
  const std::optional<double> rate = answer.images_per_second();
  return {card.name,
          std::to_string(answer.placement.total()),
          size_cell(answer),
          format_bytes(headroom_bytes),
          rate ? roughly(answer.placement.image ? 1 / *rate : *rate) : "-",
          answer.fits() ? "fits" : "not established"};
}

using AssumedRows = std::vector<std::pair<std::string, std::string>>;

// An option that one card's framework lacks is left out.
std::string options_in_common(const std::string& options, const std::vector<AssumedRows>& of_each) {
  Strings common;
  for (const std::string& part : split(options, ',')) {
    const std::string option(trim(part));
    const auto states_it = [&](const auto& row) {
      return row.first == "run" && has_text(", " + row.second + ",", ", " + option + ",");
    };
    if (std::ranges::all_of(of_each,
                            [&](const AssumedRows& rows) { return std::ranges::any_of(rows, states_it); }))
      common.push_back(option);
  }
  return join(common, ", ");
}

}  // namespace

std::vector<Strings> comparison_table(const Comparison& comparison) {
  const Answer& first = comparison.cards.at(0).outcome.answer;
  std::vector<Strings> rows = {{"card", "batch", size_heading(first), "headroom",
                                first.placement.image ? "s/image" : "images/s", "verdict"}};
  for (const ComparedCard& card : comparison.cards) rows.push_back(row_of(card));
  return rows;
}

std::string comparison_headline(const Comparison& comparison) {
  const ComparedCard* fastest = nullptr;
  for (const ComparedCard& card : comparison.cards) {
    const Answer& answer = card.outcome.answer;
    if (answer.fits() &&
        answer.images_per_second() > (fastest != nullptr ? fastest->outcome.answer.images_per_second() : 0))
      fastest = &card;
  }
  const PlanOutcome& first = comparison.cards.at(0).outcome;
  const std::string what =
      strf("Cards compared for {}.", first.trial ? "the command, simulated" : first.answer.assumed.model);
  // Each card then runs another job.
  if (fastest == nullptr || first.answer.scales || first.answer.answers<LargestInput>()) return what;
  return strf("{} Fastest of those that fit: {}.", what, fastest->name);
}

std::vector<SharedFinding> comparison_findings(const Comparison& comparison) {
  std::vector<SharedFinding> all;
  for (const ComparedCard& card : comparison.cards) {
    for (const Finding& finding : card.outcome.answer.ruling.findings) {
      if (finding.severity() == Severity::note && finding.code() != "card-assumed") continue;
      const std::string message = finding.where().prefix() + message_of(finding);
      auto same = std::ranges::find(all, message, [](const SharedFinding& each) {
        return each.finding.where().prefix() + message_of(each.finding);
      });
      if (same == all.end()) same = all.insert(all.end(), {finding, {}});
      same->cards.push_back(card.name);
    }
  }
  for (SharedFinding& each : all) {
    if (each.cards.size() >= comparison.cards.size()) each.cards.clear();
  }
  return all;
}

AssumedRows comparison_assumptions(const Comparison& comparison) {
  std::vector<AssumedRows> of_each;
  for (const ComparedCard& card : comparison.cards) of_each.push_back(assumptions(card.outcome));
  AssumedRows rows;
  for (const auto& row : of_each.at(0)) {
    if (std::ranges::all_of(of_each, [&](const auto& others) { return has_item(others, row); })) {
      rows.push_back(row);
    } else if (row.first == "run") {
      rows.emplace_back(row.first, options_in_common(row.second, of_each));
    } else if (row.first == "framework") {
      Strings each;
      for (const ComparedCard& card : comparison.cards)
        each.push_back(strf("{} on {}", card.outcome.answer.assumed.framework, card.name));
      rows.emplace_back(row.first, join(each, ", "));
    }
  }
  const Answer& first = comparison.cards[0].outcome.answer;
  if (!first.scales && !first.answers<LargestInput>() && first.placement.inputs[0] != Size())
    rows.emplace_back("size", format_size(first.placement.inputs[0]));
  return rows;
}

}  // namespace plan
