#include "frontend_onnx/scope.hpp"

#include <set>

#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/outcomes.hpp"
#include "frontend_onnx/regions.hpp"
#include "frontend_onnx/standard_functions.hpp"

namespace ingot::frontend {
namespace {

/// The inputs whose elements, and the dimensions whose sizes, a value follows from.
struct Sources {
  std::set<std::string> inputs;
  std::set<std::string> dimensions;
};

Sources sourcesOf(Value value, const std::unordered_map<Value, std::string>& inputNames) {
  Sources sources;
  std::unordered_set<Value> seen;
  for (Values pending = {value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second) continue;
    pending.insert(pending.end(), next.node->inputs.begin(), next.node->inputs.end());
    if (const auto found = inputNames.find(next); found != inputNames.end()) sources.inputs.insert(found->second);
    const auto* iota = next.as<op::Iota>();
    for (const Expr size : concatenated(next.shape(), {iota != nullptr ? iota->element : 0})) {
      for (const Atom* variable : size.variables()) {
        if (variable->kind == AtomKind::Symbol && variable->number == 0) sources.dimensions.insert(variable->name);
      }
    }
  }
  return sources;
}

Data lowerSupplied(const Call& call, const SuppliedOperators& supplied) {
  SuppliedOperators::Attributes attributes;
  for (const auto& [name, attribute] : call.attributes()) {
    call.handOn(name);
    auto& value = attributes[name];
    std::visit(
        Overloaded{[&](int64_t integer) { value = Integers{integer}; }, [&](float real) { value = Reals{real}; },
                   [&](const Integers& integers) { value = integers; }, [&](const Reals& reals) { value = reals; },
                   [&](const std::string& string) { value = string; },
                   [&](const auto&) {
                     throw UserError(text("its attribute ", quote(name),
                                          " is neither numbers nor a string, so no kernel can take it"));
                   }},
        attribute.value);
  }
  size_t count = call.inputCount();
  while (count > 0 && !call.hasInput(count - 1)) --count;
  const Values inputs = mapped(counting(count), [&](size_t k) -> Value { return call[k]; });
  const Values results =
      supplied.lower(call.node().qualifiedType(), call.builder(), inputs, call.outputCount(), attributes);
  return mapped(results, [&](Value result) { return call.wrap(result); });
}

/// Class labels pass through the operators that only move elements.
std::optional<Data> movedStrings(const Call& call) {
  constexpr int64_t kStringType = 8;
  constexpr std::array kMoves = {"Flatten", "Gather",    "Reshape",   "Slice",
                                 "Squeeze", "Transpose", "Unsqueeze", "ai.onnx.ml.ArrayFeatureExtractor"};
  const std::string type = call.node().qualifiedType();
  if (type != "Cast" && !contains(kMoves, type)) return std::nullopt;
  const auto* strings = std::get_if<Labelled>(&call.datum(0));
  if (strings == nullptr || strings->labels.role != Labels::Role::Elements) return std::nullopt;
  if (type == "Cast") return call.integer("to") == kStringType ? std::optional(Data{*strings}) : std::nullopt;
  Data inputs = call.inputs();
  inputs[0] = strings->values;
  return Data{Labelled{call.delegate(type, inputs).tensors()[0], strings->labels}};
}

}  // namespace

bool Import::outcomeOf(const OpenRank& open) const {
  if (builder.holds(open.condition)) return true;
  if (builder.holds(negation(open.condition))) return false;
  throw open;
}

std::string Import::flagsThatFix(Value value) const {
  const Sources sources = sourcesOf(value, inputNames);
  const Names flags = sources.inputs.empty()
                          ? mapped(sources.dimensions, [](const std::string& name) { return "--dim " + name + "=N"; })
                          : mapped(sources.inputs, [](const std::string& name) { return "--const " + name + "=FILE"; });
  return flags.empty() ? "" : "pass " + join(flags, " ");
}

void Import::refuseNotConstant(Value value, std::string_view role) const {
  const Sources sources = sourcesOf(value, inputNames);
  const std::string source =
      sources.inputs.empty() ? "values learned at run time" : "input " + join(mapped(sources.inputs, quote));
  const UserError refusal(text("its ", role, " must be known when compiling, and would come from ", source),
                          flagsThatFix(value));
  throw NeedsConstants(refusal, {sources.inputs.begin(), sources.inputs.end()});
}

int64_t opsetOf(const NodeDef& node, const Opsets& opsets) {
  const auto found = opsets.find(node.domain);
  return found == opsets.end() ? 0 : found->second;
}

void Scope::enter(const GraphDef& graph, const Data& arguments) {
  for (size_t k = 0; k < graph.inputs.size(); ++k) {
    define(graph.inputs[k].name, k < arguments.size() ? arguments[k] : Datum());
  }
  for (const auto& [name, stored] : graph.initializers) {
    if (names_[name].index() != 0) continue;
    const Array tensor(import_->builder, import_->builder.constant(stored()));
    define(name, graph.strings.contains(name) ? Datum(labelled(tensor, graph.strings.at(name))) : tensor);
  }
}

void Scope::define(const std::string& name, const Datum& datum) {
  names_[name] = datum;
  const auto* tensor = std::get_if<Array>(&datum);
  if (tensor != nullptr && graphs_ && !name.empty()) import_->builder.name({name, *graphs_, *tensor});
}

Names Scope::refusalsIn(const GraphDef& graph, const Data& arguments) {
  enter(graph, arguments);
  const auto isKnown = [&](const std::string& name) { return name.empty() || names_.contains(name); };
  return mapped(graph.nodes, [&](const NodeDef& node) -> std::string {
    try {
      if (std::ranges::all_of(node.reads(), isKnown)) lower(node);
    } catch (const UserError& error) {
      return error.what();
    } catch (const OpenRank&) {  // NOLINT(bugprone-empty-catch): the rest of the model may suit either outcome.
    }
    return "";
  });
}

bool Scope::isNearEnd() const {
  constexpr size_t kFewNodes = 32;
  return depth_ == 0 && nodesLeft_ <= kFewNodes;
}

Results Scope::lower(const GraphDef& graph, const Data& arguments) {
  enter(graph, arguments);
  return lowerFrom(graph, 0);
}

Results Scope::lowerFrom(const GraphDef& graph, size_t first, const Resumption& resume) {
  Builder& builder = import_->builder;
  for (size_t k = first; k < graph.nodes.size(); ++k) {
    const size_t symbolsBefore = builder.symbolCount();
    nodesLeft_ = graph.nodes.size() - k - 1;
    try {
      lower(graph.nodes[k], k == first ? resume : Resumption());
    } catch (OpenRank& open) {
      const auto isBound = [&](const Atom* v) { return v->number <= symbolsBefore || builder.hasRead(Expr::of(v)); };
      if (open.isFinal) throw;
      if (!std::ranges::all_of(open.condition.variables(), isBound)) {
        if (!open.usual || import_->takesUsualOutcomes) throw open.refusal;
        // Its condition means nothing out here, so the node is lowered again for the likelier outcome alone.
        import_->takesUsualOutcomes = true;
        lower(graph.nodes[k]);
        import_->takesUsualOutcomes = false;
        continue;
      }
      const Resumption rest = std::exchange(open.resume, {});
      return forEachOutcome(*import_, open, allowsOpenRanks_, [&] { return lowerFrom(graph, k, rest); });
    }
  }
  Results results;
  for (const ValueDef& output : graph.outputs) results.data.push_back(find(output.name));
  return results;
}

Scope Scope::inner() const {
  if (depth_ == kMaxNesting) throw UserError(text("graphs and functions are nested over ", kMaxNesting, " deep"));
  Scope scope(*import_);
  scope.opsets_ = opsets_;
  scope.callerAttributes_ = callerAttributes_;
  scope.depth_ = depth_ + 1;
  scope.allowsOpenRanks_ = false;
  scope.outerPath_ = path_;
  scope.graphs_.reset();
  return scope;
}

Results Scope::lowerNested(const GraphDef& graph, const Data& arguments, bool allowsOpenRanks) const {
  // Before version 4 of the format, initializers were listed among the inputs.
  const Axes fed = filtered(counting(graph.inputs.size()), [&](size_t k) {
    return graph.inputs.size() == arguments.size() || !graph.initializers.contains(graph.inputs[k].name);
  });
  expectLength(fed.size(), arguments.size(), "inputs in its subgraph");
  Data all(graph.inputs.size());
  for (size_t k = 0; k < fed.size(); ++k) all[fed[k]] = arguments[k];
  Scope scope = inner();
  scope.outer_ = this;
  scope.allowsOpenRanks_ = allowsOpenRanks;
  if (graphs_ && !graph.label.empty()) scope.graphs_ = concatenated(*graphs_, {graph.label});
  return scope.lower(graph, all);
}

Data Scope::expand(const FunctionDef& function, const Call& call) const {
  for (const std::string& name : function.attributeNames) call.handOn(name);
  Data arguments;
  for (size_t k = 0; k < function.body.inputs.size(); ++k) arguments.push_back(call.datum(k));
  Attributes attributes = call.attributes();
  attributes.insert(function.defaults.begin(), function.defaults.end());
  Scope scope = inner();
  scope.opsets_ = &function.opsets;
  scope.callerAttributes_ = &attributes;
  return scope.lower(function.body, arguments).data;
}

Datum Scope::find(const std::string& name) const {
  if (name.empty()) return {};
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto found = scope->names_.find(name); found != scope->names_.end()) return found->second;
  }
  throw UserError(text("nothing defines the tensor ", quote(name)));
}

Attributes Scope::attributesOf(const NodeDef& node) const {
  Attributes attributes;
  for (const auto& [name, attribute] : node.attributes) {
    const auto* reference = std::get_if<Attribute::Reference>(&attribute.value);
    if (reference == nullptr) {
      attributes.emplace(name, attribute);
    } else if (callerAttributes_ != nullptr && callerAttributes_->contains(reference->name)) {
      attributes.emplace(name, callerAttributes_->at(reference->name));
    }
  }
  return attributes;
}

Data Scope::lower(const Call& call) const {
  const NodeDef& node = call.node();
  if (contains(import_->supplied.names, node.qualifiedType())) return lowerSupplied(call, import_->supplied);
  if (const FunctionDef* function = import_->model.functionCalledBy(node)) return expand(*function, call);
  if (Data results; import_->supplied.substitute && import_->supplied.substitute(call, results)) return results;
  if (std::optional<Data> strings = movedStrings(call)) return *std::move(strings);
  if (const Operator* known = findOperator(node.qualifiedType())) return (*known)(call);
  if (!hasStandardBody(node, call.opset())) throw UserError("the operator is not supported");
  const FunctionDef body = standardBody(node, call.opset(), call.attributes(), call.inputTypes());
  // A body would compute with a switch that is neither 0 nor 1, and each runtime takes one in its own way.
  for (const std::string name : {"align_corners", "interleaved", "periodic"}) {
    if (contains(body.attributeNames, name)) call.flag(name);
  }
  return expand(body, call);
}

void Scope::lower(const NodeDef& node, const Resumption& resume) {
  if (node.region != nullptr) {
    const Values results = lowerRegion(*this, node);
    for (size_t k = 0; k < results.size(); ++k) define(node.outputs[k], Array(import_->builder, results[k]));
    return;
  }
  const int64_t opset = opsetOf(node, *opsets_);
  const std::string place = text("node ", quote(node.name), " (", node.qualifiedType(), ", opset ", opset, ')');
  path_ = outerPath_ + '/' + join(node.outputs);
  // What a function's body computes is credited to the node that calls it.
  if (callerAttributes_ == nullptr) import_->builder.setOrigin({node.name}, place);
  try {
    if (opset == 0) throw UserError(text("the model imports no opset of the domain ", quote(node.domain)));
    Data inputs;
    for (const std::string& name : node.inputs) inputs.push_back(find(name));
    const Call call(*this, node, opset, attributesOf(node), std::move(inputs));
    const Data results = resume ? resume(call) : lower(call);
    call.refuseUnread();
    for (size_t k = 0; k < node.outputs.size(); ++k) {
      if (node.outputs[k].empty()) continue;
      if (k >= results.size()) refuseUnsupported(text("its output ", k, ", ", quote(node.outputs[k]), ','));
      define(node.outputs[k], results[k]);
    }
  } catch (UserError& error) {
    error = error.within(place);
    throw;
  } catch (OpenRank& open) {
    open.refusal = open.refusal.within(place);
    throw;
  }
}

}  // namespace ingot::frontend
