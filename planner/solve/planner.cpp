#include "solve/planner.hpp"

#include <numeric>

#include "solve/advice.hpp"
#include "solve/batch_search.hpp"
#include "solve/calibration.hpp"

namespace plan {
namespace {

using Question = Result::Question;
using Severity = Finding::Severity;

std::vector<int> first_gpus(size_t count) {
  std::vector<int> gpus(count);
  std::iota(gpus.begin(), gpus.end(), 0);
  return gpus;
}

class Planner {
 public:
  Planner(Job& job, const Request& request)
      : job_(job), request_(request), claims_(request.claims), schedules_(job.workload) {
    result_.question = request.question;
    result_.workload = job.workload;
    result_.margin = job.margin;
    Claims checked = claims_;
    if (request.question == Question::test_scales) checked.scales.reset();  // They are only candidates.
    result_.findings = check_claims(job, checked);
    // A search leaves GPUs out rather than give one too few images.
    if (request.question == Question::split && claims_.batch && claims_.batch->value >= job.least_chunk()) {
      std::erase_if(result_.findings,
                    [](const Finding& finding) { return finding.code == "chunk-too-small"; });
    }
    input_ = nearest_legal_input(job.workload,
                                 claims_.input ? claims_.input->value : job.workload.training().input);
    if (claims_.scales) scales_ = claims_.scales->value;
  }

  Result run() {
    const bool searches = request_.question != Question::estimate && request_.question != Question::check;
    const std::optional<Placement> found =
        searches && !has_fault(result_.findings) ? search_and_prove() : std::nullopt;
    const Placement setting = found ? *found : stated_setting();
    if (!found && request_.prover != nullptr) request_.prover->measure(job_, schedules_, setting, true);
    const Location where = request_.image && claims_.scales ? claims_.scales->where
                           : claims_.batch                  ? claims_.batch->where
                                                            : Location();
    check_memory(job_, schedules_, setting, where, result_);
    if (found) accept(*found);
    if (searches && !found) explain_nothing_fits();
    if (request_.question == Question::test_scales) add_scales(found.has_value());
    if (request_.extras) add_extras();
    add_advice();
    return std::move(result_);
  }

 private:
  int64_t batch_or_least() const { return claims_.batch ? claims_.batch->value : least_total(); }

  // The least batch that breaks no rule: batch norm after global pooling needs two images.
  int64_t least_total() const {
    int64_t least = job_.least_chunk();
    if (job_.workload.mode == Mode::train && least == 1) {
      const auto schedule = schedules_.get(job_.gpus[0].card, {1, 1, 1, true, {input_}});
      for (const BrokenLimit& limit : schedule->trace.broken_limits) {
        if (limit.kind == BrokenLimit::Kind::one_value_per_channel) least = 2;
      }
    }
    return least;
  }

  std::optional<Placement> search() {
    Fitter fitter(job_, schedules_);
    if (request_.image) {
      kept_scales_ = fitting_scales(fitter, *request_.image, scales_, batch_or_least());
      if (job_.workload.testing().one_scale && kept_scales_.size() > 1) {
        kept_scales_ = {*std::max_element(kept_scales_.begin(), kept_scales_.end())};
      }
      if (kept_scales_.empty()) return std::nullopt;
      return test_placement(job_, *request_.image, kept_scales_, batch_or_least());
    }
    if (request_.question == Question::largest_input) return largest_input(fitter, input_, batch_or_least());
    BatchSearch batches(fitter, {{}, {}, {input_}});
    return request_.question == Question::split ? batches.split(batch_or_least()) : batches.largest();
  }

  // A failed rehearsal shows how much the card really gives. If that explains nothing, the budget is cut
  // regardless.
  void step_down(const Placement& failed, bool same_as_before) {
    constexpr double kBlindStep = 0.95;
    const int position = static_cast<int>(rehearsals_.size()) - 1;
    const Rehearsal& rehearsal = rehearsals_.back();
    Gpu& gpu = job_.gpus[failed.gpus[position]];
    const Bytes context = budget_for(job_, gpu, gpu_share(job_, failed, position)).context_bytes;
    gpu.free_bytes = std::min(gpu.free_bytes, rehearsal.obtainable_bytes + context);
    if (same_as_before) gpu.free_bytes = scaled_by(gpu.free_bytes, kBlindStep);
    result_.findings.push_back({"stepped-down",
                                strf("a batch of {} ran out of memory when rehearsed on GPU {}{}, so the "
                                     "plan steps down to a budget of {}",
                                     failed.chunks[position], gpu.entry,
                                     rehearsal.layer.empty() ? "" : " at " + in_quotes(rehearsal.layer),
                                     format_bytes(gpu.free_bytes)),
                                Severity::note});
  }

  std::optional<Placement> search_and_prove() {
    constexpr int kMostMeasurings = 6;
    constexpr int kMostRehearsals = 12;
    std::optional<Placement> last_failed;
    for (int measurings = 0, rehearsals = 0; rehearsals < kMostRehearsals;) {
      std::optional<Placement> setting = search();
      if (!setting || request_.prover == nullptr) return setting;
      if (measurings++ < kMostMeasurings && request_.prover->measure(job_, schedules_, *setting, false))
        continue;
      if (!request_.rehearse) return setting;
      rehearsals_ = request_.prover->rehearse(job_, schedules_, *setting);
      if (rehearsals_.back().passed) return setting;
      step_down(*setting, setting == last_failed);
      last_failed = setting;
      measurings = 0;
      ++rehearsals;
    }
    throw MachineError(
        strf("{} rehearsals in a row ran out of memory; is another process taking the GPU's memory?",
             kMostRehearsals));
  }

  // What was asked for, as near as it can be run; for a search that found nothing, the least legal setting.
  Placement stated_setting() const {
    const bool searching = request_.question == Question::test_scales;
    if (request_.image) {
      const double least =
          job_.workload.testing().required_scale.value_or(*std::min_element(scales_.begin(), scales_.end()));
      return test_placement(job_, *request_.image, searching ? std::vector{least} : scales_,
                            batch_or_least());
    }
    const size_t gpus = std::min(job_.gpus.size(),
                                 claims_.gpu_numbers ? claims_.gpu_numbers->value.size() : job_.gpus.size());
    Placement setting{{}, {}, {input_}};
    if (claims_.chunks && claims_.chunks->value.size() <= gpus) {
      for (const int64_t chunk : claims_.chunks->value) setting.chunks.push_back(std::max<int64_t>(chunk, 1));
    } else {
      const int64_t total = request_.question == Question::largest_batch
                                ? round_up(least_total(), job_.multiple_of)
                                : batch_or_least();
      const int64_t used =
          request_.question == Question::largest_batch
              ? 1
              : std::clamp<int64_t>(total / job_.least_chunk(), 1, static_cast<int64_t>(gpus));
      setting.chunks = default_split(job_, total, static_cast<int>(used));
    }
    setting.gpus = first_gpus(setting.chunks.size());
    for (size_t i = 0; i < setting.gpus.size() && claims_.gpu_numbers; ++i) {
      const std::string entry = std::to_string(claims_.gpu_numbers->value[i]);
      const auto listed = std::find_if(job_.gpus.begin(), job_.gpus.end(),
                                       [&](const Gpu& gpu) { return gpu.entry == entry; });
      if (listed != job_.gpus.end()) setting.gpus[i] = static_cast<int>(listed - job_.gpus.begin());
    }
    return setting;
  }

  void accept(const Placement& setting) {
    Job chosen = job_;
    chosen.gpus.clear();
    Strings entries;
    for (const int gpu : setting.gpus) {
      chosen.gpus.push_back(job_.gpus[gpu]);
      entries.push_back(job_.gpus[gpu].entry);
    }
    Claims claims{{{setting.total(), {}}}, {{setting.chunks, {}}}};
    if (!request_.image) claims.input = {setting.inputs[0], {}};
    for (Finding& finding : check_claims(chosen, claims)) result_.findings.push_back(std::move(finding));
    result_.fits = !has_fault(result_.findings);
    for (size_t i = 0; i < rehearsals_.size() && i < result_.gpus.size(); ++i)
      result_.gpus[i].rehearsal = rehearsals_[i];
    if (setting.gpus == first_gpus(job_.gpus.size())) return;
    result_.visible_devices = join(entries, ",");
    const size_t left_out = job_.gpus.size() - setting.gpus.size();
    result_.findings.push_back(
        {"gpu-left-out",
         strf("{}. Start the trainer with CUDA_VISIBLE_DEVICES={}",
              left_out == 0
                  ? std::string("the first GPU has too little room to lead")
                  : strf("{} of the {} GPUs {} left out, having too little memory or no images to take",
                         left_out, job_.gpus.size(), left_out == 1 ? "is" : "are"),
              shell_word(result_.visible_devices)),
         Severity::risk});
  }

  void explain_nothing_fits() {
    if (!has_fault(result_.findings)) {
      result_.findings.push_back(
          {"out-of-memory",
           "no setting that fits is within the limits given; relax --max-batch, --multiple-of or --batch"});
    } else if (request_.question == Question::largest_batch) {
      for (Finding& finding : result_.findings) {
        if (finding.code != "out-of-memory") continue;
        finding.message =
            strf("the least legal batch is {}, and {}", result_.setting.total(), finding.message);
      }
    }
    result_.fits = false;
  }

  // Where the framework lets the search fail outright, the largest scale stops short of that risk.
  void add_scales(bool found) {
    const Size image = request_.image.value();
    const bool unguarded =
        job_.workload.autotunes() && job_.workload.framework.behaviours.autotunes_outside_pool;
    result_.scales = found ? kept_scales_ : std::vector<double>();
    Fitter fitter(job_, schedules_, {false, unguarded});
    const std::vector<double> earlier =
        job_.workload.testing().one_scale ? std::vector<double>() : kept_scales_;
    std::optional<double> dropped;
    for (const double scale : scales_) {
      const bool above_kept =
          std::all_of(kept_scales_.begin(), kept_scales_.end(), [&](double kept) { return kept < scale; });
      if (found && above_kept) dropped = std::min(dropped.value_or(scale), scale);
    }
    result_.largest_scale = largest_scale(fitter, image, batch_or_least(), earlier, dropped);
    if (!job_.workload.autotunes()) return;
    Job plain = job_;
    plain.workload.model.trainer.testing.autotune = false;
    Fitter without(plain, schedules_);
    result_.largest_scale_without_autotune = largest_scale(without, image, batch_or_least(), earlier);
  }

  void add_fallback_note() {
    const auto falls_back = [](const GpuResult& gpu) { return gpu.assessment->fallback_layer != kNone; };
    const auto gpu = std::find_if(result_.gpus.begin(), result_.gpus.end(), falls_back);
    if (gpu == result_.gpus.end() || !result_.fits) return;
    std::string message = strf(
        "this fits only because layers such as {} fall back to cuDNN engines that need less workspace and "
        "may be slower",
        in_quotes(gpu->assessment->schedule->layer_name(gpu->assessment->fallback_layer)));
    if (request_.question == Question::largest_batch || request_.question == Question::split) {
      Job capped = job_;
      capped.max_batch = result_.setting.total();
      Fitter strict(capped, schedules_, {true, false});
      const std::optional<Placement> plain = BatchSearch(strict, {{}, {}, {input_}}).largest();
      result_.batch_without_fallback = plain ? plain->total() : 0;
      message += plain ? strf(". The largest batch without that is {}", plain->total())
                       : ". No batch fits without that";
    }
    result_.findings.push_back({"engine-fallback", message, Severity::note});
  }

  // With an even split, a small card holds a large one back.
  void add_alone_note() {
    const std::vector<int>& used = result_.setting.gpus;
    if (request_.question != Question::largest_batch || !result_.fits || job_.split() != Split::even) return;
    const auto [least, most] = std::minmax_element(used.begin(), used.end(), [&](int a, int b) {
      return job_.gpus[a].free_bytes < job_.gpus[b].free_bytes;
    });
    if (job_.gpus[*most].free_bytes == job_.gpus[*least].free_bytes) return;
    Job alone = job_;
    alone.gpus = {job_.gpus[*most]};
    Fitter fitter(alone, schedules_);
    const int64_t batch = BatchSearch(fitter, {{}, {}, {input_}}).largest().value_or(Placement()).total();
    if (batch <= result_.setting.total()) return;
    result_.findings.push_back({"fewer-gpus",
                                strf("this trainer gives every GPU the same chunk, so GPU {} ({}) alone "
                                     "would hold more: a batch of {}",
                                     alone.gpus[0].entry, alone.gpus[0].card.name, batch),
                                Severity::note});
  }

  void add_extras() {
    result_.cost = fit_cost_line(job_, schedules_, result_.setting);
    add_fallback_note();
    add_alone_note();
    if (request_.image || (request_.question != Question::largest_batch && !request_.frontier)) return;
    // One GPU alone, with the least batch.
    Job alone = job_;
    alone.gpus = {job_.gpus[result_.setting.gpus[0]]};
    Fitter fitter(alone, schedules_);
    if (!job_.workload.model.trainer.sizes.fixed) {
      if (const auto largest = largest_input(fitter, input_, least_total()))
        result_.largest_input = {largest->inputs[0], largest->total()};
    }
    Fitter all(job_, schedules_);
    if (request_.frontier) result_.frontier = frontier(all, input_, least_total());
  }

  void add_advice() {
    const auto is_memory = [](const Finding& finding) { return finding.code == "out-of-memory"; };
    const bool dropped_scales = request_.question == Question::test_scales &&
                                !job_.workload.testing().one_scale && kept_scales_.size() < scales_.size();
    const bool short_of_memory =
        dropped_scales || std::any_of(result_.findings.begin(), result_.findings.end(), is_memory);
    if (request_.advice == Request::Advice::never ||
        (request_.advice == Request::Advice::when_short && !short_of_memory))
      return;
    Goal goal{result_.setting.total(), input_, request_.image};
    if (request_.image) goal.scale = *std::max_element(scales_.begin(), scales_.end());
    if (request_.question == Question::largest_batch && result_.fits)
      goal.batch = request_.usual_batch.value_or(goal.batch);
    if (request_.question == Question::largest_input) goal.batch = batch_or_least();
    result_.advised = true;
    result_.remedies = advise(job_, goal);
  }

  Job& job_;
  const Request& request_;
  const Claims& claims_;
  mutable Schedules schedules_;
  Size input_;
  std::vector<double> scales_;
  std::vector<double> kept_scales_;
  std::vector<Rehearsal> rehearsals_;
  Result result_;
};

}  // namespace

Result answer(Job& job, const Request& request) { return Planner(job, request).run(); }

Findings check_test_scales(const Job& training_job, const Stated<std::vector<double>>& scales,
                           std::optional<Size> image) {
  Job job = training_job;
  job.workload.mode = Mode::infer;
  const Testing& testing = job.workload.testing();
  const Size native = image.value_or(testing.image.value_or(job.workload.training().input));
  Schedules schedules(job.workload);
  Result result;
  check_memory(job, schedules, test_placement(job, native, scales.value, testing.batch), scales.where,
               result);
  for (Finding& finding : result.findings) {
    finding.message = strf("with these test scales on {} images, {}", format_size(native), finding.message);
  }
  return result.findings;
}

}  // namespace plan
