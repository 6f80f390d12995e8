#include "workflow/resolve/goal_choice.hpp"

#include "config/correct/rescaling.hpp"
#include "schedule/schedule.hpp"

namespace plan {
namespace {

bool gives_whole_run(const PlanQuestion& question) {
  return question.command == PlanCommand::estimate || question.command == PlanCommand::check;
}

BatchLimits limits_of(const SizeQuestion& sizes) {
  return {.most = sizes.max_batch.value_or(limits::kBatch), .multiple_of = sizes.multiple_of.value_or(1)};
}

void require_same_axes(const Model& model, const std::optional<Size>& size, const std::string& what) {
  const Size usual = model.trainer.training.input;
  if (!size || size->is_volume() == usual.is_volume()) return;
  throw InputError(strf("{} is {}, but {} takes {}, such as {}", what, format_size(*size),
                        printable(model.description->name),
                        usual.is_volume() ? "volumes of DxHxW" : "images of HxW", format_size(usual)));
}

class GoalChooser {
 public:
  GoalChooser(const PlanQuestion& question, const ModelAndConfig& loaded, const GoalOutline& outline,
              const Job& job)
      : question_(question),
        sizes_(question.sizes),
        trainer_(loaded.model.trainer),
        config_(loaded.config_or_null()),
        outline_(outline),
        job_(job) {}

  Goal choose() const {
    const BatchLimits limits = batch_limits(sizes_, job_.least_chunk());
    if (question_.command == PlanCommand::check) return Check{whole_run()};
    if (question_.command == PlanCommand::estimate) return whole_run();
    if (outline_.runs_test_scales) {
      Stated<std::vector<double>> candidates = scales();
      candidates.value = trainer_.testing.with_required_scale(candidates.value);
      return TestScales{.image = test_image(sizes_, trainer_),
                        .candidates = candidates,
                        .batch = stated_batch().batch.value().value};
    }
    const Claims flags = batch_from_flags();
    const Preference prefers = sizes_.prefers.value_or(Preference::batch);
    if (outline_.solves_scale) {
      const Stated<Size> like = input().value_or(Stated<Size>{trainer_.training.input});
      return LargestInput{.batch = stated_batch().batch,
                          .chunks = flags.chunks,
                          .proportions = like.value,
                          .prefers = prefers};
    }
    if (flags.chunks)
      return Estimate{.claims = {.batch = flags.batch, .chunks = flags.chunks, .input = input()}};
    if (flags.batch) return SplitBatch{.batch = *flags.batch, .input = input(), .prefers = prefers};
    return LargestBatch{.input = input(),
                        .limits = limits,
                        .usual_batch = outline_.mode == Mode::train
                                           ? usual_batch(trainer_, config_, gpu_count())
                                           : std::nullopt,
                        .prefers = prefers};
  }

 private:
  int gpu_count() const { return static_cast<int>(job_.gpus.size()); }

  Claims batch_from_flags() const {
    Claims claims;
    if (!sizes_.chunks.empty()) {
      claims.chunks = {sizes_.chunks};
      claims.batch = {std::accumulate(sizes_.chunks.begin(), sizes_.chunks.end(), int64_t{0})};
    }
    if (sizes_.batch) claims.batch = {*sizes_.batch};
    return claims;
  }

  // For a goal that does not search for the batch.
  Claims stated_batch() const {
    if (Claims flags = batch_from_flags(); flags.batch) return flags;
    if (outline_.mode == Mode::infer) return {.batch = Stated<int64_t>{job_.workload.options.test_batch}};
    if (config_ != nullptr) {
      if (!config_->has_batch()) config_->fail_missing(config_->batch_setting());
      Claims claims = read_or_suggest("--batch", [&] { return config_->batch_claims(gpu_count()); });
      // A batch that is not known is a doubt, beside the figures for the least one.
      const int64_t used =
          claims.gpu_numbers ? std::ssize(claims.gpu_numbers->value) : std::max(gpu_count(), 1);
      if (!claims.batch) claims.batch = {job_.least_chunk() * used};
      return claims;
    }
    if (trainer_.training.batch) return {.batch = Stated<int64_t>{*trainer_.training.batch}};
    if (question_.command == PlanCommand::estimate)
      throw InputError("say which batch to estimate, with --batch N");
    return {};
  }

  Stated<std::vector<double>> scales() const {
    if (!sizes_.scales.empty()) return {sizes_.scales};
    const Stated<std::vector<double>> usual{trainer_.testing.scales};
    return config_ == nullptr
               ? usual
               : read_or_suggest("--scales", [&] { return config_->scales(); }).value_or(usual);
  }

  std::optional<Stated<Size>> input() const {
    if (sizes_.input) return {{*sizes_.input}};
    if (outline_.mode == Mode::infer && trainer_.testing.scales_are_optional)
      return {{plain_test_input(job_.workload.model, test_image(sizes_, trainer_))}};
    if (outline_.mode == Mode::infer) {
      const std::vector<double> all = scales().value;
      const double largest = *std::max_element(all.begin(), all.end());
      return {{test_input(job_.workload.model, test_image(sizes_, trainer_), largest)}};
    }
    if (config_ == nullptr) return std::nullopt;
    return read_or_suggest("--input", [&] {
      std::optional<Stated<Size>> stated = config_->input(trainer_.training.input);
      if (stated) require_same_axes(job_.workload.model, stated->value, stated->where.prefix() + "the size");
      return stated;
    });
  }

  Estimate whole_run() const {
    Estimate run{.claims = stated_batch()};
    if (outline_.runs_test_scales) {
      run.image = test_image(sizes_, trainer_);
      run.claims.scales = scales();
      return run;
    }
    run.claims.input = input();
    if (config_ != nullptr && outline_.mode == Mode::train && !sizes_.input)
      run.claims.output = config_->output();
    return run;
  }

  const PlanQuestion& question_;
  const SizeQuestion& sizes_;
  const Trainer& trainer_;
  const BoundConfig* config_;
  const GoalOutline& outline_;
  const Job& job_;
};

}  // namespace

BatchLimits batch_limits(const SizeQuestion& sizes, int64_t least_chunk) {
  const BatchLimits limits = limits_of(sizes);
  if (const int64_t least = round_up(least_chunk, limits.multiple_of); least > limits.most)
    throw InputError(strf("--max-batch {} is below the smallest batch that this job can take, which is {}",
                          limits.most, least));
  return limits;
}

Size test_image(const SizeQuestion& sizes, const Trainer& trainer) {
  return sizes.image.value_or(trainer.testing.image.value_or(sizes.input.value_or(trainer.training.input)));
}

GoalOutline outline_goal(const PlanQuestion& question, const ModelAndConfig& loaded) {
  const SizeQuestion& sizes = question.sizes;
  const bool names_scales = sizes.image || !sizes.scales.empty();
  const bool test_config = !sizes.mode && loaded.config && runs_its_scales(*loaded.config);
  const Mode mode = mode_asked_for(sizes, loaded.config_or_null());
  const bool solves_scale = sizes.solve_for ? sizes.solve_for == SolveFor::scale
                                            : test_config || (names_scales && mode == Mode::infer);
  const bool has_test_rule =
      loaded.model.trainer.testing.image || (loaded.config && loaded.config->has("test_scales"));
  const bool asks_for_scales =
      solves_scale || names_scales || !loaded.model.trainer.testing.scales_are_optional;
  const bool runs_test_scales = mode == Mode::infer && (solves_scale || gives_whole_run(question)) &&
                                asks_for_scales && (names_scales || (has_test_rule && !sizes.input));
  if (!sizes.scales.empty() && !runs_test_scales)
    throw InputError("--scales goes with --mode infer --solve scale, which it implies");
  return {.mode = mode, .solves_scale = solves_scale, .runs_test_scales = runs_test_scales};
}

Goal choose_goal(const PlanQuestion& question, const ModelAndConfig& loaded, const GoalOutline& outline,
                 const Job& job) {
  require_same_axes(loaded.model, question.sizes.input, "--input");
  require_same_axes(loaded.model, question.sizes.image, "--image");
  return GoalChooser(question, loaded, outline, job).choose();
}

Extras choose_extras(const PlanQuestion& question) {
  const FrontierWanted frontier{.limits = limits_of(question.sizes),
                                .from_a_quarter = question.sizes.solve_for == SolveFor::both};
  const bool wants_frontier = frontier.from_a_quarter || !question.writes.html.empty();
  return {.side_answers = true,
          // A profile has to hold the layers of whatever is asked of it later.
          .always_largest_input = question.wants_every_figure || question.command == PlanCommand::measure,
          .pinned_framework = question.command == PlanCommand::solve,
          .frontier = wants_frontier ? std::optional(frontier) : std::nullopt,
          .advice = question.command == PlanCommand::measure ? AdviceWanted::never : question.advice,
          .engines = question.lists_engines};
}

}  // namespace plan
