#include "report/charts.hpp"

#include <cmath>
#include <functional>

#include "report/speed_words.hpp"

namespace plan {
namespace {

// The plotting area inside each chart's 900 x 300 box.
constexpr double kLeft = 78;
constexpr double kRight = 888;
constexpr double kTop = 14;
constexpr double kBottom = 262;

constexpr std::string_view kValidationPeak = "validation peak";

std::string chart(const char* label, const std::string& body, double height = 300) {
  return strf("<svg viewBox=\"0 0 900 {:g}\" role=\"img\" aria-label=\"{}\">\n{}</svg>\n", height, label,
              body);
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

// The fullest sample outside validation, and the fullest in it.
std::map<std::string_view, size_t> labelled_peaks(const std::vector<MemorySample>& samples) {
  const bool trains = std::ranges::count(samples, Phase::backward, &MemorySample::phase) > 0;
  const std::string_view other_peak = trains ? "training peak" : "peak";
  std::map<std::string_view, size_t> peaks;
  for (size_t i = 0; i < samples.size(); ++i) {
    size_t& fullest =
        peaks.try_emplace(samples[i].phase == Phase::validation ? kValidationPeak : other_peak, i)
            .first->second;
    if (samples[i].in_use_bytes() > samples[fullest].in_use_bytes()) fullest = i;
  }
  return peaks;
}

// One label goes above its dot and the other below, so that they stay apart when the peaks are level.
std::string peak_label(double x, double y, const std::string& words, bool above) {
  constexpr double kHalfWidth = 80;
  return strf("<g class=\"peak\"><circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"3.5\"/>{}</g>\n", x, y,
              chart_text(std::clamp(x, kLeft + kHalfWidth, kRight - kHalfWidth), above ? y - 9 : y + 18,
                         "middle", words));
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string html = printable(text);
  for (const auto& [from, to] :
       {std::pair{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}}) {
    html = replace_all(std::move(html), from, to);
  }
  return html;
}

std::string timeline_chart(const MemoryUse& memory, const std::vector<MemorySample>& samples) {
  if (samples.size() < 2) return "";
  const Bytes context = memory.budget.includes_context ? memory.budget.context_bytes : 0;
  const Bytes most = scaled_by(std::max(memory.budget.bytes, memory.peak_reserved_bytes + context), 1.1);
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
  area(kCacheColour, [](const MemorySample& sample) { return sample.reserved; });
  for (size_t top = kCategories; top-- > 0;) {
    area(top, [&](const MemorySample& sample) {
      return std::accumulate(sample.allocated.begin(), sample.allocated.begin() + top + 1, Bytes{0});
    });
  }
  area(kContextColour, [](const MemorySample& /*sample*/) { return 0; });
  Bytes tick = kMiB;
  while (most / tick > 6) tick *= 2;
  for (Bytes bytes = 0; bytes < most; bytes += tick)
    svg += level_line(y(bytes), "grid") + chart_text(kLeft - 6, y(bytes) + 4, "end", format_bytes(bytes));
  svg += level_line(y(memory.budget.bytes), "budget") +
         level_line(y(memory.budget.bytes - memory.budget.margin_bytes), "margin");
  svg += chart_text(
      kLeft + 4, y(memory.budget.bytes) - 4, "start",
      strf("{} available; the safety margin starts at the dashed line", format_bytes(memory.budget.bytes)));
  constexpr double kLabelWidth = 50;
  for (size_t first = 0, end = 0; first < samples.size(); first = end) {
    while (end < samples.size() && samples[end].phase == samples[first].phase) ++end;
    const Phase phase = samples[first].phase;
    const double row = kBottom + (phase == Phase::forward || phase == Phase::backward ? 16 : 32);
    if (x(end) - x(first) > kLabelWidth)
      svg += chart_text((x(first) + x(end)) / 2, row, "middle", name_of(phase));
  }
  std::string legend;
  for (size_t category = 0; category < kCategories; ++category) {
    if (std::ranges::any_of(samples,
                            [&](const MemorySample& sample) { return sample.allocated[category] > 0; }))
      legend += swatch(category, names_of(Category{})[category]);
  }
  legend += swatch(kContextColour, "CUDA context") + swatch(kCacheColour, "cache, held but not in use");

  for (const auto& [name, at] : labelled_peaks(samples)) {
    const Bytes bytes = context + samples[at].in_use_bytes();
    svg += peak_label(x(at), y(bytes), strf("{} {}", name, format_bytes(bytes)), name == kValidationPeak);
  }
  return chart("Memory over the first steps", svg) + strf("<p class=\"legend\">{}</p>\n", legend);
}

std::string memory_bar(const GpuAnswer& gpu) {
  const MemoryUse& memory = gpu.memory;
  std::vector<MemoryPart> parts = needed_parts(memory);
  if (const Bytes idle_bytes = idle_cache_bytes(memory); idle_bytes > 0 && memory.missing_bytes == 0)
    parts.push_back({"cache, held but not needed", idle_bytes, kCacheColour});
  const auto whole = static_cast<double>(std::max({gpu.gpu.free_bytes, memory.needed_bytes(), Bytes{1}}));
  std::string bar;
  std::string legend;
  for (const MemoryPart& part : parts) {
    bar += strf("<i class=\"c{}\" style=\"width:{:.2f}%\" title=\"{}\"></i>", part.colour,
                100 * static_cast<double>(part.bytes) / whole, part.name);
    legend += swatch(part.colour, strf("{} {}", part.name, format_bytes(part.bytes)));
  }
  return strf("<div class=\"bar\">{}</div><p class=\"legend\">{}</p>\n", bar, legend);
}

std::string frontier_chart(const Answer& answer) {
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

std::string speed_chart(const Comparison& comparison) {
  constexpr double kNamesWidth = 200;
  constexpr double kLongestBar = 560;
  constexpr double kRowHeight = 30;
  const auto rate_of = [](const ComparedCard& card) {
    const Answer& answer = card.outcome.answer;
    return answer.fits_as_judged() ? answer.images_per_second().value_or(0) : 0;
  };
  const double fastest = rate_of(*std::ranges::max_element(comparison.cards, {}, rate_of));
  if (fastest == 0) return "";
  std::string svg;
  double top = 0;
  for (const ComparedCard& card : comparison.cards) {
    const double rate = rate_of(card);
    if (rate == 0) continue;
    const double width = kLongestBar * rate / fastest;
    svg += strf("<rect class=\"{}\" x=\"{}\" y=\"{}\" width=\"{:.1f}\" height=\"22\"/>\n",
                card.outcome.answer.fits() ? "c4" : "c5", kNamesWidth, top + 4, width);
    svg += chart_text(kNamesWidth - 8, top + 19, "end", card.name);
    svg += chart_text(kNamesWidth + width + 6, top + 19, "start",
                      strf("{} at batch {}", roughly(rate), card.outcome.answer.placement.total()));
    top += kRowHeight;
  }
  return chart("Images a second on each card", svg, top);
}

}  // namespace plan
