#include <numeric>

#include "base/embedded.hpp"
#include "report/assumptions.hpp"
#include "report/charts.hpp"
#include "report/comparison_table.hpp"
#include "report/findings/phrasebook.hpp"
#include "report/module_totals.hpp"
#include "report/remedy_words.hpp"
#include "report/report.hpp"
#include "report/wording.hpp"
#include "trial/command.hpp"

namespace plan {
namespace {

std::string section(const char* id, const char* title, const std::string& body) {
  return body.empty() ? "" : strf("<section id=\"{}\"><h2>{}</h2>\n{}</section>\n", id, title, body);
}

std::string breakdowns(const Answer& answer) {
  std::string html;
  for (const GpuGroup& group : gpu_groups(answer)) {
    const MemoryUse& memory = group.gpu->memory;
    html += strf("<h3>{}</h3>\n<p>The job needs {} of {}. {}</p>\n{}", escaped(group.heading()),
                 format_bytes(memory.needed_bytes()), format_bytes(group.gpu->gpu.free_bytes),
                 about_idle_cache(memory), memory_bar(*group.gpu));
  }
  return html;
}

std::string number_cell(Bytes bytes) {
  return strf("<td data-number=\"{}\">{}</td>", bytes, bytes > 0 ? format_bytes(bytes) : "");
}

std::string module_tables(const Answer& answer) {
  std::string html;
  for (const auto& [module, parts] : totals_by_module(answer.first_gpu.layers)) {
    html += module.empty() ? "<p>These are the activations that each module allocates in one forward pass on "
                             "the first GPU. Some are freed again before the peak.</p>\n"
                           : strf("<h3>Inside {}</h3>\n", escaped(module));
    html +=
        "<table><thead><tr><th>Module</th><th>Layers</th><th>Activations</th><th>Largest "
        "workspace</th><th>Share of all activations</th></tr></thead><tbody>\n";
    for (const ModuleTotal& part : parts) {
      html += strf(
          "<tr><td>{0}</td><td data-number=\"{1}\">{1}</td>{2}{3}<td><i class=\"c4\" "
          "style=\"width:{4:.1f}%\"></i> {5:.0f}%</td></tr>\n",
          escaped(part.name), part.layer_count, number_cell(part.activation_bytes),
          number_cell(part.largest_workspace_bytes), 80 * part.share, 100 * part.share);
    }
    html += "</tbody></table>\n";
  }
  return html;
}

std::string layer_table(const Answer& answer) {
  std::string html =
      strf("<p>{} Click a heading to sort by it.</p>\n<div class=\"scroll\"><table><thead><tr>",
           escaped(kLayerColumnsInWords));
  for (const char* title : {"#", "Layer", "Operator", "Activation", "Forward workspace", "Dgrad workspace",
                            "Wgrad workspace", "Source"}) {
    html += strf("<th><button>{}</button></th>", title);
  }
  html += "</tr></thead><tbody>\n";
  int number = 0;
  for (const LayerMemory& row : answer.first_gpu.layers) {
    html += strf("<tr><td data-number=\"{0}\">{0}</td><td>{1}</td><td>{2}</td>{3}", ++number,
                 escaped(row.name), row.op, number_cell(row.activation_bytes));
    for (const Bytes bytes : row.cudnn.workspace_bytes) html += number_cell(bytes);
    html += strf("<td>{}</td></tr>\n", row.cudnn.source ? name_of(*row.cudnn.source) : "");
  }
  return html + "</tbody></table></div>\n";
}

std::string config_changes(const ConfigChanges& config) {
  std::string html;
  for (const std::string& line : config.diff.empty() ? Strings() : split(trim(config.diff), '\n')) {
    html += strf("<span class=\"{}\">{}</span>",
                 line.starts_with('-')   ? "removed"
                 : line.starts_with('+') ? "added"
                                         : "place",
                 escaped(line));
  }
  html += escaped(config.flags);
  return html.empty() ? "" : strf("<pre>{}</pre>\n", html);
}

std::string finding_paragraph(const Finding& finding, const std::string& remark = "") {
  return strf("<p class=\"finding {}\"><b>{}</b> {}</p>\n", name_of(finding.severity()), finding.code(),
              escaped(finding.where().prefix() + as_sentence(message_of(finding)) + remark));
}

std::string assumed_section(const std::vector<std::pair<std::string, std::string>>& rows) {
  std::string terms;
  for (const auto& [name, value] : rows) terms += strf("<dt>{}</dt><dd>{}</dd>\n", name, escaped(value));
  return section("assumed", "Assumed", strf("<dl>{}</dl>", terms));
}

std::string whole_page(const std::string& title, const std::string& body) {
  return strf(
      "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"viewport\" "
      "content=\"width=device-width\">\n"
      "<title>plan: {}</title>\n<style>\n{}</style></head>\n<body>\n{}<script>\n{}</script></body></html>\n",
      escaped(title), embedded_files().at("data/report.css"), body, embedded_files().at("data/report.js"));
}

}  // namespace

std::string html_report(const PlanOutcome& outcome) {
  const Answer& answer = outcome.answer;
  std::string body =
      strf("<h1 class=\"{}\">{}</h1>\n", name_of(answer.ruling.verdict), escaped(headline(outcome)));
  body += strf("<p>{}</p>\n", escaped(join(further_answers(outcome), " ")));
  for (const Finding& finding : outcome.findings()) body += finding_paragraph(finding);
  std::string remedies;
  for (const Remedy& remedy : answer.advice.value_or(std::vector<Remedy>())) {
    const RemedyWords r = words_for(remedy, answer.assumed);
    remedies +=
        strf("<li><b>{}</b>: {}<pre>{}</pre></li>\n", r.title, escaped(r.sentences()), escaped(r.line));
  }
  body += section("timeline", "Memory on the first GPU, step by step",
                  timeline_chart(answer.gpus[0].memory, answer.first_gpu.timeline));
  body += section("gpus", "Where the memory goes", breakdowns(answer));
  body += section("modules", "Totals by module, largest first", module_tables(answer));
  if (outcome.trial) {
    body += section("command", "The command, as it was launched",
                    strf("<pre>{}</pre>\n", escaped(shell_line(outcome.trial->command))));
  }
  body += section("config", "Changes to the config", config_changes(outcome.config));
  const std::string& lines = answer.checkpoint.lines;
  body +=
      section("checkpoint", kCheckpointHeading, lines.empty() ? "" : strf("<pre>{}</pre>\n", escaped(lines)));
  body += section("advice", kAdviceHeading, remedies.empty() ? "" : strf("<ol>{}</ol>", remedies));
  body += section("map", "Largest batch at each input size, on a log scale", frontier_chart(answer));
  body += assumed_section(assumptions(outcome));
  body += section("layers", "Layers", layer_table(answer));
  return whole_page(answer.assumed.model, body);
}

std::string html_comparison(const Comparison& comparison) {
  std::string body = strf("<h1 class=\"{}\">{}</h1>\n", name_of(comparison.verdict()),
                          escaped(comparison_headline(comparison)));
  std::string table;
  for (const Strings& row : comparison_table(comparison)) {
    const char* tag = table.empty() ? "th" : "td";
    table += "<tr>";
    for (const std::string& cell : row) table += strf("<{0}>{1}</{0}>", tag, escaped(cell));
    table += "</tr>\n";
  }
  body += section("cards", "The answer on each card",
                  strf("<table>{}</table>\n<p>{}</p>\n", table, kComparisonColumnsInWords));
  body += section("speed", "Images a second, by estimate", speed_chart(comparison));
  for (const auto& [finding, cards] : comparison_findings(comparison))
    body += finding_paragraph(finding, cards.empty() ? "" : strf(" This is on {}.", join(cards, " and ")));
  body += assumed_section(comparison_assumptions(comparison));
  return whole_page(comparison.cards.at(0).outcome.answer.assumed.model, body);
}

}  // namespace plan
