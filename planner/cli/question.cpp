#include "cli/question.hpp"

#include <numeric>

#include "cli/importing.hpp"

namespace plan {
namespace {

using Question = Result::Question;

// Reads something from the config, and if that fails says which flag can stand in for it.
template <class Read>
auto from_config(const char* flag, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw InputError(strf("{}. Correct it there, or give the value with {}", error.what(), flag));
  }
}

void apply_config_word(const BoundConfig& settings, const char* setting, const char* flag,
                       const std::function<void(const std::string&)>& apply) {
  const auto word = from_config(flag, [&] { return settings.word(setting); });
  try {
    if (word) apply(word->value);
  } catch (const InputError& error) {
    throw InputError(word.value().where, error.what());
  }
}

bool truth_of(const std::string& text) {
  if (const auto truth = to_boolean(text)) return *truth;
  if (text != "0" && text != "1") throw InputError(strf("expected true or false, not {}", in_quotes(text)));
  return text == "1";
}

Model model_with_config(const Model& plain, const BoundConfig& settings,
                        std::map<std::string, std::string> parameters, const Options& options) {
  for (const std::string& name : keys_of(plain.parameters)) {
    if (parameters.contains(name)) continue;
    apply_config_word(settings, name.c_str(), "--set", [&](const std::string& text) {
      parameters[name] = text;
      instantiate(plain.description, parameters);
    });
  }
  Model model = instantiate(plain.description, parameters);
  Training& training = model.trainer.training;
  if (!options.has("--optimizer")) {
    apply_config_word(settings, "optimizer", "--optimizer", [&](const auto& text) {
      training.optimizer = parse_enum<Optimizer>("optimizer", text);
    });
  }
  if (!options.has("--autotune")) {
    apply_config_word(settings, "autotune", "--autotune",
                      [&](const auto& text) { training.autotune = truth_of(text); });
  }
  apply_config_word(settings, "shares_gradients", "--bind",
                    [&](const auto& text) { training.shares_gradients = truth_of(text); });
  apply_config_word(settings, "test_batch", "--bind", [&](const auto& text) {
    model.trainer.testing.batch = parse_count(text, "the test batch", limits::kBatch);
  });
  return model;
}

std::map<std::string, std::string> bound_settings(const Options& options, const Model& model) {
  Strings names = keys_of(model.parameters);
  names.insert(names.end(), setting_names().begin(), setting_names().end());
  const std::map<std::string, std::string> other_names = {
      {"batch_size", "batch"},        {"chunk_sizes", "chunks"}, {"input", "input_size"},
      {"scales", "test_scales"},      {"lr", "learning_rate"},   {"gpus", "gpu_list"},
      {"output_sizes", "output_size"}};
  std::map<std::string, std::string> bound;
  for (const auto& [typed, key] : options.assignments("--bind")) {
    const std::string setting =
        other_names.contains(typed) ? other_names.at(typed) : replace_all(typed, "-", "_");
    if (!has_item(names, setting)) throw InputError("--bind: " + unknown_name("setting", setting, names));
    bound[setting] = key;
  }
  return bound;
}

void apply_flags(const Options& options, Workload& workload) {
  Training& training = workload.model.trainer.training;
  options.read_enum("--mode", workload.mode);
  options.read_enum("--precision", workload.precision);
  options.read_enum("--layout", workload.format);
  options.read_enum("--allocator", workload.allocator);
  options.read_enum("--optimizer", training.optimizer);
  options.read_enum("--zero-grad", training.zero_grad);
  options.read_enum("--validation", training.validation);
  options.read_enum("--parallel", training.parallel);
  options.read_switch("--tf32", workload.tf32);
  options.read_switch("--autotune", training.autotune);
  options.read_switch("--autotune", workload.model.trainer.testing.autotune);
  if (options.has("--parallel")) training.distributed_alone = training.parallel == Parallel::ddp;
}

// The flag that this framework cannot honour; empty if there is none. Apex gave old PyTorch mixed precision.
std::string lacking(const Framework& framework, const Workload& workload, bool with_apex) {
  const Behaviours& b = framework.behaviours;
  const bool mixed = workload.precision == Precision::amp_fp16 || workload.precision == Precision::amp_bf16;
  if (mixed && !b.has_autocast && !(with_apex && framework.family == Framework::Family::pytorch))
    return "--precision " + name_of(workload.precision);
  if (workload.format == MemoryLayout::nhwc && !b.channels_last) return "--layout nhwc";
  return workload.allocator == AllocatorKind::expandable && !b.has_expandable_segments
             ? "--allocator expandable"
             : "";
}

std::pair<Framework, std::string> choose_framework(const Options& options, const Job& job,
                                                   PythonEnvironment& python) {
  if (options.has("--framework")) return {parse_framework(options.text("--framework")), "as you asked"};
  const std::string& pin = job.workload.training().framework;
  const Framework pinned = pin.empty() ? newest_framework() : parse_framework(pin);
  if (pinned.family != Framework::Family::pytorch) return {pinned, "the trainer is written in it"};
  if (const auto installed = python.version_of("torch"))
    return {parse_framework("pytorch-" + split(*installed, '+')[0]), "installed in the active Python"};
  const bool runs = std::all_of(job.gpus.begin(), job.gpus.end(),
                                [&](const Gpu& gpu) { return pinned.supports(gpu.card.capability); });
  if (!pin.empty() && runs && lacking(pinned, job.workload, false).empty())
    return {pinned, "the trainer pins it; name yours with --framework"};
  return {newest_framework(), pin.empty()
                                  ? "the newest checked; name yours with --framework"
                                  : strf("the trainer pins {}, which {}", pin,
                                         runs ? "lacks what you asked for" : "does not support this card")};
}

// Searches are remembered for one model, and for one build of plan.
std::string search_identity(const Model& model) {
  std::string identity = strf("searches {} {}", file_identity("/proc/self/exe"), model.description->digest);
  for (const auto& [name, value] : model.parameters)
    identity += strf(" {}={}", name, value.is_text() ? value.text() : value.shown());
  return identity;
}

Margin parse_margin(const std::string& text) {
  if (!text.ends_with('%')) return {0, parse_bytes(text, "--margin (or write a share, such as 5%)")};
  const std::optional<double> percent = to_number(text.substr(0, text.size() - 1));
  if (!percent || *percent < 0 || *percent >= 100)
    throw InputError(strf("--margin must be from 0% to below 100%, not {}", in_quotes(text)));
  return {*percent / 100, std::nullopt};
}

Claims batch_from_flags(const Options& options) {
  Claims claims;
  if (options.has("--batch"))
    claims.batch = {parse_count(options.text("--batch"), "--batch", limits::kBatch), {}};
  if (!options.has("--chunks")) return claims;
  std::vector<int64_t> chunks;
  for (const std::string& item : options.comma_list("--chunks"))
    chunks.push_back(parse_count(item, "each of --chunks", limits::kBatch));
  if (!claims.batch) claims.batch = {std::accumulate(chunks.begin(), chunks.end(), int64_t{0}), {}};
  claims.chunks = {std::move(chunks), {}};
  return claims;
}

Stated<std::vector<double>> candidate_scales(const Brief& brief, const Options& options, bool solving) {
  const Testing& testing = brief.workload.testing();
  Stated<std::vector<double>> scales;
  for (const std::string& item : options.comma_list("--scales")) scales.value.push_back(parse_scale(item));
  if (scales.value.size() > limits::kScales)
    throw InputError(strf("--scales is past the limit of {} values", limits::kScales));
  if (scales.value.empty() && brief.settings)
    scales = from_config("--scales", [&] { return brief.settings->scales(); }).value_or(scales);
  if (scales.value.empty()) scales.value = testing.scales;
  const double required = testing.required_scale.value_or(scales.value[0]);
  if (solving && !has_item(scales.value, required)) {
    scales.value.insert(std::lower_bound(scales.value.begin(), scales.value.end(), required), required);
  }
  return scales;
}

// Of the config's claims, a search keeps only those it does not solve for.
void claim_batch(const Brief& brief, const Options& options, const Job& job, Request& request) {
  const bool searches = request.question == Question::largest_batch || request.question == Question::split;
  if (request.claims.batch || searches) return;
  if (job.workload.mode == Mode::infer) {
    request.claims.batch = {job.workload.testing().batch, {}};
  } else if (brief.settings) {
    if (!brief.settings->has_batch())
      brief.settings->fail_missing(brief.settings->rule.settings.contains("batch_per_gpu") ? "batch_per_gpu"
                                                                                           : "batch");
    request.claims = from_config(
        "--batch", [&] { return brief.settings->batch_claims(static_cast<int>(job.gpus.size())); });
    if (request.question == Question::largest_input) request.claims = {request.claims.batch};
  } else if (request.usual_batch) {
    request.claims.batch = {*request.usual_batch, {}};
  } else if (options.command == Command::estimate) {
    throw InputError("say which batch to estimate, with --batch N");
  }
}

}  // namespace

std::optional<Size> image_option(const Options& options) {
  return options.has("--image") ? std::optional(parse_size(options.text("--image"), "--image"))
                                : std::nullopt;
}

Brief read_brief(const Options& options, PythonEnvironment& python) {
  if (!options.has("--model"))
    throw InputError("name the network with --model; 'plan models' lists the built-in ones");
  const std::string source = options.text("--model");
  const bool imported = is_import_source(source);
  const auto parameters = imported ? std::map<std::string, std::string>() : options.assignments("--set");
  Brief brief;
  Workload& workload = brief.workload;
  workload.model =
      instantiate(imported ? parse_description(import_description(source, options, python), source)
                           : load_description(source),
                  parameters);
  if (options.has("--config")) {
    const BoundConfig& settings =
        brief.settings.emplace(Config::load(options.text("--config")), workload.model.trainer.config,
                               bound_settings(options, workload.model));
    workload.model = model_with_config(workload.model, settings, parameters, options);
    const Strings of_training = {"batch", "batch_per_gpu", "chunks", "learning_rate", "input_size"};
    const bool trains = std::any_of(of_training.begin(), of_training.end(),
                                    [&](const auto& name) { return settings.has(name); });
    if (!trains && settings.has("test_scales") && settings.config.missing_bases().empty() &&
        !options.has("--mode")) {
      workload.mode = Mode::infer;  // A config for testing only.
      brief.solves_scale = true;
    }
  }
  const bool names_scales = options.has("--image") || options.has("--scales");
  if (names_scales) workload.mode = Mode::infer;
  apply_flags(options, workload);
  const size_t solve = options.has("--solve")
                           ? choose("value of --solve", options.text("--solve"), {"batch", "scale", "both"})
                           : 0;
  brief.solves_scale = options.has("--solve")
                           ? solve == 1
                           : brief.solves_scale || (names_scales && workload.mode == Mode::infer);
  const bool has_test_rule =
      workload.testing().image || (brief.settings && brief.settings->has("test_scales"));
  const bool gives_setting = options.command == Command::estimate || options.command == Command::check;
  brief.runs_test_scales = workload.mode == Mode::infer && (brief.solves_scale || gives_setting) &&
                           (names_scales || (has_test_rule && !options.has("--input")));
  if (options.has("--scales") && !brief.runs_test_scales)
    throw InputError("--scales goes with --mode infer --solve scale, which it implies");
  // A mistake in the description itself shows at its own size; only after that can a size be to blame.
  shared_graph(workload.model,
               {workload.training().least_chunk, workload.training().input, workload.mode == Mode::infer});
  if (!options.has("--no-cache"))
    brief.earlier_searches = std::make_unique<Cache>(search_identity(workload.model), true);
  return brief;
}

Job make_job(const Brief& brief, const Options& options, std::vector<Gpu> gpus, Machine& machine,
             PythonEnvironment& python, std::string& reason) {
  Job job{brief.workload, std::move(gpus), &machine};
  job.earlier_searches = brief.earlier_searches.get();
  if (job.workload.mode == Mode::infer && !options.has("--chunks") && !job.gpus.empty()) job.gpus.resize(1);
  std::tie(job.workload.framework, reason) = choose_framework(options, job, python);
  if (const std::string flag = lacking(job.workload.framework, job.workload, true); !flag.empty()) {
    throw InputError(strf("{} does not have what {} asks for; name another with --framework",
                          job.workload.framework.name(), flag));
  }
  if (options.has("--margin")) job.margin = parse_margin(options.text("--margin"));
  if (options.has("--context")) job.overhead = {parse_bytes(options.text("--context"), "--context"), 0};
  if (options.has("--allocator-limit"))
    job.allocator_limit = parse_bytes(options.text("--allocator-limit"), "--allocator-limit");
  if (options.has("--max-batch"))
    job.max_batch = parse_count(options.text("--max-batch"), "--max-batch", limits::kBatch);
  if (options.has("--multiple-of"))
    job.multiple_of = parse_count(options.text("--multiple-of"), "--multiple-of", limits::kBatch);
  if (round_up(job.least_chunk(), job.multiple_of) > job.max_batch) {
    throw InputError(strf("--max-batch {} is below the least legal batch, {}", job.max_batch,
                          round_up(job.least_chunk(), job.multiple_of)));
  }
  return job;
}

std::optional<int64_t> usual_batch(const Brief& brief, int gpus) {
  if (!brief.settings) return brief.workload.training().batch;
  try {
    const Claims claims = brief.settings->batch_claims(gpus);
    return claims.batch ? std::optional(claims.batch->value) : std::nullopt;
  } catch (const InputError&) {  // Whoever has to write the batch reports this.
    return std::nullopt;
  }
}

Request make_request(const Brief& brief, const Options& options, const Job& job) {
  const Workload& workload = job.workload;
  Request request;
  request.claims = batch_from_flags(options);
  request.question = options.command == Command::check      ? Question::check
                     : options.command == Command::estimate ? Question::estimate
                     : brief.runs_test_scales               ? Question::test_scales
                     : brief.solves_scale                   ? Question::largest_input
                     : request.claims.chunks                ? Question::estimate
                     : request.claims.batch                 ? Question::split
                                                            : Question::largest_batch;
  if (workload.mode == Mode::train)
    request.usual_batch = usual_batch(brief, static_cast<int>(job.gpus.size()));
  claim_batch(brief, options, job, request);
  const bool solving = request.question != Question::check && options.command != Command::estimate;
  const std::optional<Size> input =
      options.has("--input") ? std::optional(parse_size(options.text("--input"), "--input")) : std::nullopt;
  const Size image = image_option(options).value_or(
      workload.testing().image.value_or(input.value_or(workload.training().input)));
  if (brief.runs_test_scales) {
    request.image = image;
    request.claims.scales = candidate_scales(brief, options, solving);
  } else if (input) {
    request.claims.input = {*input, {}};
  } else if (workload.mode == Mode::infer) {
    const std::vector<double> scales = candidate_scales(brief, options, false).value;
    request.claims.input = {
        test_input(workload.model, image, *std::max_element(scales.begin(), scales.end())), {}};
  } else if (brief.settings) {
    request.claims.input =
        from_config("--input", [&] { return brief.settings->input(workload.training().input); });
    if (!solving) request.claims.output = brief.settings->output();
  }
  if (request.question == Question::largest_input && request.claims.input) {  // Only its proportions count.
    request.claims.input->value = nearest_legal_input(workload, request.claims.input->value);
  }
  request.frontier = lower(options.text("--solve")) == "both" || options.has("--html");
  request.advice = options.has("--advise")      ? Request::Advice::always
                   : options.has("--no-advice") ? Request::Advice::never
                                                : Request::Advice::when_short;
  return request;
}

}  // namespace plan
