#include "schedule/schedule.hpp"

#include <utility>

#include "schedule/replicas.hpp"
#include "schedule/runner.hpp"
#include "schedule/static_memory.hpp"

namespace plan {
namespace {

// How much of the trainer's loop is played.
enum class Extent {
  whole,
  floor,  // The first step, and what else can raise the floor.
  work,   // One batch, for its kernels.
};

TapeSettings tape_settings(const Workload& workload, const Hardware& hardware, const GpuShare& share,
                           Extent extent) {
  TapeSettings settings{.behaviours = workload.framework.behaviours,
                        .hardware = hardware,
                        .counts_work = extent == Extent::work};
  if (workload.options.precision == Precision::fp16) settings.float_type = DType::float16;
  if (workload.options.precision == Precision::bf16) settings.float_type = DType::bfloat16;
  if (workload.options.precision == Precision::amp_fp16) settings.autocast = DType::float16;
  if (workload.options.precision == Precision::amp_bf16) settings.autocast = DType::bfloat16;
  settings.tf32 = workload.options.tf32 && settings.behaviours.has_tf32;
  settings.tf32_products = (workload.options.tf32_products && settings.behaviours.has_tf32) ||
                           (settings.tf32 && settings.behaviours.products_follow_tf32);
  settings.deterministic =
      workload.options.deterministic && settings.behaviours.cudnn_api == CudnnApi::engines;
  if (workload.training().sync_norm && is_distributed(workload, share.gpus))
    settings.norm_replicas = share.gpus;
  return settings;
}

bool frees_at_last_use(const Workload& workload) {
  return workload.training().frees_at_last_use ||
         workload.framework.behaviours.memory == Behaviours::Memory::static_plan;
}

// Plays the trainer's loop on a tape.
class Scheduler {
 public:
  Scheduler(const Workload& workload, const Hardware& hardware, const GpuShare& share, Extent extent)
      : extent_(extent),
        workload_(workload),
        training_(workload.training()),
        options_(workload.options),
        share_(share),
        gathers_(workload.mode == Mode::train && share.gpus > 1 && !is_distributed(workload, share.gpus)),
        tape_(tape_settings(workload, hardware, share, extent)),
        parameters_(tape_, workload),
        runner_(tape_, schedule_.layers) {}

  Schedule build() {
    play();
    schedule_.floor_bytes = std::max(schedule_.floor_bytes, tape_.peak_live_bytes);
    schedule_.trace = tape_.finish();
    if (tape_.behaviours.has_static_memory()) make_memory_static(schedule_, workload_);
    return std::move(schedule_);
  }

  StepWork work() {
    play();
    tape_.work.cudnn_operations = tape_.finish().operations;
    return std::move(tape_.work);
  }

 private:
  void play() {
    tape_.begin_phase(Phase::setup);
    if (workload_.mode == Mode::train) train();
    if (workload_.mode == Mode::infer) test_scales();
  }

  // The loop's variables, each of which lives until the next step assigns it again.
  struct Held {
    Tensors feeds;
    Tensors outputs;
    Tensors losses;
  };

  RunnableGraph load(GraphRequest request) {
    request.frees_at_last_use = frees_at_last_use(workload_);
    request.in_autocast = is_in_autocast(workload_, request.testing);
    const Graph& graph = *schedule_.graphs.emplace_back(shared_graph(workload_.model, request));
    const size_t first_layer = schedule_.layers.size();
    for (size_t i = 0; i < graph.nodes.size(); ++i)
      schedule_.layers.push_back({&graph.nodes[i], i >= graph.loss_start, 0});
    RunnableGraph program{&graph, parameters_.bind(graph), first_layer};
    if (!request.testing && !tape_.behaviours.has_static_memory())
      program.checkpoints =
          checkpoints_of(graph, options_.checkpoint.names, workload_.checkpoints_reentrantly());
    return program;
  }

  void report(const RunnableGraph& program) {
    schedule_.reported_first = program.first_layer;
    schedule_.reported_last = program.first_layer + program.graph->nodes.size();
  }

  // With the whole batch on the first GPU its own chunk is a view. Otherwise DataParallel copies on a side
  // stream.
  Tensors place_feeds(const Graph& graph, bool training_pass, bool validating) {
    const bool whole = training_pass && gathers_ && share_.first &&
                       (training_.whole_batch_on_first == WholeBatch::always ||
                        (training_.whole_batch_on_first == WholeBatch::in_validation && validating));
    const bool from_host =
        training_pass && gathers_ && training_.whole_batch_on_first != WholeBatch::always && !validating;
    Tensors feeds;
    for (const Feed& feed : graph.feeds) {
      Layout own = as_stored(feed.layout, tape_, workload_);
      if (feed.is_target || own.rank() < 2 || own.shape[1] > own.shape.back())
        own = packed(own.shape, own.dtype);
      Layout stored = own;
      if (whole && !(feed.is_target && training_.loss_on_first)) {
        stored.shape[0] = ceil_div(checked_mul(own.shape[0], share_.total), share_.chunk);
      }
      feeds.push_back({own, tape_.allocate(stored, Category::inputs, from_host ? 1 : 0).storage, {}});
    }
    return feeds;
  }

  // A prefetcher's batch comes as bytes, and is turned into floats on a stream of its own.
  Tensors prefetched(const Graph& graph) {
    Tensors bytes;
    Tensors feeds;
    for (const Feed& feed : graph.feeds) {
      const Layout own = as_stored(feed.layout, tape_, workload_);
      if (!feed.is_target)
        bytes.push_back(tape_.allocate(packed(own.shape, DType::uint8), Category::inputs, 1));
      feeds.push_back(tape_.allocate(packed(own.shape, own.dtype), Category::inputs, 1));
    }
    return feeds;
  }

  // It hands out one batch only when it has the next, and holds both. The loop then changes the layout.
  Tensors take_from_prefetcher(const Graph& graph) {
    handed_out_ = fetched_ahead_.empty() ? prefetched(graph) : std::exchange(fetched_ahead_, {});
    fetched_ahead_ = prefetched(graph);
    Tensors feeds = handed_out_;
    for (size_t i = 0; i < feeds.size() && options_.layout == MemoryLayout::nhwc; ++i) {
      if (!graph.feeds[i].is_target)
        feeds[i] = tape_.allocate(as_stored(graph.feeds[i].layout, tape_, workload_), Category::inputs);
    }
    return feeds;
  }

  Tensors live(const std::vector<int>& ids) const {
    Tensors tensors;
    for (const int id : ids) tensors.push_back(runner_.live.at(id));
    return tensors;
  }

  // Forward and loss. Each of `held` is replaced only once its successor exists, as Python assigns.
  void forward(const RunnableGraph& program, Held& held, Phase phase, bool grad,
               bool clears_gradients = false) {
    const Graph& graph = *program.graph;
    const bool is_training_graph = workload_.mode == Mode::train && program.first_layer == 0;
    tape_.begin_phase(phase);
    tape_.times = 1;
    runner_.live.resize(std::max(runner_.live.size(), graph.storages.size()));
    const bool prefetches = options_.prefetch && workload_.mode == Mode::train && !gathers_ &&
                            !tape_.behaviours.has_static_memory();
    held.feeds = prefetches ? take_from_prefetcher(graph)
                            : place_feeds(graph, is_training_graph, phase == Phase::validation);
    for (size_t i = 0; i < graph.feeds.size(); ++i) runner_.live[graph.feeds[i].id] = held.feeds[i];
    if (clears_gradients) parameters_.zero_grad();
    replicas_->before_forward();
    runner_.run(program, 0, graph.loss_start, grad);
    if (phase == Phase::forward) schedule_.saved_bytes = std::max(schedule_.saved_bytes, tape_.saved_bytes);
    held.outputs.clear();
    if (phase == Phase::forward && !graph.losses.empty()) tape_.begin_phase(Phase::loss);
    runner_.run(program, graph.loss_start, graph.nodes.size(), grad);
    held.losses = live(graph.losses);
    if (graph.losses.empty() || training_.holds != Holding::loss_only) held.outputs = live(graph.outputs);
    tape_.cast_weights.clear();
    for (Tensor& tensor : runner_.live) let_go(tensor);
    if (gathers_ && !share_.first) count_own_transfers(held);
    gather_on_first(held.losses);
  }

  // Where the loss is on the first GPU, the outputs' gradients come back from there too.
  void count_own_transfers(const Held& held) {
    Bytes& bytes = tape_.work.link.own_bytes;
    for (const Tensor& feed : held.feeds) bytes += feed.bytes();
    for (const Tensor& returned : training_.loss_on_first ? held.outputs : held.losses)
      bytes += returned.bytes() * (training_.loss_on_first ? 2 : 1);
  }

  // What each replica returns beside its loss is collected on the first GPU.
  void gather_on_first(Tensors& returned) {
    if (!gathers_ || training_.loss_on_first) return;
    for (size_t i = 1; i < returned.size(); ++i) {
      const Bytes bytes =
          share_.first ? checked_mul(ceil_div(returned[i].bytes(), share_.chunk), share_.total) : 0;
      returned[i] = tape_.allocate_bytes(bytes, Category::activations);
    }
  }

  void backward(Held& held) {
    tape_.begin_phase(Phase::backward);
    Tensors roots = held.losses.empty() ? held.outputs : Tensors{held.losses[0]};
    Tensors seeds;
    for (const Tensor& root : roots)
      seeds.push_back(tape_.allocate(packed(root.shape, root.dtype), Category::gradients));
    const Tensor callers_seed = held.losses.empty() ? Tensor() : seeds[0];
    tape_.backward(roots, std::move(seeds));
    replicas_->after_backward();
  }

  void run_pass(const RunnableGraph& program, Held& held, bool is_first) {
    forward(program, held, Phase::forward, true, is_first && options_.zero_grad == ZeroGrad::before_forward);
    if (is_first && options_.zero_grad == ZeroGrad::before_backward) parameters_.zero_grad();
    if (is_first) forward_peak_bytes_ = tape_.peak_live_bytes;
    backward(held);
    backward_peak_bytes_ = tape_.peak_live_bytes;
    replicas_->after_pass();
  }

  void end_iteration(Held& held) {
    if (training_.holds != Holding::until_next_step || (gathers_ && !share_.first)) held = {};
    leave_behind(held);
  }

  // With accumulation the second pass runs on top of the first one's gradients, and so does each later one.
  void training_step(const RunnableGraph& program, Held& held) {
    tape_.peak_tensor_bytes = tape_.tensor_bytes;
    tape_.training = true;
    run_pass(program, held, true);
    const int64_t passes = training_.passes_for(share_.total, options_);
    if (passes > 1 && !tape_.behaviours.has_static_memory() && extent_ != Extent::work) {
      end_iteration(held);
      run_pass(program, held, false);
    }
    tape_.begin_phase(Phase::optimizer);
    if (replicas_->runs_optimizer()) parameters_.step();
    if (replicas_->runs_optimizer() && extent_ == Extent::work) parameters_.launch_update(passes);
    if (options_.zero_grad == ZeroGrad::after_step) parameters_.zero_grad();
    schedule_.peak_tensor_bytes = tape_.peak_tensor_bytes;
    end_iteration(held);
  }

  // A later step is the first one again, on top of the optimizer's new state and of any gradients that stay.
  void raise_floor_to_steady_step() {
    Bytes state_bytes = 0;
    Bytes gradient_bytes = 0;
    for (const Parameters::Entry& entry : parameters_.entries) {
      if (options_.optimizer != Optimizer::adagrad)
        state_bytes += std::ssize(entry.state) * entry.value.bytes();
      if (entry.grad.defined()) gradient_bytes += entry.value.bytes();
    }
    const bool gradients_stay =
        !tape_.behaviours.zero_grad_frees || options_.zero_grad == ZeroGrad::before_backward;
    schedule_.floor_bytes =
        state_bytes +
        std::max(backward_peak_bytes_, forward_peak_bytes_ + (gradients_stay ? gradient_bytes : 0));
  }

  void leave_behind(const Held& held) {
    for (const Tensors* tensors : {&held.feeds, &held.outputs, &held.losses}) {
      for (const Tensor& tensor : *tensors) {
        if (tape_.trace.storages[tensor.storage->id].category != Category::weights)
          tape_.stop_counting(tensor);
      }
    }
  }

  // With many GPUs, that batch can outweigh a training step.
  bool gathers_in_validation_only() const {
    return gathers_ && share_.first && options_.validation != Validation::none &&
           training_.whole_batch_on_first == WholeBatch::in_validation;
  }

  void validate(const RunnableGraph& training_program) {
    tape_.training = false;
    const Testing& testing = workload_.testing();
    const bool as_test = options_.validation == Validation::as_test;
    if (as_test && gathers_ && !share_.first) return;
    const Size image = testing.image.value_or(share_.inputs[0]);
    const int64_t batch = std::max(
        {options_.test_batch, testing.validation_batch, testing.validates_whole_chunk ? share_.chunk : 1});
    RunnableGraph program = training_program;
    if (as_test) {
      program = load({.batch = batch,
                      .input = plain_test_input(workload_.model, image),
                      .testing = true,
                      .image = image});
    } else if (testing.validation_multiple > 1) {
      program =
          load({.batch = checked_mul(share_.chunk, testing.validation_multiple), .input = share_.inputs[0]});
    }
    fetched_ahead_ = handed_out_ = {};  // Each loader has a prefetcher, and the epoch has ended.
    Held held;
    if (!testing.autocast) runner_.autocast.reset();
    forward(program, held, Phase::validation, options_.validation == Validation::autograd);
    runner_.autocast = tape_.settings.autocast;
    fetched_ahead_ = handed_out_ = {};
    replicas_->after_pass();
  }

  void train() {
    GraphRequest request{.batch = share_.chunk, .input = share_.inputs.at(0)};
    if (gathers_ && training_.loss_on_first) {
      request.with_loss = share_.first;
      request.loss_batch = share_.total;
    }
    const RunnableGraph program = load(request);
    report(program);
    replicas_ = make_replicas(tape_, parameters_, workload_, share_);
    tape_.peak_live_bytes = tape_.live_bytes;
    if (replicas_->runs_optimizer()) parameters_.create_optimizer();
    Held held;
    if (tape_.behaviours.has_static_memory()) {
      // Every step is alike, and the gradients exist from the start.
      for (Parameters::Entry& entry : parameters_.entries) {
        if (entry.trained) entry.grad = tape_.allocate(entry.value, Category::weight_gradients);
      }
      return training_step(program, held);
    }
    // The optimizer's state appears in step 1, so step 2 has the steady peak; step 3 meets the holes left
    // before it.
    training_step(program, held);
    if (extent_ == Extent::work) return;
    if (extent_ == Extent::floor) {
      raise_floor_to_steady_step();
      if (gathers_in_validation_only()) validate(program);
      return;
    }
    training_step(program, held);
    if (options_.validation != Validation::none) validate(program);
    training_step(program, held);
  }

  Tensor scale_accumulator() {
    const std::optional<Block>& formula = workload_.testing().accumulates;
    if (!share_.image || !formula) return {};
    const Value shape = evaluate_formula(workload_.model, *formula,
                                         {{"batch", Value(share_.chunk)},
                                          {"image_height", Value(share_.image->height)},
                                          {"image_width", Value(share_.image->width)}});
    return tape_.allocate(packed(shape.dims(), DType::float32), Category::activations);
  }

  // Every pass over one image. They are summed as they come, or else kept and summed at the end.
  void test_image(const std::vector<RunnableGraph>& programs) {
    const Testing& testing = workload_.testing();
    Tensor sum = testing.keeps_passes ? Tensor() : scale_accumulator();
    std::vector<Tensors> kept;
    for (const RunnableGraph& program : programs) {
      for (int64_t pass = 0; pass < (share_.image ? testing.passes : 1); ++pass) {
        Held held;
        forward(program, held, Phase::forward, testing.autograd);
        if (testing.keeps_passes) kept.push_back(std::move(held.outputs));
      }
    }
    if (!testing.keeps_passes) return;
    sum = scale_accumulator();
    const Tensor probabilities_of_one_pass = scale_accumulator();
  }

  void test_scales() {
    replicas_ = std::make_unique<Replicas>();
    std::vector<RunnableGraph> programs;
    for (const Size input : share_.inputs) {
      programs.push_back(load({.batch = share_.chunk,
                               .input = input,
                               .testing = true,
                               .image = share_.image,
                               .multi_scale = share_.image.has_value()}));
      if (input == *std::max_element(share_.inputs.begin(), share_.inputs.end())) report(programs.back());
    }
    // The second image meets the holes that the first left.
    for (int image = 0; image < (extent_ != Extent::whole || tape_.behaviours.has_static_memory() ? 1 : 2);
         ++image)
      test_image(programs);
    schedule_.peak_tensor_bytes = tape_.peak_tensor_bytes;
  }

  const Extent extent_;
  const Workload& workload_;
  const Training& training_;
  const RunOptions& options_;
  const GpuShare& share_;
  const bool gathers_;  // One process drives several GPUs from the first.
  Schedule schedule_;
  Tape tape_;
  Parameters parameters_;
  std::unique_ptr<Replicas> replicas_;
  Runner runner_;
  Tensors fetched_ahead_;
  Tensors handed_out_;
  Bytes forward_peak_bytes_ = 0;
  Bytes backward_peak_bytes_ = 0;
};

}  // namespace

// A description that does not ask has one graph for every precision.
bool is_in_autocast(const Workload& workload, bool is_testing) {
  return workload.model.description->asks_about_autocast && is_mixed(workload.options.precision) &&
         (!is_testing || workload.mode == Mode::infer || workload.testing().autocast);
}

bool first_gpu_holds_total(const Workload& workload) {
  const Training& training = workload.training();
  return workload.mode == Mode::train && !is_distributed(workload, 2) &&
         (training.loss_on_first || training.whole_batch_on_first != WholeBatch::never);
}

Schedule build_schedule(const Workload& workload, const Hardware& hardware, const GpuShare& share) {
  return Scheduler(workload, hardware, share, Extent::whole).build();
}

StepWork step_work(const Workload& workload, const Hardware& hardware, const GpuShare& share) {
  return Scheduler(workload, hardware, share, Extent::work).work();
}

Schedule first_step(const Workload& workload, const GpuShare& share) {
  return Scheduler(workload, {}, share, Extent::floor).build();
}

std::optional<Bytes> tensor_floor(const Workload& workload, const GpuShare& share) {
  try {
    const Schedule schedule = first_step(workload, share);
    const auto too_large = [](const BrokenLimit& limit) {
      return limit.kind == BrokenLimit::Kind::too_many_elements;
    };
    const std::vector<BrokenLimit>& broken = schedule.trace.broken_limits;
    return std::none_of(broken.begin(), broken.end(), too_large) ? std::optional(schedule.floor_bytes)
                                                                 : std::nullopt;
  } catch (const SizeError&) {
    return std::nullopt;
  }
}

Size test_input(const Model& model, Size image, double scale) {
  const Testing& testing = model.trainer.testing;
  const Variables variables = {
      {"image_height", Value(image.height)}, {"image_width", Value(image.width)}, {"scale", Value(scale)}};
  const double factor = testing.unit == ScaleUnit::pixels
                            ? scale / static_cast<double>(std::max(image.height, image.width))
                            : scale;
  const auto side = [&](const std::optional<Block>& formula, int64_t native, const SizeRule& rule) {
    if (formula) return std::max<int64_t>(evaluate_formula(model, *formula, variables).integer(), 1);
    const int64_t scaled =
        std::max<int64_t>(scaled_by(2 * native, factor) + 1, 2) / 2;  // To the nearest pixel.
    return rule.allows(scaled) ? scaled : rule.side_at(rule.index_at_most(scaled) + 1);
  };
  if (model.trainer.sizes.fixed && !testing.height) return model.trainer.training.input;
  const SizeRule& rule = model.trainer.sizes;
  return {side(testing.height, image.height, rule), side(testing.width, image.width, rule),
          image.is_volume() ? side(std::nullopt, image.depth, rule.for_depth()) : 0};
}

Size plain_test_input(const Model& model, Size image) {
  const Testing& testing = model.trainer.testing;
  if (!testing.resize)
    return test_input(model, image, testing.scales_are_optional ? 1 : testing.scales.front());
  const Size size = testing.resize->size;
  if (!testing.resize->keeps_ratio) return test_input(model, size, 1);
  const auto ratio = [](int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); };
  return test_input(model, image,
                    std::min(ratio(std::max(size.height, size.width), std::max(image.height, image.width)),
                             ratio(std::min(size.height, size.width), std::min(image.height, image.width))));
}

}  // namespace plan
