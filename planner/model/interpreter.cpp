#include "model/interpreter.hpp"

#include <utility>

#include "model/arithmetic.hpp"
#include "model/calls.hpp"

namespace plan {
namespace {

Value element(const Value& list, int64_t index) {
  const int64_t size = std::ssize(list.list());
  if (index < -size || index >= size)
    throw InputError(strf("there is no item {} in {}", index, list.shown()));
  return list.list()[index < 0 ? index + size : index];
}

}  // namespace

struct Interpreter::Frame {
  Frame(const Block& running, std::string scope)
      : block(running), prefix(std::move(scope)), slots(running.variables.size()) {}

  // Unnamed layers are numbered in the order they are called: conv, conv_2, ...
  std::string next_name(const std::string& word) {
    const int count = ++counts[word];
    return count == 1 ? prefix + word : strf("{}{}_{}", prefix, word, count);
  }

  void assign(const std::vector<int>& targets, Value value) {
    if (targets.size() == 1) {
      slots[targets[0]] = std::move(value);
      return;
    }
    if (value.list().size() != targets.size()) {
      throw InputError(strf("{} names cannot take {}", targets.size(), value.shown()));
    }
    for (size_t i = 0; i < targets.size(); ++i) slots[targets[i]] = value.list()[i];
  }

  const Block& block;
  std::string prefix;
  std::vector<std::optional<Value>> slots;
  std::map<std::string, int> counts;
};

struct Interpreter::Arguments {
  std::vector<Value> values;  // In the order of the signature.
  std::string name;           // These two are empty unless they are given.
  std::string module;
};

void Interpreter::spend(int64_t steps) {
  steps_ += steps;
  if (steps_ > limits::kEvaluationSteps) {
    throw InputError(
        strf("the description expands past the limit of {} steps", format_count(limits::kEvaluationSteps)));
  }
}

Value Interpreter::run(const Block& section) {
  Frame frame(section, section.signature.name == "loss" ? "loss." : "");
  return run_steps(section.steps, frame).value_or(Value());
}

void Interpreter::run_into_globals(const Block& section) {
  Frame frame(section, "");
  run_steps(section.steps, frame);
  for (size_t slot = 0; slot < frame.slots.size(); ++slot) {
    if (const auto& value = frame.slots[slot]) globals[section.variables[slot]] = *value;
  }
}

std::optional<Value> Interpreter::run_steps(const std::vector<Statement>& steps, Frame& frame) {
  for (const Statement& step : steps) {
    try {
      if (auto result = run_step(step, frame)) return result;
    } catch (InputError& error) {
      if (!error.located()) error.locate(step.where.prefix());
      throw;
    }
  }
  return std::nullopt;
}

std::optional<Value> Interpreter::run_step(const Statement& step, Frame& frame) {
  spend(1);
  switch (step.kind) {
    case Statement::Kind::assign: frame.assign(step.slots, evaluate(step.expression, frame)); break;
    case Statement::Kind::increment: {
      Value current = variable(step.slots[0], frame);
      frame.assign(step.slots,
                   binary("+", std::move(current), evaluate(step.expression, frame), frame, true));
      break;
    }
    case Statement::Kind::evaluate: evaluate(step.expression, frame); break;
    case Statement::Kind::give_back: return evaluate(step.expression, frame);
    case Statement::Kind::drop:
      for (const int slot : step.slots) {
        variable(slot, frame);
        frame.slots[slot].reset();
      }
      break;
    case Statement::Kind::loop: {
      const Value items = evaluate(step.expression, frame);
      for (const Value& item : items.list()) {
        spend(1);
        frame.assign(step.slots, item);
        if (auto result = run_steps(step.body, frame)) return result;
      }
      break;
    }
    case Statement::Kind::branch:
      return run_steps(evaluate(step.expression, frame).truth() ? step.body : step.otherwise, frame);
    case Statement::Kind::no_grad: {
      const bool before = std::exchange(mode_.no_grad, true);
      auto result = run_steps(step.body, frame);
      mode_.no_grad = before;
      return result;
    }
    case Statement::Kind::scope: return run_scope(step, frame);
  }
  return std::nullopt;
}

std::optional<Value> Interpreter::run_scope(const Statement& step, Frame& frame) {
  if (sink_ == nullptr) throw InputError("only numbers can be used here, not layers");
  const std::string& word = step.expression.word;
  const Arguments arguments = bind(scope_signatures().at(word), step.expression, frame);
  const std::vector<Value>& values = arguments.values;
  const LayerMode outer = mode_;
  if (word == "autocast") mode_.autocast = parse_enum<Autocast>("autocast", values[0].text());
  const size_t first = sink_->layer_count();
  std::optional<Value> result = run_steps(step.body, frame);
  mode_ = outer;
  if (word == "module") {
    sink_->add_span({.kind = Span::Kind::module,
                     .name = values[0].text(),
                     .first = first,
                     .positional = values[1].truth()});
  } else if (word == "checkpoint" && values[1].truth() && !mode_.no_grad) {
    std::string name = module_prefix_.empty() ? frame.prefix : module_prefix_;
    if (name.ends_with('.')) name.pop_back();
    if (!arguments.name.empty()) name = arguments.name;
    sink_->add_span({.kind = Span::Kind::checkpoint,
                     .name = name.empty() ? frame.next_name(word) : name,
                     .first = first,
                     .reentrant = values[0].truth()});
  }
  return result;
}

Value Interpreter::variable(int slot, const Frame& frame) const {
  if (const auto& local = frame.slots[slot]) return *local;
  const std::string& name = frame.block.variables[slot];
  if (const auto global = globals.find(name); global != globals.end()) return global->second;
  Strings known = keys_of(globals);
  for (size_t other = 0; other < frame.slots.size(); ++other) {
    if (frame.slots[other]) known.push_back(frame.block.variables[other]);
  }
  throw InputError(unknown_name("name", name, known));
}

Value Interpreter::evaluate(const Expression& expression, Frame& frame) {
  spend(1);
  // Blocks and expressions each have a limit, but their product would still overflow the stack.
  constexpr int kMostDepth = 10 * limits::kBlockDepth;
  if (++expression_depth_ > kMostDepth)
    throw InputError(strf("nesting is past the limit of {} calls", kMostDepth));
  const auto operand = [&](size_t index) { return evaluate(expression.operands[index], frame); };
  Value result;
  Value::List items;
  switch (expression.kind) {
    case Expression::Kind::literal: result = expression.value; break;
    case Expression::Kind::variable: result = variable(expression.slot, frame); break;
    case Expression::Kind::list:
      for (size_t i = 0; i < expression.operands.size(); ++i) items.push_back(operand(i));
      result = Value(std::move(items));
      break;
    case Expression::Kind::comprehension: {
      const Value source = operand(1);
      auto shadowed = std::exchange(frame.slots[expression.slot], std::nullopt);
      for (const Value& item : source.list()) {
        frame.slots[expression.slot] = item;
        items.push_back(operand(0));
      }
      frame.slots[expression.slot] = std::move(shadowed);
      result = Value(std::move(items));
      break;
    }
    case Expression::Kind::unary:
      result = expression.word == "not" ? Value(!operand(0).truth())
                                        : binary("*", operand(0), Value(int64_t{-1}), frame);
      break;
    case Expression::Kind::binary:
      result = operand(0);
      if (expression.word != "and" && expression.word != "or") {
        result = binary(expression.word, std::move(result), operand(1), frame);
      } else if (result.truth() == (expression.word == "and")) {
        result = operand(1);
      }
      break;
    case Expression::Kind::conditional: result = operand(operand(0).truth() ? 1 : 2); break;
    case Expression::Kind::call: result = call(expression, frame); break;
    case Expression::Kind::index:
      result = operand(0);
      result = element(result, operand(1).integer());
      break;
    case Expression::Kind::attribute: result = attribute(operand(0), expression.word); break;
  }
  --expression_depth_;
  return result;
}

Value Interpreter::binary(std::string_view op, Value a, Value b, Frame& frame, bool in_place) {
  if ((!a.is_tensor() && !b.is_tensor()) || a.is_none() || b.is_none() || a.is_list()) {
    constexpr int64_t kCopiesPerStep = 4;
    spend((a.item_count() + b.item_count()) / kCopiesPerStep);
    return apply_binary(op, a, b);
  }
  static const std::map<std::string_view, std::string> layers = {
      {"+", "add"}, {"-", "sub"}, {"*", "mul"}, {"/", "div"}, {"//", "div"}, {"%", "div"}, {"**", "pow"}};
  const auto found = layers.find(op);
  const std::string word = found == layers.end() ? "compare" : found->second;
  std::vector<Value> arguments;
  arguments.push_back(std::move(a));
  arguments.push_back(std::move(b));
  if (found != layers.end()) arguments.emplace_back(in_place);
  return call_layer(operators().at(word), std::move(arguments), frame.next_name(word));
}

Value Interpreter::attribute(const Value& tensor, const std::string& name) const {
  const TensorRef& reference = tensor.tensor();
  const Layout& layout = sink_->layout(reference);
  if (name == "channels") return Value(layout.shape[layout.axis(1)]);
  if (name == "height") return Value(layout.shape[layout.axis(-2)]);
  if (name == "width") return Value(layout.shape[layout.axis(-1)]);
  if (name != "shape")
    throw InputError(unknown_name("attribute", name, {"shape", "channels", "height", "width"}));
  Value::List sizes;
  for (const int64_t size : layout.shape) sizes.emplace_back(size);
  return Value(std::move(sizes));
}

Value Interpreter::call(const Expression& expression, Frame& frame) {
  const Signature* signature = find_signature(description_, expression.word);
  if (signature == nullptr && expression.word == "unused" && sink_ != nullptr) {
    sink_->without_layers([&] { evaluate(expression.operands[0], frame); });
    return {};
  }
  if (signature != nullptr) {
    Arguments arguments = bind(*signature, expression, frame);
    std::string name = arguments.name.empty() ? frame.next_name(expression.word) : std::move(arguments.name);
    const auto block = description_.blocks.find(expression.word);
    if (block != description_.blocks.end()) return call_module(block->second, arguments, std::move(name));
    return call_layer(operators().at(expression.word), std::move(arguments.values), std::move(name));
  }
  std::vector<Value> arguments;
  const size_t unnamed = expression.operands.size() - expression.keywords.size();
  arguments.reserve(unnamed);
  for (size_t i = 0; i < unnamed; ++i) arguments.push_back(evaluate(expression.operands[i], frame));
  if (const auto function = plain_functions().find(expression.word); function != plain_functions().end()) {
    Value result = function->second(arguments);
    spend(result.item_count());
    return result;
  }
  if (sink_ == nullptr || !description_.network)
    throw InputError("only numbers can be used here, not layers");
  // network(...) runs the network on other tensors, with the same weights each time.
  const auto swap_inputs = [&] {
    for (size_t i = 0; i < arguments.size(); ++i)
      std::swap(globals[description_.inputs[i].signature.name], arguments[i]);
  };
  swap_inputs();
  Value result = call_block(*description_.network, {}, "");
  swap_inputs();
  return result;
}

Interpreter::Arguments Interpreter::bind(const Signature& signature, const Expression& call, Frame& frame) {
  Arguments arguments;
  std::vector<Value>& values = arguments.values;
  values.reserve(signature.parameters.size());
  const size_t unnamed = call.operands.size() - call.keywords.size();
  for (size_t i = 0; i < signature.parameters.size(); ++i) {
    values.push_back(i < unnamed ? evaluate(call.operands[i], frame)
                                 : signature.parameters[i].fallback.value_or(Value()));
  }
  for (size_t i = 0; i < call.keywords.size(); ++i) {
    Value value = evaluate(call.operands[unnamed + i], frame);
    if (call.keywords[i] == kNameKeyword) {
      arguments.name = frame.prefix + value.text();
    } else if (names_module(signature, call.keywords[i])) {
      arguments.module = value.text();
    } else {
      values[position_of(signature, call.keywords[i])] = std::move(value);
    }
  }
  return arguments;
}

// A module's path goes on from that of the module around it. A '#' counts from 0, as nn.Sequential does.
Value Interpreter::call_module(const Block& block, const Arguments& arguments, std::string name) {
  if (sink_ == nullptr) return call_block(block, arguments.values, std::move(name));
  Span span{.name = name, .first = sink_->layer_count()};
  const size_t outer_length = module_prefix_.size();
  if (!arguments.module.empty()) {
    span.kind = Span::Kind::module;
    span.name = module_prefix_ + arguments.module;
    if (span.name.size() > limits::kNameLength)
      throw InputError(strf("a module's path is past the limit of {} characters", limits::kNameLength));
    if (const size_t at = span.name.find('#'); at != std::string::npos)
      span.name.replace(at, 1, std::to_string(module_counts_[span.name.substr(0, at)]++));
    module_prefix_ = span.name + ".";
  }
  Value result = call_block(block, arguments.values, std::move(name));
  module_prefix_.resize(outer_length);
  sink_->add_span(std::move(span));
  return result;
}

// The caller's `arguments` hold the inputs until the block returns, as a module's caller does.
Value Interpreter::call_block(const Block& block, const std::vector<Value>& arguments, std::string name) {
  if (++block_depth_ > limits::kBlockDepth || name.size() > limits::kNameLength) {
    throw InputError(
        strf("endless recursion: '{}' is past the limit of {} nested blocks; add an 'if' that ends it",
             block.signature.name, limits::kBlockDepth));
  }
  spend(std::ssize(block.variables));
  Frame frame(block, name.empty() ? "" : std::move(name) + ".");
  std::copy(arguments.begin(), arguments.end(), frame.slots.begin());
  auto result = run_steps(block.steps, frame);
  if (!result)
    throw InputError(block.where, strf("'{}' must end with a step like '- return x'", block.signature.name));
  --block_depth_;
  return std::move(*result);
}

Value Interpreter::call_layer(const Operator& op, std::vector<Value> arguments, std::string name) {
  if (sink_ == nullptr) throw InputError("only numbers can be used here, not layers");
  try {
    return sink_->apply(op, std::move(arguments), std::move(name), mode_);
  } catch (InputError& error) {
    error.explain(op.signature.name + ": ");
    throw;
  }
}

}  // namespace plan
