#include "model/calls.hpp"

#include "model/arithmetic.hpp"
#include "model/operator.hpp"

namespace plan {
namespace {

constexpr std::string_view kModuleKeyword = "module";

void check_call(const Description& description, const Expression& call, const Signature* signature) {
  if (signature == nullptr) {
    if (call.word == "unused" ? call.operands.size() != 1
                              : call.word == "network" && call.operands.size() != description.inputs.size()) {
      throw InputError(call.word == "unused" ? "unused takes one argument"
                                             : "network takes one tensor for each input");
    }
    Strings known = keys_of(plain_functions());
    known.insert(known.end(), {"unused", "network"});
    if (has_item(known, call.word)) return;
    for (const Strings& more : {keys_of(description.blocks), keys_of(operators())}) {
      known.insert(known.begin(), more.begin(), more.end());
    }
    throw InputError(unknown_name("layer", call.word, known));
  }
  std::vector<bool> given(call.operands.size() - call.keywords.size(), true);
  if (given.size() > signature->parameters.size()) {
    throw InputError(
        strf("{} takes at most {} arguments, not {}", call.word, signature->parameters.size(), given.size()));
  }
  given.resize(signature->parameters.size());
  for (const std::string& keyword : call.keywords) {
    if (keyword == kNameKeyword) continue;
    if (description.blocks.contains(call.word) && names_module(*signature, keyword)) continue;
    const size_t position = position_of(*signature, keyword);
    if (given[position]) throw InputError(strf("{}: '{}' is given twice", call.word, keyword));
    given[position] = true;
  }
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i] && !signature->parameters[i].fallback) {
      throw InputError(strf("{}: the argument '{}' is missing", call.word, signature->parameters[i].name));
    }
  }
}

void check_expression(const Description& description, const Expression& expression, bool is_scope = false) {
  if (expression.kind == Expression::Kind::call) {
    check_call(
        description, expression,
        is_scope ? &scope_signatures().at(expression.word) : find_signature(description, expression.word));
  }
  for (const Expression& operand : expression.operands) check_expression(description, operand);
}

void check_steps(const Description& description, const std::vector<Statement>& steps) {
  for (const Statement& step : steps) {
    try {
      check_expression(description, step.expression, step.kind == Statement::Kind::scope);
    } catch (InputError& error) {
      error.locate(step.where.prefix());
      throw;
    }
    check_steps(description, step.body);
    check_steps(description, step.otherwise);
  }
}

}  // namespace

bool names_module(const Signature& signature, const std::string& keyword) {
  const auto is_own = [](const Parameter& parameter) { return parameter.name == kModuleKeyword; };
  return keyword == kModuleKeyword &&
         std::none_of(signature.parameters.begin(), signature.parameters.end(), is_own);
}

const Signature* find_signature(const Description& description, const std::string& name) {
  if (const auto block = description.blocks.find(name); block != description.blocks.end()) {
    return &block->second.signature;
  }
  const auto op = operators().find(name);
  return op == operators().end() ? nullptr : &op->second.signature;
}

size_t position_of(const Signature& signature, const std::string& keyword) {
  Strings names;
  for (size_t i = 0; i < signature.parameters.size(); ++i) {
    if (signature.parameters[i].name == keyword) return i;
  }
  for (const Parameter& parameter : signature.parameters) names.push_back(parameter.name);
  names.emplace_back(kNameKeyword);
  throw InputError(strf("{}: {}", signature.name, unknown_name("argument", keyword, names)));
}

void check_calls(const Description& description) {
  for (const auto& entry : description.blocks) check_steps(description, entry.second.steps);
  for (const auto* formulas : {&description.inputs, &description.targets}) {
    for (const Block& formula : *formulas) check_steps(description, formula.steps);
  }
  for (const auto* section :
       {&description.weights, &description.network, &description.loss, &description.test}) {
    if (section->has_value()) check_steps(description, section->value().steps);
  }
}

void check_calls(const Description& description, const Block& formula) {
  check_steps(description, formula.steps);
}

}  // namespace plan
