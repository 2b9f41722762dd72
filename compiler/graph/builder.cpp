// How nodes enter a graph, and the bookkeeping of sizes. builder_operations.cpp has the typed constructors.
#include "compiler/graph/builder.hpp"

#include <ranges>

#include "compiler/graph/folding.hpp"
#include "compiler/graph/printer.hpp"
#include "compiler/graph/queries.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

void markUses(const Block& block, std::unordered_set<const Node*>& live) {
  for (const Value result : block.results) live.insert(result.node);
  for (const Node* node : block.nodes | std::views::reverse) {
    if (!node->hasEffects() && !live.contains(node)) continue;
    for (const Value input : node->inputs) live.insert(input.node);
    for (const Block* nested : node->blocks()) markUses(*nested, live);
  }
}

void removeDeadNodes(Block& block) {
  std::unordered_set<const Node*> live;
  markUses(block, live);
  std::erase_if(block.nodes, [&](const Node* node) { return !node->hasEffects() && !live.contains(node); });
}

void checkLimits(const TensorType& type) {
  if (type.shape.size() > kMaxRank) {
    throw UserError(text("a tensor has rank ", type.shape.size(), ", and the most is ", kMaxRank));
  }
  checkedByteSize(type.dtype, mapped(type.shape, [](Expr size) { return size.isConstant() ? size.value() : 1; }));
}

bool widensConstant(const Node& node) { return isWidening(node.result()) && node.inputs[0].as<op::Constant>(); }

/// `end` must be at most `limit`.
struct Limit {
  Expr end;
  Expr limit;
};

/// What makes `limited` equal to `size`, if it is the length of that many rows of a table, from the first row or a
/// later one. Position tables are sliced so.
std::optional<Limit> limitOf(Expr limited, Expr size) {
  if (const Atom* atom = limited.atom(); atom && atom->kind == AtomKind::Max && contains(atom->operands, Expr(0))) {
    limited = atom->operands[atom->operands[0] == 0 ? 1 : 0];
  }
  for (const Term& term : limited.terms()) {
    const Atom* atom = term.factors[0];
    if (atom->kind != AtomKind::Min || Expr::of(term) != Expr::of(atom)) continue;
    const Expr end = size - (limited - Expr::of(term));
    const Expr limit = atom->operands[atom->operands[0] == end ? 1 : 0];
    if (contains(atom->operands, end) && limit.bounds().lo > 1) return Limit{end, limit};
  }
  return std::nullopt;
}

/// What is at least 0 exactly when the margin is. A window after a stride asks that of a quotient.
Expr withoutQuotient(Expr margin) {
  const Atom* quotient = (margin - margin.constantTerm()).atom();
  if (quotient == nullptr || quotient->kind != AtomKind::FloorDiv) return margin;
  const Expr divisor = quotient->operands[1];
  const bool isPositive = divisor.isConstant() && divisor.value() > 0;
  const bool isSmall = Interval{-kMaxDimension, kMaxDimension}.contains(margin.constantTerm());
  return isPositive && isSmall && divisor.value() <= kMaxDimension
             ? quotient->operands[0] + divisor * margin.constantTerm()
             : margin;
}

}  // namespace

Builder::Identity::Identity(const Node& node) : expressions(node.types[0].shape) {
  Operation blanked = node.operation;
  if (auto* view = std::get_if<op::View>(&blanked)) view->inverse.reset();
  forEachExpr(blanked, [&](Expr& a) {
    expressions.push_back(a);
    if (!a.isConstant()) a = 0;
  });
  const auto input = [](Value value) { return text(value.node->id, '.', value.result); };
  outline = text(describe(blanked), ' ', node.types[0].dtype, ' ', join(mapped(node.inputs, input)));
}

size_t Builder::Identity::Hash::operator()(const Identity& identity) const {
  size_t hash = std::hash<std::string>()(identity.outline);
  for (const Expr& a : identity.expressions) hash = (hash * 31) + a.hash();
  return hash;
}

Builder::Builder() : scopes_(1) { graph_.nodes = std::make_shared<std::deque<Node>>(); }

void Builder::setOrigin(std::vector<std::string> origins, std::string place) {
  origins_ = std::move(origins);
  place_ = std::move(place);
}

const Node* Builder::create(Node node) {
  node.id = graph_.nodes->size();
  return &graph_.nodes->emplace_back(std::move(node));
}

Value Builder::input(Input declared, TensorType type) {
  checkLimits(type);
  graph_.inputs.push_back(std::move(declared));
  const Value parameter = create({.operation = op::Parameter{}, .types = {std::move(type)}})->result();
  scopes_.front().block.parameters.push_back(parameter);
  return parameter;
}

Graph Builder::finish(std::vector<std::string> outputNames, Values outputs) {
  graph_.outputNames = std::move(outputNames);
  graph_.body = std::move(scopes_.front().block);
  graph_.body.results = std::move(outputs);
  removeDeadNodes(graph_.body);
  return std::move(graph_);
}

Block Builder::block(const std::vector<TensorType>& parameters, const std::function<Values(const Values&)>& body) {
  const Values arguments = mapped(parameters, [&](const TensorType& type) {
    return create({.operation = op::Parameter{}, .types = {type}})->result();
  });
  const std::vector<std::string> origins = origins_;
  const std::string place = place_;
  const size_t names = graph_.tensors.size();
  scopes_.emplace_back();
  Values results;
  try {
    results = body(arguments);
  } catch (...) {
    scopes_.pop_back();
    setOrigin(origins, place);
    graph_.tensors.resize(names);
    throw;
  }
  Block block{arguments, std::move(scopes_.back().block.nodes), std::move(results)};
  scopes_.pop_back();
  setOrigin(origins, place);
  removeDeadNodes(block);
  return block;
}

void Builder::absorb(const Block& block) {
  for (const Node* node : block.nodes) {
    if (const auto* check = node->as<op::Check>(); check == nullptr || !isRequired(check->condition)) append(node);
  }
}

Value Builder::constant(const Tensor& tensor, bool isEncoded) {
  const auto make = [&] {
    const TensorType type{tensor.type(), shapeOf(tensor.shape())};
    checkLimits(type);
    return create({.operation = op::Constant{tensor, isEncoded && tensor.count() != 1}, .types = {type}})->result();
  };
  if (tensor.count() != 1) return make();
  Value& shared = scalars_[{tensor.get(0), tensor.shape().size()}];
  if (!shared) shared = make();
  return shared;
}

std::optional<Value> Builder::simplified(const Node& node) {
  if (const auto input = forwardedInput(node)) return input;
  const TensorType& type = node.types[0];
  const auto isSplat = [](Value input) { return splatOf(input).has_value(); };
  if (const auto* map = node.as<op::Map>(); map && std::ranges::all_of(node.inputs, isSplat)) {
    const auto operands = mapped(node.inputs, [](Value input) { return splatOf(input).value_or(Scalar{}); });
    return full(applyScalar(map->function, operands, type.dtype), type.shape);
  }
  if (const auto tensor = foldConstant(node)) {
    const Value folded = constant(*tensor);
    if (widensConstant(node)) {
      // A plan may ask for a tensor in any float type, so the name holds for this one too.
      const auto named = std::ranges::find(graph_.tensors, node.inputs[0], &NamedTensor::value);
      if (named != graph_.tensors.end()) name({named->name, named->graphs, folded});
    }
    return folded;
  }
  if (node.as<op::Iota>() || (node.as<op::View>() && isConstant(node.inputs[0]))) return std::nullopt;
  if (const auto elements = foldSizes(node)) return sizes(*elements, type.shape, type.dtype);
  return std::nullopt;
}

Value Builder::add(Operation operation, Values inputs, TensorType type) {
  checkLimits(type);
  Node node{std::move(operation), std::move(inputs), {std::move(type)}, origins_};
  if (const auto value = simplified(node)) return *value;
  Identity identity(node);
  for (const Scope& scope : scopes_) {
    if (const auto found = scope.shared.find(identity); found != scope.shared.end()) return found->second;
  }
  const Node* created = create(std::move(node));
  scopes_.back().block.nodes.push_back(created);
  scopes_.back().shared.emplace(std::move(identity), created->result());
  return created->result();
}

void Builder::append(const Node* node) {
  Scope& scope = scopes_.back();
  scope.block.nodes.push_back(node);
  if (const auto* check = node->as<op::Check>()) {
    scope.required.insert(check->condition);
    const Atom* atom = check->condition.atom();
    if (atom != nullptr && atom->kind == AtomKind::NonNegative) scope.nonNegative.push_back(atom->operands[0]);
  }
}

Values Builder::addWithEffects(Operation operation, Values inputs, std::vector<TensorType> types) {
  const Node* node = create({std::move(operation), std::move(inputs), std::move(types), origins_});
  append(node);
  return mapped(counting(node->types.size()), [&](size_t k) { return node->result(k); });
}

Expr Builder::newSymbol(const std::string& name, Interval bounds) { return Expr::symbol(name, bounds, ++symbolCount_); }

bool Builder::isRequired(Expr condition) const {
  return std::ranges::any_of(scopes_, [&](const Scope& scope) { return scope.required.contains(condition); });
}

bool Builder::holds(Expr condition) const {
  return condition.isConstant()
             ? condition == 1
             : std::ranges::all_of(conjuncts(condition), std::bind_front(&Builder::isRequired, this));
}

bool Builder::hasRead(Expr symbol) const {
  return std::ranges::any_of(scopes_, [&](const Scope& scope) {
    return std::ranges::any_of(scope.read, [&](const auto& entry) { return contains(entry.second, symbol); });
  });
}

void Builder::require(Expr condition, const std::string& message) {
  if (condition == 0) throw UserError(message);
  for (const Expr part : conjuncts(condition)) {
    if (!isRequired(part)) addWithEffects(op::Check{part, place_.empty() ? message : place_ + ": " + message}, {}, {});
  }
}

Expr Builder::requireEqual(Expr a, Expr b, const std::string& what) {
  if (a == b) return a;
  require(equal(a, b), text(what, " must be equal, but are ", a, " and ", b));
  return b.variables().size() < a.variables().size() ? b : a;
}

bool Builder::isRequiredAtMost(Expr a, Expr b) const {
  const Expr gap = b - a;
  if (gap.bounds().lo >= 0 || gap.bounds().hi < 0) return gap.bounds().lo >= 0;
  const Expr plainGap = withoutQuotient(gap);
  const auto implies = [&](Expr margin) {
    return provably(lessEqual(margin, gap)) ||
           (plainGap != gap && provably(lessEqual(withoutQuotient(margin), plainGap)));
  };
  return std::ranges::any_of(scopes_,
                             [&](const Scope& scope) { return std::ranges::any_of(scope.nonNegative, implies); });
}

Expr Builder::knownMin(Expr a, Expr b) const {
  if (isRequiredAtMost(a, b)) return a;
  return isRequiredAtMost(b, a) ? b : min(a, b);
}

Expr Builder::knownMax(Expr a, Expr b) const {
  if (isRequiredAtMost(b, a)) return a;
  return isRequiredAtMost(a, b) ? b : max(a, b);
}

Expr Builder::broadcast(Expr a, Expr b) {
  if (a == b) return a;
  for (const auto& [size, other] : {std::pair(a, b), std::pair(b, a)}) {
    if (const auto bound = limitOf(other, size)) {
      require(lessEqual(bound->end, bound->limit), text("the size ", bound->end, " must be at most ", bound->limit));
      return size;
    }
  }
  const Expr common = broadcastSize(a, b);
  require(either(equal(a, b), either(equal(a, 1), equal(b, 1))),
          text("the sizes ", a, " and ", b, " must be equal, or one of them 1"));
  if (isRequired(equal(common, a))) return a;
  return isRequired(equal(common, b)) ? b : common;
}

Shape Builder::broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast(concatenated(Shape(b.size() - a.size(), 1), a), b);
  Shape result = a;
  for (size_t k = 0; k < b.size(); ++k) {
    Expr& size = result[a.size() - b.size() + k];
    size = broadcast(size, b[k]);
  }
  return result;
}

Exprs Builder::readSizes(Value tensor, Interval bounds) {
  if (isFloat(tensor.dtype())) throw UserError(text("sizes must be integers, not ", tensor.dtype()));
  const Expr count = product(tensor.shape());
  constexpr int64_t kLongestList = 1 << 16;
  if (!count.isConstant() || count.value() > kLongestList) {
    throw UserError(text("a list of sizes must have a fixed length of at most ", kLongestList, ", not ", count));
  }
  const Value integers = cast(tensor, DType::I64);
  if (const auto known = count.value() > kMaxSizeElements ? constantOf(integers) : std::nullopt) {
    return mapped(counting(known->count()),
                  [&](size_t k) { return Expr(std::clamp(known->get(k).integer(), bounds.lo, bounds.hi)); });
  }
  if (const auto elements = foldSizes(*integers.node)) {
    return mapped(*elements, [&](Expr a) { return a.isConstant() ? std::clamp(a.value(), bounds.lo, bounds.hi) : a; });
  }
  for (const Scope& scope : scopes_) {
    const auto found = scope.read.find(integers);
    const auto hasBounds = [&](Expr symbol) { return symbol.bounds() == bounds; };
    if (found != scope.read.end() && std::ranges::all_of(found->second, hasBounds)) return found->second;
  }
  const Exprs symbols = mapped(counting(count.value()), [&](size_t) { return newSymbol("size", bounds); });
  scopes_.back().read[integers] = symbols;
  addWithEffects(op::BindSize{symbols}, {integers}, {});
  return symbols;
}

}  // namespace ingot
