#include "workflow/workflow.hpp"

#include "os/cache.hpp"
#include "os/files.hpp"
#include "workflow/planning.hpp"
#include "workflow/resolve/importing.hpp"
#include "workflow/trying.hpp"

namespace plan {
namespace {

struct Responder {
  const Presenters& presenters;

  Outcome operator()(const PlanQuestion& question) const { return respond_with_plan(question, presenters); }
  Outcome operator()(const TryQuestion& question) const { return respond_with_trial(question, presenters); }
  Outcome operator()(const ImportQuestion& question) const { return import_model(question, presenters); }
  Outcome operator()(const ListGpus& /*question*/) const { return find_visible_gpus(); }

  Outcome operator()(const ExplainQuestion& question) const {
    std::string log = decode_text(read_bytes(question.log, limits::kLogOrProfileBytes), question.log).content;
    std::erase(log, '\0');  // Killed jobs leave these.
    presenters.stage("reading the log");
    if (trim(log).empty()) throw InputError("the log is empty; give its file, or paste it on standard input");
    return diagnose(log, question.model, question.config);
  }

  Outcome operator()(const ListModels& /*question*/) const {
    ModelList list{.trainers = builtin_trainers()};
    for (const std::string& name : builtin_models()) list.models.push_back(instantiate(load_builtin(name)));
    return list;
  }
};

struct UsesCache {
  bool operator()(const PlanQuestion& question) const { return !question.no_cache; }
  bool operator()(const TryQuestion& /*question*/) const { return true; }  // Its log is there.
  bool operator()(const ImportQuestion& question) const { return !question.no_cache; }
  bool operator()(const auto& /*question*/) const { return false; }
};

// However the work ends.
struct CacheTrimming {
  bool is_due;
  ~CacheTrimming() {
    if (is_due) trim_cache();
  }
};

}  // namespace

Outcome respond(const Question& question, const Presenters& presenters) {
  const CacheTrimming trimming{std::visit(UsesCache(), question)};
  return std::visit(Responder{presenters}, question);
}

}  // namespace plan
