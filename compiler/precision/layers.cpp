#include "compiler/precision/layers.hpp"

#include "compiler/graph/evaluator.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/schedule/packing.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

std::optional<Packing> linesOf(const Layer& layer, Value weights) {
  const Axes lineAxes = concatenated(layer.groupAxes, layer.channelAxes);
  const Axes order = concatenated(lineAxes, layer.summedAxes);
  const Shape& shape = weights.shape();
  return Packing::panels(weights, placed(Index(order.size()), order, anyIndex(picked(shape, order))), {},
                         picked(shape, lineAxes), picked(shape, layer.summedAxes), layer.depth());
}

std::optional<Layer> asProduct(const Node& node) {
  const auto* contract = node.as<op::Contract>();
  if (contract == nullptr || node.types[0].dtype != DType::F32) return std::nullopt;
  const Value weights = node.inputs[1];
  if (!isStatic(weights.shape()) || contains(weights.shape(), Expr(0)) || splatOf(weights)) return std::nullopt;
  const Shape domain = domainOf(node);
  const size_t rank = node.types[0].shape.size();
  Layer layer{.node = &node, .weights = weights};
  for (size_t axis = 0; axis < domain.size(); ++axis) {
    const auto uses = std::ranges::count(contract->rhsAxes, axis);
    const bool isShared = contains(contract->lhsAxes, axis);
    // Einsum can take a diagonal, or sum over an axis that one operand lacks.
    if (uses > 1 || (axis >= rank && domain[axis] != 1 && (uses == 0 || !isShared))) return std::nullopt;
    Axes& role = axis >= rank ? layer.summedAxes : isShared ? layer.groupAxes : layer.channelAxes;
    if (uses == 1) role.push_back(positionOf(contract->rhsAxes, axis));
  }
  return isConstant(weights) || linesOf(layer, weights) ? std::optional(layer) : std::nullopt;
}

std::optional<Layer> asLookup(const Node& node, const Values& tables) {
  const auto* gather = node.as<op::Gather>();
  if (gather == nullptr || gather->addressing.indirectAxes != Axes{0}) return std::nullopt;
  if (!contains(tables, node.inputs[0]) || node.inputs[0].dtype() != DType::F32) return std::nullopt;
  return Layer{.node = &node, .weights = node.inputs[0], .channelAxes = {0}, .summedAxes = {1}};
}

void findLayers(const Block& block, const Values& tables, bool isNested, std::vector<Layer>& layers) {
  for (const Node* node : block.nodes) {
    for (const Block* nested : node->blocks()) findLayers(*nested, tables, true, layers);
    if (std::optional<Layer> layer = node->as<op::Gather>() ? asLookup(*node, tables) : asProduct(*node)) {
      layer->isNested = isNested;
      layers.push_back(*layer);
    }
  }
}

}  // namespace

int64_t Layer::extentOf(const Axes& axes) const { return product(picked(weights.shape(), axes)).value(); }

Axes Layer::inputChannelAxes() const {
  return summedAxes.empty() ? groupAxes : concatenated(groupAxes, {summedAxes.back()});
}

std::string Layer::matrixIdentity() const {
  const std::optional<Packing> lines = linesOf(*this, weights);
  return lines ? lines->identity() : text(node);
}

Tensor Layer::matrix() const {
  std::optional<Packing> lines = linesOf(*this, weights);
  // A transposed convolution's weights are padded, which only the evaluator can do.
  Builder owner;
  if (!lines) lines = linesOf(*this, owner.constant(evaluateConstant(*weights.node)));
  Tensor result(DType::F32, {groups() * channels(), depth()});
  lines->weight().pack({result.data(), result.bytes()});
  return result;
}

Index Layer::placeInMatrix() const {
  const auto along = [&](const Axes& axes) {
    return flatten(picked(anyIndex(weights.shape()), axes), picked(weights.shape(), axes));
  };
  return {along(concatenated(groupAxes, channelAxes)), along(summedAxes)};
}

Expr Layer::lineOfResult() const {
  return substituteIndices(placeInMatrix()[0], picked(anyIndex(domainOf(*node)), node->as<op::Contract>()->rhsAxes));
}

std::vector<Layer> layersOf(const Graph& graph) {
  std::vector<Layer> layers;
  findLayers(graph.body, lookupTablesOf(graph), false, layers);
  std::unordered_set<std::string> tables;
  for (const Layer& layer : layers) {
    if (layer.isLookup()) tables.insert(layer.matrixIdentity());
  }
  std::unordered_set<std::string> taken;
  for (Layer& layer : layers) {
    layer.readsTable = tables.contains(layer.matrixIdentity()) && layer.groups() == 1;
    const std::string name = layer.node->origins.empty() ? "layer" : layer.node->origins.front();
    layer.id = name;
    for (int number = 2; !taken.insert(layer.id).second; ++number) layer.id = text(name, '#', number);
  }
  return layers;
}

}  // namespace ingot
