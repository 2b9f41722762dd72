#include <bit>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/driver/replacements.hpp"

namespace ingot {
namespace {

using Role = Operand::Role;

/// The names by which formulas know an attribute's numbers. A float stands for its bits.
std::vector<std::pair<std::string, int64_t>> numbersOf(const std::string& name, const OperatorAttribute& attribute) {
  const auto* reals = std::get_if<std::vector<float>>(&attribute);
  const auto* integers = std::get_if<std::vector<int64_t>>(&attribute);
  std::vector<int64_t> values = integers != nullptr ? *integers : std::vector<int64_t>();
  if (reals != nullptr) values = mapped(*reals, [](float real) -> int64_t { return std::bit_cast<int32_t>(real); });
  return mapped(counting(values.size()),
                [&](size_t k) { return std::pair(values.size() == 1 ? name : text(name, '_', k), values[k]); });
}

std::string describe(const OperatorAttribute& attribute) {
  return std::visit(Overloaded{[](const std::string& string) { return quote(string); },
                               [](const auto& numbers) { return text('[', join(numbers), ']'); }},
                    attribute);
}

/// A plan does not tell 2 from 2.0.
bool areEqual(const OperatorAttribute& written, const OperatorAttribute& actual) {
  const auto* integers = std::get_if<std::vector<int64_t>>(&written);
  return written == actual ||
         (integers != nullptr && actual == OperatorAttribute(std::vector<float>(integers->begin(), integers->end())));
}

/// A kernel that is blind to an attribute would silently compute something else.
op::Call callWith(const Replacement& entry, const OperatorAttributes& attributes) {
  std::vector<std::string> mentioned;
  for (const std::string& formula : entry.signature.formulas()) mentioned = concatenated(mentioned, namesIn(formula));
  op::Call call{entry.operatorName};
  for (const auto& [name, value] : attributes) {
    const auto numbers = numbersOf(name, value);
    call.attributes = concatenated(call.attributes, numbers);
    const auto isMentioned = [&](const auto& number) { return contains(mentioned, number.first); };
    if (entry.attributes.contains(name) || (!numbers.empty() && std::ranges::all_of(numbers, isMentioned))) continue;
    throw UserError(text("the kernel ignores the attribute ", quote(name), ", which is ", describe(value)),
                    "pass it among the \"scalars\", or give the value that the kernel assumes under \"attributes\"");
  }
  for (const auto& [name, value] : entry.attributes) {
    const auto found = attributes.find(name);
    if (found != attributes.end() && areEqual(value, found->second)) continue;
    throw UserError(text("it is for nodes whose attribute ", quote(name), " is ", describe(value),
                         ", and here that is ", found == attributes.end() ? "not set" : describe(found->second)));
  }
  return call;
}

std::vector<Declaration> declared(const Replacement& entry, Role role, std::string_view prefix) {
  const auto all = filtered(entry.signature.buffers, [&](const Declaration& each) { return each.role() == role; });
  return mapped(counting(all.size()), [&](size_t k) {
    const auto found = std::ranges::find(all, text(prefix, k), &Declaration::name);
    if (found == all.end()) throw UserError(text("it has no buffer ", prefix, k));
    return *found;
  });
}

Values call(const Replacement& entry, size_t position, Builder& builder, const Values& inputs, size_t outputs,
            const OperatorAttributes& attributes) {
  op::Call call = callWith(entry, attributes);
  call.supplier = position;
  FormulaNames names(call.attributes.begin(), call.attributes.end());
  const std::vector<Declaration> taken = declared(entry, Role::Input, "in");
  if (taken.size() != inputs.size())
    throw UserError(text("it takes ", taken.size(), " inputs, and the node has ", inputs.size()));
  const auto refuseInput = [&](size_t k) {
    throw UserError(text("it takes \"", taken[k], "\", and the node has \"",
                         Declaration{taken[k].name, inputs[k].dtype(), mapped(inputs[k].shape(), formulaOf)}, '"'));
  };
  for (const size_t k : counting(inputs.size())) {
    if (!taken[k].bind(inputs[k].dtype(), inputs[k].shape(), names)) refuseInput(k);
  }
  const Exprs fits = mapped(counting(inputs.size()), [&](size_t k) {
    const Shape shape = taken[k].shapeWith(names);
    const Expr fit =
        product(mapped(counting(shape.size()), [&](size_t a) { return equal(shape[a], inputs[k].shape()[a]); }));
    if (fit == 0) refuseInput(k);
    return fit;
  });
  const auto types = mapped(declared(entry, Role::Output, "out"), [&](const Declaration& output) {
    if (output.shape.size() > kMaxRank) throw UserError(text(output.name, " has over ", kMaxRank, " axes"));
    return TensorType{output.dtype, output.shapeWith(names)};
  });
  if (types.size() != outputs) throw UserError(text("it gives ", types.size(), " outputs, and the node has ", outputs));

  // From here on the entry is chosen, and the graph may change.
  for (const size_t k : counting(inputs.size())) builder.require(fits[k], text("its kernel takes \"", taken[k], '"'));
  for (const TensorType& type : types) {
    for (const Expr size : type.shape) builder.require(lessEqual(0, size), text("a result has the size ", size));
  }
  return builder.addWithEffects(call, inputs, types);
}

}  // namespace

Values callSupplied(const Plan& plan, const std::string& name, Builder& builder, const Values& inputs, size_t outputs,
                    const OperatorAttributes& attributes) {
  std::vector<UserError> refusals;
  for (size_t k = 0; k < plan.replacements.size(); ++k) {
    const Replacement& entry = plan.replacements[k];
    try {
      if (entry.operatorName == name) return call(entry, k, builder, inputs, outputs, attributes);
    } catch (const UserError& error) {
      refusals.push_back(error.within(entry.place));
    }
  }
  throw UserError(join(mapped(refusals, std::mem_fn(&UserError::what)), "; "), refusals.at(0).fix());
}

}  // namespace ingot
