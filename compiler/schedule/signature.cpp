#include "compiler/schedule/signature.hpp"

#include "compiler/support/sequences.hpp"

namespace ingot {

Signature Signature::of(const step::Launch& launch) {
  const auto describeMap = [](const ingot::TensorMap& map) {
    return TensorMap{map.buffer, map.elementBytes, formulasOf(map.sizes), formulasOf(map.strides),
                     map.box,    map.windows};
  };
  return {.buffers = mapped(launch.operands, [](const Operand& operand) { return Declaration::of(operand); }),
          .scalars = formulasOf(launch.scalars),
          .tasks = formulaOf(launch.tasks),
          .grain = formulaOf(launch.grain),
          .threads = launch.threads,
          .localBytes = formulaOf(launch.scratchBytes),
          .faults = launch.faults,
          .tensorMaps = mapped(launch.tensorMaps, describeMap)};
}

step::Launch Signature::launchWith(const FormulaNames& names) const {
  const auto parseMap = [&](const TensorMap& map) {
    return ingot::TensorMap{
        map.buffer, map.elementBytes, parseFormulas(map.sizes, names), parseFormulas(map.strides, names),
        map.box,    map.windows};
  };
  return {.scalars = parseFormulas(scalars, names),
          .tasks = parseFormula(tasks, names),
          .grain = max(parseFormula(grain, names), 1),
          .scratchBytes = parseFormula(localBytes, names),
          .faults = faults,
          .threads = threads,
          .tensorMaps = mapped(tensorMaps, parseMap)};
}

void Signature::forEachFormula(const std::function<void(std::string&)>& visit) {
  for (Declaration& buffer : buffers) buffer.forEachFormula(visit);
  std::ranges::for_each(scalars, visit);
  for (std::string* formula : {&tasks, &grain, &localBytes}) visit(*formula);
  for (TensorMap& map : tensorMaps) {
    std::ranges::for_each(map.sizes, visit);
    std::ranges::for_each(map.strides, visit);
  }
}

std::vector<std::string> Signature::names() const {
  std::vector<std::string> names;
  Signature(*this).forEachFormula([&](const std::string& formula) {
    for (const std::string& name : namesIn(formula)) addUnique(names, name);
  });
  return names;
}

void nameOperands(std::vector<Operand>& operands) {
  std::vector<size_t> order = counting(operands.size());
  std::ranges::stable_sort(order, {}, [&](size_t k) { return operands[k].source; });
  std::map<Operand::Role, size_t> counts;
  for (const size_t k : order) operands[k].name = bufferName(operands[k].role, counts[operands[k].role]++);
}

}  // namespace ingot
