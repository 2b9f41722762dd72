#include "frontend_onnx/datum.hpp"

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::frontend {
namespace {

void forEachPart(Data& data, const std::function<void(Array&)>& visit) {
  for (Datum& datum : data) {
    std::visit(Overloaded{[](std::monostate) {}, [&](Array& tensor) { visit(tensor); },
                          [&](Arrays& items) { std::ranges::for_each(items, visit); },
                          [&](Stack& stack) {
                            visit(stack.items);
                            for (auto& [axis, lengths] : stack.lengths) visit(lengths);
                          },
                          [&](Labelled& labelled) { visit(labelled.values); }},
               datum);
  }
}

}  // namespace

Labelled labelled(const Array& positions, const std::vector<std::string>& strings) {
  Labels labels;
  std::map<std::string, int64_t> known;
  const std::vector<int64_t> places = mapped(strings, [&](const std::string& string) {
    const auto [entry, isNew] = known.emplace(string, std::ssize(known));
    if (isNew) labels.names.push_back(string);
    return entry->second;
  });
  const Array table = positions.with(positions.builder().constant(tensorOf(places)));
  return {known.size() == strings.size() ? positions : table.take(0, positions), labels};
}

Arrays Data::tensors() const {
  return mapped(*this, [](const Datum& datum) {
    if (const auto* tensor = std::get_if<Array>(&datum)) return *tensor;
    if (datum.index() == 0) throw UserError("a tensor is missing");
    throw UserError(
        text("only tensors of numbers are supported here, not ", isSequence(datum) ? "sequences" : "strings or maps"),
        "export the model without them");
  });
}

Arrays Data::parts() const {
  Arrays parts;
  Data copy = *this;
  forEachPart(copy, [&](const Array& part) { parts.push_back(part); });
  return parts;
}

Data Data::withParts(const Arrays& parts) const {
  Data data = *this;
  size_t next = 0;
  forEachPart(data, [&](Array& part) { part = parts.at(next++); });
  for (Datum& datum : data) {
    auto* stack = std::get_if<Stack>(&datum);
    if (stack == nullptr) continue;
    // Each part has come with a symbol of its own for the one count.
    for (auto& [axis, lengths] : stack->lengths) lengths = lengths.requireShape({stack->items.size(0)}, "its lengths");
  }
  return data;
}

}  // namespace ingot::frontend
