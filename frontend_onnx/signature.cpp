#include "frontend_onnx/signature.hpp"

#include "compiler/graph/printer.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::frontend {
namespace {

template <typename Option>
void refuseUnknownNames(const std::map<std::string, Option>& options, const Names& known, std::string_view what) {
  for (const auto& [name, option] : options) {
    if (contains(known, name)) continue;
    throw UserError(text("the model has no ", what, " named ", quote(name)),
                    known.empty() ? "" : "use one of " + join(mapped(known, quote)));
  }
}

DType typeOf(const ValueDef& input) {
  if (input.elementType == 0) throw UserError("only tensors can be inputs, not sequences, maps or optionals");
  return elementTypeOf(input.elementType);
}

void checkConstant(const ValueDef& input, const Tensor& tensor) {
  const auto fits = [](const Dimension& declared, int64_t size) {
    return std::holds_alternative<std::string>(declared) || std::get<int64_t>(declared) == size;
  };
  if (tensor.type() == typeOf(input) && (!input.shape || std::ranges::equal(*input.shape, tensor.shape(), fits)))
    return;
  const auto spelling = [](const Dimension& size) { return std::visit([](const auto& n) { return text(n); }, size); };
  throw UserError(text("it is ", typeOf(input), input.shape ? text('[', join(mapped(*input.shape, spelling)), ']') : "",
                       ", but the constant given for it is ", TensorType{tensor.type(), shapeOf(tensor.shape())}));
}

Tensor defaultOf(const ValueDef& input, const GraphDef& graph) {
  if (!graph.initializers.contains(input.name)) throw UserError("it has no initializer, so it cannot be optional");
  Tensor tensor = graph.initializers.at(input.name)();
  checkConstant(input, tensor);
  return tensor;
}

class Dimensions {
 public:
  Dimensions(const GraphDef& graph, const ImportOptions& options) : options_(options) {
    findSharedLengths(graph);
    for (const ValueDef& input : graph.inputs) {
      labels_ = concatenated(std::move(labels_), declaredShape(input).value_or(std::vector<Dimension>()));
    }
  }

  const Names& names() const { return names_; }

  Shape shapeOf(const ValueDef& input) {
    const auto shape = declaredShape(input);
    if (!shape) throw UserError("the model does not give its rank", text("pass --shape ", input.name, "=SIZE,..."));
    return mapped(counting(shape->size()), [&](size_t axis) {
      if (const auto* size = std::get_if<int64_t>(&(*shape)[axis])) return sizeWithin("", {*size, *size});
      return named(nameOf(input, *shape, axis));
    });
  }

  /// Each free axis of an input, by name, as the options have it and then as the model does.
  std::vector<std::pair<std::string, size_t>> freeAxesOf(const ValueDef& input) const {
    std::vector<std::pair<std::string, size_t>> axes;
    const std::vector<Dimension> taken = declaredShape(input).value();
    for (const std::vector<Dimension>& shape : {taken, input.shape.value_or(taken)}) {
      for (size_t axis = 0; axis < shape.size() && shape.size() == taken.size(); ++axis) {
        if (std::holds_alternative<std::string>(shape[axis])) axes.emplace_back(nameOf(input, shape, axis), axis);
      }
    }
    return axes;
  }

 private:
  static constexpr Interval kAnySize{0, kMaxDimension};

  static Expr sizeWithin(const std::string& name, Interval bounds) {
    if (bounds.lo <= bounds.hi && bounds.within(kAnySize)) return Expr::symbol(name, bounds);
    throw UserError(text("a size must be from 0 to ", kMaxDimension, ", not ", bounds.lo,
                         bounds.hi == bounds.lo ? "" : text(" to ", bounds.hi)));
  }

  std::optional<std::vector<Dimension>> declaredShape(const ValueDef& input) const {
    const auto replaced = options_.shapes.find(input.name);
    return replaced != options_.shapes.end() ? replaced->second : input.shape;
  }

  /// A merged decoder's cache for cross-attention starts empty, though Optimum labels it with the encoder's length.
  void findSharedLengths(const GraphDef& graph) {
    if (!contains(mapped(graph.inputs, std::mem_fn(&ValueDef::name)), kUseCacheBranch)) return;
    const auto isState = [&](const ValueDef& input) { return successorOf(input.name, graph, options_).has_value(); };
    for (const ValueDef& cache : graph.inputs) {
      const std::vector<Dimension> shape = declaredShape(cache).value_or(std::vector<Dimension>());
      const auto hasLength = [&](const ValueDef& input) {
        return !isState(input) && contains(declaredShape(input).value_or(std::vector<Dimension>()), shape.end()[-2]);
      };
      if (isState(cache) && shape.size() >= 3 && std::ranges::any_of(graph.inputs, hasLength))
        sharingLengths_.push_back(cache.name);
    }
  }

  /// A size without a name shares nothing, not even with one that the model labels like the name that it gets here.
  std::string unusedName(std::string name) const {
    while (contains(labels_, Dimension(name))) name += '_';
    return name;
  }

  std::string nameOf(const ValueDef& input, const std::vector<Dimension>& shape, size_t axis) const {
    const auto& name = std::get<std::string>(shape[axis]);
    if (axis + 2 == shape.size() && contains(sharingLengths_, input.name)) return unusedName("cached " + name);
    return name.empty() ? unusedName(text(input.name, '[', axis, ']')) : name;
  }

  Expr named(const std::string& name) {
    addUnique(names_, name);
    const auto bounded = options_.dimensions.find(name);
    return sizeWithin(name, bounded != options_.dimensions.end() ? bounded->second : kAnySize);
  }

  const ImportOptions& options_;
  std::vector<Dimension> labels_;
  Names names_;
  Names sharingLengths_;
};

}  // namespace

std::optional<std::string> successorOf(const std::string& input, const GraphDef& graph, const ImportOptions& options) {
  for (const ValueDef& output : graph.outputs) {
    if (options.isState && options.isState(input, output.name)) return output.name;
  }
  return std::nullopt;
}

Signature signatureOf(const GraphDef& graph, const ImportOptions& options) {
  Signature signature;
  Dimensions dimensions(graph, options);
  Names names;
  for (const ValueDef& input : graph.inputs) {
    try {
      if (contains(names, input.name)) throw UserError("it is listed twice");
      const bool isOptional = contains(options.optionalInputs, input.name);
      if (const auto constant = options.constants.find(input.name); constant != options.constants.end()) {
        checkConstant(input, constant->second);
      } else if (graph.initializers.contains(input.name) && !isOptional) {
        signature.fixedInputs.push_back(input.name);
        continue;
      } else {
        if (isOptional) signature.defaults[input.name] = defaultOf(input, graph);
        signature.types.push_back(typeOf(input));
        signature.inputs.push_back({input.name, dimensions.shapeOf(input)});
        for (const auto& [name, axis] : dimensions.freeAxesOf(input)) {
          const std::pair place(signature.inputs.size() - 1, axis);
          const auto entry = signature.dimensions.emplace(name, place).first;
          // Where --shape has parted axes of one name, that name is the symbol's.
          if (text(signature.inputs.back().shape[axis]) == name) entry->second = place;
        }
      }
      names.push_back(input.name);
    } catch (const UserError& error) {
      throw error.within("input " + quote(input.name));
    }
  }
  for (const std::string& name : options.optionalInputs) {
    if (!signature.defaults.contains(name)) throw UserError("--optional: the model has no input named " + quote(name));
  }
  refuseUnknownNames(options.constants, names, "input");
  refuseUnknownNames(options.shapes, names, "input");
  refuseUnknownNames(options.dimensions, dimensions.names(), "free dimension");
  return signature;
}

}  // namespace ingot::frontend
