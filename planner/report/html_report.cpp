#include <cmath>
#include <numeric>

#include "base/embedded.hpp"
#include "report/report.hpp"
#include "report/wording.hpp"
#include "trial/command.hpp"

namespace plan {
namespace {

// The plotting area inside each chart's 900 x 300 box.
constexpr double kLeft = 78;
constexpr double kRight = 888;
constexpr double kTop = 14;
constexpr double kBottom = 262;

std::string escaped(std::string_view text) {
  std::string html = printable(text);
  for (const auto& [from, to] :
       {std::pair{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}}) {
    html = replace_all(std::move(html), from, to);
  }
  return html;
}

std::string section(const char* id, const char* title, const std::string& body) {
  return body.empty() ? "" : strf("<section id=\"{}\"><h2>{}</h2>\n{}</section>\n", id, title, body);
}

std::string chart(const char* label, const std::string& body) {
  return strf("<svg viewBox=\"0 0 900 300\" role=\"img\" aria-label=\"{}\">\n{}</svg>\n", label, body);
}

std::string chart_text(double x, double y, const char* anchor, const std::string& words) {
  return strf("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\">{}</text>\n", x, y, anchor, escaped(words));
}

std::string level_line(double y, const char* style) {
  return strf("<line class=\"{0}\" x1=\"{1}\" x2=\"{2}\" y1=\"{3:.1f}\" y2=\"{3:.1f}\"/>\n", style, kLeft,
              kRight, y);
}

std::string swatch(size_t index, const std::string& words) {
  return strf("<span><i class=\"c{}\"></i>{}</span>", index, escaped(words));
}

std::string timeline(const MemoryUse& memory, const std::vector<MemorySample>& samples) {
  if (samples.size() < 2) return "";
  const Bytes context = memory.budget.includes_context ? memory.budget.context_bytes : 0;
  const Bytes most = scaled_by(std::max(memory.budget.bytes, memory.peak_reserved_bytes + context), 1.06);
  const auto x = [&](size_t i) {
    return kLeft + (kRight - kLeft) * static_cast<double>(i) / static_cast<double>(samples.size() - 1);
  };
  const auto y = [&](Bytes bytes) {
    return kBottom - (kBottom - kTop) * static_cast<double>(bytes) / static_cast<double>(most);
  };
  std::string svg;
  const auto area = [&](size_t colour, const std::function<Bytes(const MemorySample&)>& height) {
    std::string points = strf("{},{} {},{}", kRight, kBottom, kLeft, kBottom);
    for (size_t i = 0; i < samples.size(); ++i)
      points += strf(" {:.1f},{:.1f}", x(i), y(context + height(samples[i])));
    svg += strf("<polygon class=\"c{}\" points=\"{}\"/>\n", colour, points);
  };
  // From the top of the stack down, each area covering the foot of the one before.
  area(kCategories, [](const MemorySample& sample) { return sample.reserved; });
  for (size_t top = kCategories; top-- > 0;) {
    area(top, [&](const MemorySample& sample) {
      return std::accumulate(sample.allocated.begin(), sample.allocated.begin() + top + 1, Bytes{0});
    });
  }
  area(kCategories + 1, [](const MemorySample& /*sample*/) { return 0; });
  Bytes tick = kMiB;
  while (most / tick > 6) tick *= 2;
  for (Bytes bytes = 0; bytes < most; bytes += tick)
    svg += level_line(y(bytes), "grid") + chart_text(kLeft - 6, y(bytes) + 4, "end", format_bytes(bytes));
  svg += level_line(y(memory.budget.bytes), "budget") +
         level_line(y(memory.budget.bytes - memory.budget.margin_bytes), "margin");
  svg += chart_text(kLeft + 4, y(memory.budget.bytes) - 4, "start",
                    strf("budget {}; dashed, less the margin", format_bytes(memory.budget.bytes)));
  constexpr double kLabelWidth = 50;
  for (size_t first = 0, end = 0; first < samples.size(); first = end) {
    while (end < samples.size() && samples[end].phase == samples[first].phase) ++end;
    if (x(end) - x(first) > kLabelWidth)
      svg += chart_text((x(first) + x(end)) / 2, kBottom + 18, "middle", name_of(samples[first].phase));
  }
  std::string legend;
  const std::vector<MemoryPart> parts = memory_parts(memory);
  for (size_t i = 0; i < parts.size(); ++i) legend += swatch(i, parts[i].name);
  return chart("Memory over the first steps", svg) + strf("<p class=\"legend\">{}</p>\n", legend);
}

std::string breakdowns(const Answer& answer) {
  std::string html;
  for (const GpuGroup& group : gpu_groups(answer)) {
    const MemoryUse& memory = group.gpu->memory;
    const auto whole =
        static_cast<double>(std::max({group.gpu->gpu.free_bytes, memory.expected_bytes(), Bytes{1}}));
    const std::vector<MemoryPart> parts = memory_parts(memory);
    std::string bar;
    std::string legend;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (parts[i].bytes <= 0) continue;
      bar += strf("<i class=\"c{}\" style=\"width:{:.2f}%\" title=\"{}\"></i>", i,
                  100 * static_cast<double>(parts[i].bytes) / whole, parts[i].name);
      legend += swatch(i, strf("{} {}", parts[i].name, format_bytes(parts[i].bytes)));
    }
    html += strf(
        "<h3>{}: {}, batch {}</h3>\n<p>{} of {} at the peak ({}); likely {} to {}.</p>\n<div "
        "class=\"bar\">{}</div><p class=\"legend\">{}</p>\n",
        escaped(group.label), escaped(group.gpu->gpu.card.name), group.gpu->chunk,
        format_bytes(memory.expected_bytes()), format_bytes(group.gpu->gpu.free_bytes),
        name_of(memory.peak.phase), format_bytes(memory.likely_least_bytes),
        format_bytes(memory.likely_most_bytes), bar, legend);
  }
  return html;
}

// One column for each size, as high as its largest batch on a logarithmic scale.
std::string size_map(const Answer& answer) {
  const std::vector<FrontierPoint>& points = answer.frontier;
  if (points.empty()) return "";
  const double width = (kRight - kLeft) / static_cast<double>(points.size());
  const double tallest = std::log2(static_cast<double>(points[0].batch) + 1);
  std::string svg;
  for (size_t i = 0; i < points.size(); ++i) {
    const double height =
        (kBottom - kTop - 12) * std::log2(static_cast<double>(points[i].batch) + 1) / tallest;
    const double middle = kLeft + width * (static_cast<double>(i) + 0.5);
    svg += strf("<rect class=\"{}\" x=\"{:.1f}\" y=\"{:.1f}\" width=\"{:.1f}\" height=\"{:.1f}\"/>\n",
                points[i].input == answer.placement.inputs[0] ? "c4" : "c9", middle - 0.45 * width,
                kBottom - height, 0.9 * width, height);
    svg += chart_text(middle, kBottom - height - 4, "middle", std::to_string(points[i].batch));
    svg += chart_text(middle, kBottom + (i % 2 == 0 ? 16 : 32), "middle", format_size(points[i].input));
  }
  return chart("Largest batch at each input size, on a log scale", svg);
}

std::string layer_table(const Answer& answer) {
  std::string html = "<div class=\"scroll\"><table><thead><tr>";
  for (const char* title : {"#", "Layer", "Operator", "Activation", "Forward workspace", "Dgrad workspace",
                            "Wgrad workspace", "Source"}) {
    html += strf("<th><button>{}</button></th>", title);
  }
  html += "</tr></thead><tbody>\n";
  const auto cell = [](Bytes bytes) {
    return strf("<td data-number=\"{}\">{}</td>", bytes, bytes > 0 ? format_bytes(bytes) : "");
  };
  int number = 0;
  for (const LayerMemory& row : answer.first_gpu.layers) {
    html += strf("<tr><td data-number=\"{0}\">{0}</td><td>{1}</td><td>{2}</td>{3}", ++number,
                 escaped(row.name), row.op, cell(row.activation_bytes));
    for (const Bytes bytes : row.cudnn.workspace_bytes) html += cell(bytes);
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

}  // namespace

std::string html_report(const PlanOutcome& outcome) {
  const Answer& answer = outcome.answer;
  std::string body =
      strf("<h1 class=\"{}\">{}</h1>\n", outcome.fits ? "fits" : "fails", escaped(headline(outcome)));
  body += strf("<p>{}</p>\n", escaped(join(further_answers(outcome), " ")));
  for (const Finding& f : outcome.findings) {
    body += strf("<p class=\"finding {}\"><b>{}</b> {}.</p>\n", name_of(f.severity), name_of(f.code),
                 escaped(f.where.prefix() + f.message));
  }
  std::string remedies;
  for (const Remedy& r : answer.advice.value_or(std::vector<Remedy>())) {
    remedies += strf("<li><b>{}</b>: {}. Cost: {}.<pre>{}</pre></li>\n", r.title, escaped(r.gain),
                     escaped(r.cost), escaped(r.line));
  }
  std::string assumed;
  for (const auto& [name, value] : assumptions(outcome))
    assumed += strf("<dt>{}</dt><dd>{}</dd>\n", name, escaped(value));
  body += section("timeline", "Memory on the first GPU, step by step",
                  timeline(answer.gpus[0].memory, answer.first_gpu.timeline));
  body += section("gpus", "Where the memory goes", breakdowns(answer));
  if (outcome.trial) {
    body += section("command", "The command, as it was launched",
                    strf("<pre>{}</pre>\n", escaped(shell_line(outcome.trial->command))));
  }
  body += section("config", "Changes to the config", config_changes(outcome.config));
  const std::string& lines = answer.checkpoint.lines;
  body +=
      section("checkpoint", kCheckpointHeading, lines.empty() ? "" : strf("<pre>{}</pre>\n", escaped(lines)));
  body += section("advice", "Ways out, best first", remedies.empty() ? "" : strf("<ol>{}</ol>", remedies));
  body += section("map", "Largest batch at each input size, on a log scale", size_map(answer));
  body += section("assumed", "Assumed", strf("<dl>{}</dl>", assumed));
  body += section("layers", "Layers", layer_table(answer));
  return strf(
      "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"viewport\" "
      "content=\"width=device-width\">\n"
      "<title>plan: {}</title>\n<style>\n{}</style></head>\n<body>\n{}<script>\n{}</script></body></html>\n",
      escaped(answer.assumed.model), embedded_files().at("data/report.css"), body,
      embedded_files().at("data/report.js"));
}

}  // namespace plan
