#include "cli/plan_flags.hpp"

#include "cli/flag_values.hpp"

namespace plan {
namespace {

void add_config_flags(Flags& flags, PlanQuestion& question) {
  ModelQuestion& network = question.network;
  flags.text("--trainer", "NAME|FILE", "The program that trains the network", network.trainer);
  flags.text("--config", "FILE", "The trainer's own config", network.config);
  flags.assignments("--bind", "SETTING=KEY", "Where a setting lives in the config", network.bindings);
  flags.repeated("--ignore", "KEY", "A key or variable that decides no memory",
                 [&question](const std::string& key) { question.ignored.push_back(key); });
}

void add_network_flags(Flags& flags, PlanQuestion& question) {
  ModelQuestion& network = question.network;
  flags.heading("The network");
  flags.text("--model", "M",
             "A file, a built-in name, torchvision:NAME,\ntimm:NAME, mmseg:CONFIG or FILE.py:CALLABLE",
             network.model);
  flags.assignments("--set", "NAME=VALUE", "A parameter of the description", network.parameters);
  add_config_flags(flags, question);
}

CLI::Option* add_device_flag(Flags& flags, GpuQuestion& gpus) {
  flags.heading("The GPUs (by default, all that are visible)");
  return flags.value("--device", "0,1", "Which visible GPUs to use",
                     [&gpus](const std::string& text) { gpus.devices = parse_devices(text); });
}

void add_card_flags(Flags& flags, const char* help, GpuQuestion& gpus, CLI::Option* device) {
  const auto add_to = [](std::vector<CardRequest>& cards) {
    return [&cards](const std::string& list) {
      for (const std::string& text : split(list, ',')) cards.push_back(parse_card_request(text));
    };
  };
  flags.repeated("--gpu", "CARD", help, add_to(gpus.cards))->excludes(device);
  flags.repeated("--compare", "CARD,CARD", "Answer for each of these, in one table", add_to(gpus.compared));
  flags.toggle("--wsl", "The named cards run under WSL or Windows", gpus.under_wsl);
}

void add_gpu_flags(Flags& flags, PlanQuestion& question) {
  GpuQuestion& gpus = question.gpus;
  CLI::Option* device = add_device_flag(flags, gpus);
  if (question.command == PlanCommand::measure) return;
  add_card_flags(flags, "A card: 1080ti, 4xv100-32gb or 3090:20GiB", gpus, device);
  flags
      .repeated("--profile", "FILE", "GPUs recorded by 'plan measure'",
                [&gpus](const std::string& path) { gpus.profiles.push_back(path); })
      ->excludes(device);
  CLI::Option* no_measure = flags.toggle("--no-measure", "Run nothing on a visible GPU", question.no_measure);
  if (question.command != PlanCommand::solve) return;
  flags.toggle("--rehearse", "Rehearse even if the GPU uses the host's RAM", question.rehearses_anywhere)
      ->excludes(no_measure);
}

void add_size_flags(Flags& flags, SizeQuestion& sizes, bool searches) {
  flags.heading("The batch and the input");
  flags.choice("--mode", "Plan for training (the default) or inference", sizes.mode);
  flags.count("--batch", "The total batch over all GPUs", sizes.batch);
  flags.value("--chunks", "A,B", "The batch on each GPU",
              [&sizes](const std::string& text) { sizes.chunks = parse_chunks(text); });
  flags.size("--input", "The network's input; DxHxW for a volume", sizes.input);
  flags.size("--image", "The size of the test images", sizes.image);
  flags.value("--scales", "A,B", "Test scales, in the trainer's unit",
              [&sizes](const std::string& text) { sizes.scales = parse_scales(text); });
  if (!searches) return;
  flags.choice("--solve", "What to search for (the default is batch)", sizes.solve_for);
  flags.choice("--prefer", "The most images in a batch, or in a second", sizes.prefers);
  flags.count("--max-batch", "Search no higher than this batch", sizes.max_batch);
  flags.count("--multiple-of", "Find a batch that is a multiple of this", sizes.multiple_of);
}

void add_run_flags(Flags& flags, PlanQuestion& question) {
  flags.heading("How it runs (by default, as the config or the description says)");
  flags.value("--framework", "NAME", "pytorch-X.Y, mxnet-X.Y or torch7",
              [&question](const std::string& text) { question.framework = parse_framework(text); });
  for (const RunOption& option : run_option_table()) {
    const auto choose = [&question, &option](const std::string& text) {
      question.run.choose(option, text, option.flag());
    };
    const bool is_switch = std::holds_alternative<bool>(option.value({}));
    is_switch ? flags.on_or_off(option.flag(), option.help, choose)
              : flags.value(option.flag(), option.placeholder, option.help, choose);
  }
}

void add_budget_flags(Flags& flags, BudgetQuestion& budget, bool calibrates) {
  flags.heading("The memory that it may use");
  flags.value("--margin", "5%|500MiB", "Memory held back for safety (the default is 5%)",
              [&budget](const std::string& text) { budget.allowance.margin = parse_margin(text); });
  CLI::Option* context = flags.value(
      "--context", "SIZE", "Memory that CUDA and its libraries take", [&budget](const std::string& text) {
        budget.allowance.overhead = {.fixed_bytes = parse_bytes(text, "--context")};
      });
  flags.bytes("--allocator-limit", "The most that PyTorch's allocator may take",
              budget.allowance.allocator_limit_bytes);
  if (!calibrates) return;
  const auto add_observation = [&budget](const std::string& text) {
    budget.observations.push_back(parse_observation(text));
  };
  flags.repeated("--observed", "BATCH=SIZE", "What nvidia-smi showed, to calibrate to", add_observation)
      ->excludes(context);
}

void add_writing_flags(Flags& flags, PlanQuestion& question, Printing& printing) {
  WriteQuestion& writes = question.writes;
  if (question.command == PlanCommand::solve) {
    CLI::Option* output =
        flags.text("--output", "FILE", "Where to write the corrected config", writes.output);
    flags.toggle("--in-place", "Correct --config itself, keeping a backup", writes.in_place)
        ->excludes(output);
    flags.toggle("--rescale", "Also write the learning rate and schedule", writes.rescale);
  }
  flags.text("--html", "FILE", "Also write the report as one page", writes.html);
  flags.toggle("--all-layers", "List every layer in the text", printing.all_layers);
}

void add_output_flags(Flags& flags, PlanQuestion& question, Printing& printing) {
  WriteQuestion& writes = question.writes;
  flags.heading("The output");
  flags.toggle("--json", "Print the result as JSON", printing.json);
  flags.toggle("--engines", "With --json, add cuDNN's ranked engines", question.lists_engines);
  if (question.command == PlanCommand::measure) {
    flags.text("--output", "FILE", "Where to write the profile", writes.output);
    return;
  }
  add_writing_flags(flags, question, printing);
  CLI::Option* advise = flags.toggle("--advise", "Rank the remedies even if everything fits",
                                     [&question] { question.advice = AdviceWanted::always; });
  flags
      .toggle("--no-advice", "Skip the remedies even if the run does not fit",
              [&question] { question.advice = AdviceWanted::never; })
      ->excludes(advise);
}

void add_tool_flags(Flags& flags, PlanQuestion& question) {
  flags.heading("This machine");
  flags.text("--cudnn", "PATH|none", "Which cuDNN: the library or its folder", question.cudnn);
  flags.text("--python", "PATH", "The Python that you train with", question.python);
  flags.toggle("--no-cache", "Neither read nor write the cache", question.no_cache);
  flags.toggle("--allow-network", "Let an import reach other machines", question.allows_network);
}

void refuse_flags_for_a_config(const PlanQuestion& question) {
  if (question.writes.in_place) throw InputError("--in-place needs --config");
  if (question.writes.rescale) throw InputError("--rescale needs --config");
  if (!question.network.bindings.empty()) throw InputError("--bind needs --config");
}

void refuse_what_a_comparison_lacks(const PlanQuestion& question, const Printing& printing) {
  constexpr size_t kMostCompared = 32;
  const GpuQuestion& gpus = question.gpus;
  if (gpus.compared.empty()) return;
  if (gpus.compared.size() > kMostCompared)
    throw InputError(strf("--compare takes at most {} cards", kMostCompared));
  if (!gpus.cards.empty() || !gpus.devices.empty() || !gpus.profiles.empty())
    throw InputError(
        "--compare names its own cards, so leave out --gpu, --device and --profile. Several GPUs are written "
        "as 4xt4");
  if (question.writes.writes_config() || printing.all_layers) {
    throw InputError(strf("{} is for one card. Choose that with --gpu, in place of --compare",
                          printing.all_layers        ? "--all-layers"
                          : question.writes.in_place ? "--in-place"
                                                     : "--output"));
  }
}

}  // namespace

void add_plan_flags(CLI::App& command, PlanQuestion& question, Printing& printing) {
  const bool measures = question.command == PlanCommand::measure;
  Flags flags(command);
  add_network_flags(flags, question);
  add_gpu_flags(flags, question);
  add_size_flags(flags, question.sizes, measures || question.command == PlanCommand::solve);
  add_run_flags(flags, question);
  add_budget_flags(flags, question.budget, !measures);
  add_output_flags(flags, question, printing);
  add_tool_flags(flags, question);
}

void add_try_flags(CLI::App& command, TryQuestion& question, Printing& printing) {
  constexpr int64_t kMostSeconds = 1'000'000;
  PlanQuestion& plan = question.plan;
  SizeQuestion& sizes = plan.sizes;
  Flags flags(command);
  flags.heading("The values for {batch}, {size} and {config} in the command");
  flags.choice("--solve", "batch (the default), or scale for {size}", sizes.solve_for)
      ->option_text("batch|scale");
  flags.count("--batch", "Try this batch rather than search for one", sizes.batch);
  flags.size("--input", "The size to try, or to start a search from", sizes.input);
  flags.count("--max-batch", "Search no higher than this batch", sizes.max_batch);
  flags.count("--multiple-of", "Find a batch or side that is a multiple of this", sizes.multiple_of);
  add_config_flags(flags, plan);
  CLI::Option* device = add_device_flag(flags, plan.gpus);
  add_card_flags(flags, "Simulate a card: 4090, 2xt4 or 3090:20GiB", plan.gpus, device);
  flags.heading("Each launch");
  flags.choice("--mode", "What the command does; by default, what is seen", sizes.mode);
  flags.value("--steps", "N",
              strf("Batches in a shortened epoch (the default is {})", question.epoch_batches),
              [&question](const std::string& text) {
                question.epoch_batches = parse_count(text, "--steps", limits::kBatch);
              });
  flags.value("--timeout", "SECONDS", strf("Its time limit (the default is {})", question.time_limit_seconds),
              [&question](const std::string& text) {
                question.time_limit_seconds = parse_count(text, "--timeout", kMostSeconds);
              });
  add_budget_flags(flags, plan.budget, false);
  flags.heading("The output");
  flags.toggle("--json", "Print the result as JSON", printing.json);
  add_writing_flags(flags, plan, printing);
  flags.toggle("--no-advice", "Skip the remedies and their launches",
               [&plan] { plan.advice = AdviceWanted::never; });
  flags.heading("This machine");
  flags.text("--cudnn", "PATH", "The cuDNN that a simulated card asks", plan.cudnn);
  flags.toggle("--no-cache", "Neither read nor write the cache", plan.no_cache);
  flags.toggle("--allow-network", "Let the command reach other machines", plan.allows_network);
}

void require_complete(const TryQuestion& question, const Printing& printing) {
  refuse_what_a_comparison_lacks(question.plan, printing);
  if (question.command.empty())
    throw InputError(
        "give the command after --, as in: plan try --gpu 4090 -- python train.py --batch {batch}");
  if (!question.plan.network.config.empty()) return;
  refuse_flags_for_a_config(question.plan);
  if (!question.plan.network.trainer.empty()) throw InputError("--trainer needs --config");
}

void require_complete(const PlanQuestion& question, const Printing& printing) {
  refuse_what_a_comparison_lacks(question, printing);
  if (with_implied_config(question).network.config.empty()) {
    refuse_flags_for_a_config(question);
    if (question.command == PlanCommand::check) throw InputError("name the file to check with --config");
  }
  if (question.command == PlanCommand::measure && question.writes.output.empty())
    throw InputError("name the profile to write with --output");
  if (question.network.model.empty() && question.network.config.empty())
    throw InputError(
        "name the network with --model, or its config with --config; 'plan models' lists the built-in ones");
}

}  // namespace plan
