#include "frontend_onnx/call.hpp"

#include "compiler/graph/folding.hpp"
#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/scope.hpp"

namespace ingot::frontend {

Builder& Call::builder() const { return scope_->import().builder; }

std::vector<std::optional<TensorType>> Call::inputTypes() const {
  return mapped(inputs_, [](const Datum& input) {
    const auto* tensor = std::get_if<Array>(&input);
    return tensor != nullptr ? std::optional(tensor->type()) : std::nullopt;
  });
}

const Data& Call::inputs() const {
  for (size_t k = 0; k < inputs_.size(); ++k) readInputs_->insert(k);
  return inputs_;
}

const Datum& Call::datum(size_t k) const {
  static const Datum kNothing;
  readInputs_->insert(k);
  return k < inputs_.size() ? inputs_[k] : kNothing;
}

Call Call::widened() const {
  Call call = *this;
  for (Datum& input : call.inputs_) {
    if (auto* tensor = std::get_if<Array>(&input)) *tensor = tensor->widened();
  }
  return call;
}

Data Call::delegate(const std::string& type, Data inputs, std::optional<int64_t> opset) const {
  Call call(*scope_, *node_, opset.value_or(opset_), attributes_, std::move(inputs));
  call.readAttributes_ = readAttributes_;
  return (*findOperator(type))(call);
}

Array Call::operator[](size_t k) const {
  if (!hasInput(k)) throw UserError(text("its input ", k, " is missing"));
  if (const auto* tensor = std::get_if<Array>(&datum(k))) return *tensor;
  if (std::holds_alternative<Labelled>(datum(k))) refuseUnsupported("computing with strings or maps");
  throw UserError(text("its input ", k, " must be a tensor, not a sequence"));
}

Array Call::input(size_t k, Interval ranks) const {
  const Array tensor = (*this)[k];
  if (ranks.contains(static_cast<int64_t>(tensor.rank()))) return tensor;
  const std::string others = ranks.hi == Interval::kHighest ? " or more" : text(" to ", ranks.hi);
  throw UserError(text("its input ", k < node_->inputs.size() ? quote(node_->inputs[k]) : text(k), " must have rank ",
                       ranks.lo, ranks.hi == ranks.lo ? "" : others, ", but is ", tensor.type()));
}

const Datum& Call::sequence(size_t k) const {
  if (!isSequence(datum(k))) throw UserError(text("its input ", k, " must be a sequence"));
  return inputs_[k];
}

Tensor Call::constant(size_t k, std::string_view role) const {
  const Array value = (*this)[k];
  if (value.count() == 0 && isStatic(value.shape())) return {value.dtype(), staticSizes(value.shape())};
  if (const auto tensor = constantOf(value)) return *tensor;
  refuseNotConstant(k, role);
}

void Call::refuseNotConstant(size_t k, std::string_view role) const {
  scope_->import().refuseNotConstant((*this)[k], role);
}

Integers Call::constantIntegers(size_t k, std::string_view role) const {
  const Tensor tensor = constant(k, role);
  return mapped(counting(tensor.count()), [&](size_t position) { return tensor.get(position).integer(); });
}

Shape Call::shape(size_t k) const {
  Shape shape = builder().readSizes((*this)[k], {-1, kMaxSizeValue});
  for (const Expr size : shape) builder().require(lessEqual(0, size), "a size is negative");
  return shape;
}

const Attribute& Call::attribute(std::string_view name) const {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) throw UserError(text("its attribute ", quote(name), " is missing"));
  readAttributes_->emplace(name);
  return found->second;
}

bool Call::flag(std::string_view name, bool fallback) const {
  const int64_t number = integer(name, fallback);
  if (number != 0 && number != 1) throw UserError(text("its ", name, " must be 0 or 1, not ", number));
  return number == 1;
}

Array Call::inPrecision(std::string_view name, const Array& x) const {
  const DType least = elementType(name, DType::F32);
  if (!isFloat(least)) throw UserError(text("its ", name, " must be a float type, not ", least));
  return least == DType::F64 ? x.cast(least) : x.widened();
}

int64_t Call::count(std::string_view name) const {
  const int64_t number = integer(name);
  if (number >= 1 && number <= kMaxDimension) return number;
  throw UserError(text("its ", name, " must be from 1 to ", kMaxDimension, ", not ", number));
}

std::string_view Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  if (!has(name)) return *choices.begin();
  const auto& chosen = get<std::string>(name);
  if (contains(choices, chosen)) return chosen;
  throw UserError(text("its ", name, " is ", quote(chosen), ", and must be one of ", join(choices)));
}

size_t Call::axis(size_t rank, int64_t fallback) const { return axisOf(integer("axis", fallback), rank); }

std::optional<Integers> Call::constantList(std::string_view name, size_t k) const {
  if (has(name)) return integers(name);
  return hasInput(k) ? std::optional(constantIntegers(k, name)) : std::nullopt;
}

std::optional<Exprs> Call::sizeList(std::string_view name, size_t k) const {
  if (!has(name)) return hasInput(k) ? std::optional(sizes(k)) : std::nullopt;
  return mapped(integers(name), [](int64_t size) { return Expr(std::clamp(size, -kMaxSizeValue, kMaxSizeValue)); });
}

void Call::disregard(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) readAttributes_->emplace(name);
}

void Call::refuseUnread() const {
  for (const auto& [name, attribute] : attributes_) {
    // The standard leaves names that start with two underscores to the notes of tools.
    if (!readAttributes_->contains(name) && !name.starts_with("__")) refuseUnsupported("its attribute " + quote(name));
  }
  for (size_t k = 0; k < inputs_.size(); ++k) {
    if (hasInput(k) && !readInputs_->contains(k))
      refuseUnsupported(text("its input ", k, ", ", quote(node_->inputs[k]), ','));
  }
}

void refuseUnsupported(std::string_view what) {
  throw UserError(text(what, " is not supported"), "export the model without it");
}

size_t axisOf(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) throw UserError(text("axis ", axis, " is out of range for rank ", rank));
  return axis < 0 ? axis + count : axis;
}

Axes axesOf(const Integers& axes, size_t rank) {
  Axes result;
  for (const int64_t axis : axes) {
    if (contains(result, axisOf(axis, rank))) throw UserError(text("axis ", axis, " is listed twice"));
    result.push_back(axisOf(axis, rank));
  }
  return result;
}

void expectLength(size_t length, size_t expected, std::string_view what) {
  if (length != expected) throw UserError(text("it needs ", expected, ' ', what, ", but has ", length));
}

}  // namespace ingot::frontend
