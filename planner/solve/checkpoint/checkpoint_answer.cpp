#include "solve/checkpoint/checkpoint_answer.hpp"

#include <set>

#include "model/recomputation.hpp"
#include "schedule/replicas.hpp"
#include "schedule/schedule.hpp"

namespace plan {
namespace {

bool can_recompute(const Workload& workload) {
  return workload.mode == Mode::train && !workload.framework.behaviours.has_static_memory();
}

std::string python_text(const std::string& text) {
  return strf("\"{}\"", replace_all(replace_all(replace_all(printable(text), "\\", "\\\\"), "\"", "\\\""),
                                    "\n", "\\n"));
}

Strings python_list(const std::string& variable, const Strings& names) {
  constexpr size_t kColumns = 72;
  Strings lines = {variable + " = ["};
  for (const std::string& name : names) {
    const std::string item = python_text(name) + (&name == &names.back() ? "]" : ",");
    const bool is_first = &name == names.data();
    if (!is_first && lines.back().size() + item.size() >= kColumns) lines.emplace_back("   ");
    lines.back() += (is_first ? "" : " ") + item;
  }
  return lines;
}

// DataParallel copies a module's attributes to each GPU, so there the class has to change and not the module.
Strings python_lines(const Workload& workload, const Strings& names, bool is_replicated) {
  const std::string form =
      workload.framework.before(1, 11)
          ? ""
          : strf(", use_reentrant={}", workload.checkpoints_reentrantly() ? "True" : "False");
  Strings lines = python_list("recomputed", names);
  lines.insert(lines.begin(),
               {"from functools import partial", "from torch.utils.checkpoint import checkpoint"});
  lines.insert(lines.end(), {strf("wrap = partial(checkpoint{})", form),
                             strf("modules = dict({}.named_modules())",
                                  printable(workload.training().checkpointing.model)),
                             "for name in recomputed:", "    block = modules[name]"});
  if (is_replicated) {
    lines.insert(lines.end(), {"    def forward(self, *xs, run=type(block).forward, **named):",
                               "        return wrap(partial(run, self, **named), *xs)",
                               "    block.__class__ = type(name, (type(block),), {\"forward\": forward})"});
  } else {
    lines.emplace_back("    block.forward = partial(wrap, block.forward)");
  }
  return lines;
}

std::string lines_for(const Workload& workload, const Strings& names, bool are_modules, int gpus) {
  const std::string& key = workload.training().checkpointing.config_key;
  Strings lines = key.empty() ? python_lines(workload, names, gpus > 1 && !is_distributed(workload, gpus))
                              : python_list(key, names);
  if (const std::string& remark = workload.training().checkpointing.remark; !remark.empty())
    lines.insert(lines.begin(), "# " + replace_all(printable(remark), "\n", " "));
  if (!are_modules)
    lines.insert(lines.begin(), "# These are the description's names. Put those of your modules.");
  return join(lines, "\n");
}

}  // namespace

CheckpointAnswer checkpoint_answer(const Job& job, const Placement& placement) {
  const Workload& workload = job.workload;
  if (!can_recompute(workload)) return {};
  const auto graph = shared_graph(workload.model, {.batch = placement.chunks[0],
                                                   .input = placement.inputs[0],
                                                   .frees_at_last_use = workload.training().frees_at_last_use,
                                                   .in_autocast = is_in_autocast(workload, false)});
  const Recomputation recomputation(*graph, workload.checkpoints_reentrantly());
  CheckpointAnswer answer;
  std::set<std::string> listed;
  Strings& added = answer.added_blocks;
  bool are_modules = true;
  for (const Checkpoint& checkpoint : recomputation.checkpoints(workload.options.checkpoint.names)) {
    const Span& span = *checkpoint.span;
    answer.recomputed_share +=
        recomputation.arithmetic(span) / std::max(recomputation.total_arithmetic(), 1.0);
    answer.updates_statistics_twice =
        answer.updates_statistics_twice || recomputation.updates_statistics(span);
    if (!listed.insert(span.name).second) continue;
    answer.blocks.push_back(span.name);
    if (span.kind == Span::Kind::checkpoint) continue;
    added.push_back(span.name);
    are_modules = are_modules && span.kind == Span::Kind::module;
  }
  if (!added.empty())
    answer.lines = lines_for(workload, added, are_modules, static_cast<int>(placement.gpus.size()));
  return answer;
}

Strings named_blocks(const Workload& workload) {
  const Strings& names = workload.options.checkpoint.names;
  if (!can_recompute(workload) || names.empty()) return names;
  const Training& training = workload.training();
  const auto graph = shared_graph(workload.model, {.batch = training.least_chunk,
                                                   .input = training.input,
                                                   .in_autocast = is_in_autocast(workload, false)});
  const Recomputation recomputation(*graph, workload.checkpoints_reentrantly());
  for (const std::string& name : names) {
    const char* objection = nullptr;
    bool can_be_done = false;
    for (const Span& span : graph->spans) {
      if (!is_named_by(name, span)) continue;
      const char* own = span.kind == Span::Kind::checkpoint ? nullptr : recomputation.objection(span);
      can_be_done = can_be_done || own == nullptr;
      if (own != nullptr) objection = own;
    }
    if (can_be_done && (objection == nullptr || has_text(name, "*"))) continue;
    if (objection != nullptr)
      throw InputError(strf("{} cannot be checkpointed: {}", in_quotes(name), objection));
    constexpr size_t kMostShown = 8;
    const bool has_modules = names_modules(*graph);
    Strings known;
    for (const Span& span : graph->spans) {
      if (span.kind != Span::Kind::block || !has_modules) known.push_back(span.name);
    }
    if (known.empty()) {
      throw InputError(strf("{} has no blocks to checkpoint. Write its layers in blocks, or import it again",
                            printable(workload.model.description->name)));
    }
    const std::string near = nearest_name(name, known);
    known.resize(std::min(known.size(), kMostShown));
    throw InputError(
        strf("there is no block {} that can be checkpointed{}. The first blocks are {}, and '*' stands "
             "for any text in a name",
             in_quotes(name), near.empty() ? "" : strf(" (the nearest is {})", in_quotes(near)),
             printable(join(known, ", "))));
  }
  Strings blocks;
  for (const Checkpoint& checkpoint : recomputation.checkpoints(names)) {
    if (checkpoint.span->kind != Span::Kind::checkpoint && !has_item(blocks, checkpoint.span->name))
      blocks.push_back(checkpoint.span->name);
  }
  return blocks;
}

}  // namespace plan
