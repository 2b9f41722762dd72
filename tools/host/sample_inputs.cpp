#include "tools/host/sample_inputs.hpp"

#include <random>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

/// How far to look for a size that passes the model's checks. A try takes microseconds.
constexpr int64_t kLargestSizeTried = 1 << 14;

std::optional<int64_t> valueOf(const Manifest::Size& size, const DimensionSizes& sizes) {
  if (const auto* constant = std::get_if<int64_t>(&size)) return *constant;
  const auto found = sizes.find(std::get<std::string>(size));
  return found != sizes.end() ? std::optional(found->second) : std::nullopt;
}

std::vector<std::vector<int64_t>> inputShapes(const Manifest& manifest, const DimensionSizes& sizes) {
  return mapped(manifest.inputs, [&](const Manifest::Port& input) {
    return mapped(input.shape, [&](const Manifest::Size& size) { return valueOf(size, sizes).value(); });
  });
}

void requireKnownDimensions(const Manifest& manifest, const DimensionSizes& sizes) {
  const auto names = mapped(manifest.dimensions, [](const Manifest::Dimension& dimension) { return dimension.name; });
  for (const auto& [name, size] : sizes) {
    if (contains(names, name)) continue;
    throw UserError(text("the model has no free dimension ", quote(name), "; it has ",
                         names.empty() ? "none" : join(mapped(names, quote))));
  }
}

/// Gives the other dimensions their examples. If the model refuses those, as one does whose total length must be the
/// past's plus the new tokens', changes one of them, or else all together.
DimensionSizes chooseSizes(PackageSession& session, DimensionSizes sizes) {
  std::vector<std::vector<std::string>> groups;
  std::vector<std::string> open;
  for (const Manifest::Dimension& dimension : session.manifest().dimensions) {
    if (!sizes.emplace(dimension.name, dimension.example).second) continue;
    groups.push_back({dimension.name});
    open.push_back(dimension.name);
  }
  groups.push_back(open);
  if (open.empty() || session.acceptsShapes(inputShapes(session.manifest(), sizes))) return sizes;
  for (const std::vector<std::string>& group : groups) {
    DimensionSizes tried = sizes;
    for (int64_t size = 1; size <= kLargestSizeTried; ++size) {
      for (const std::string& name : group) tried[name] = size;
      if (session.acceptsShapes(inputShapes(session.manifest(), tried))) return tried;
    }
  }
  return sizes;
}

Tensor drawTensor(const Manifest::Port& port, const std::vector<int64_t>& shape, const DimensionSizes& sizes,
                  std::mt19937_64& random) {
  Interval range = byteSize(port.dtype) == 1 ? rangeOf(port.dtype) : Interval{1, 1};
  if (port.indexLimit && isInteger(port.dtype)) {
    // A limit that is a formula has no value here, and 0 is inside any table.
    range = {0, std::clamp<int64_t>(valueOf(*port.indexLimit, sizes).value_or(1) - 1, 0, rangeOf(port.dtype).hi)};
  }
  std::normal_distribution<double> real;
  std::uniform_int_distribution<int64_t> integer(range.lo, range.hi);
  Tensor tensor(port.dtype, shape);
  for (int64_t k = 0, count = tensor.count(); k < count; ++k) {
    tensor.set(k, isFloat(port.dtype) ? Scalar::ofReal(port.dtype, real(random))
                                      : Scalar::ofInteger(port.dtype, integer(random)));
  }
  return tensor;
}

}  // namespace

DimensionSizes sizesIn(const Manifest& manifest, const std::vector<std::optional<Tensor>>& inputs) {
  DimensionSizes sizes;
  for (size_t k = 0; k < inputs.size(); ++k) {
    const std::vector<Manifest::Size>& declared = manifest.inputs[k].shape;
    if (!inputs[k] || inputs[k]->shape().size() != declared.size()) continue;
    for (size_t axis = 0; axis < declared.size(); ++axis) {
      if (const auto* name = std::get_if<std::string>(&declared[axis])) sizes.emplace(*name, inputs[k]->shape()[axis]);
    }
  }
  return sizes;
}

std::vector<Tensor> completeInputs(PackageSession& session, const std::vector<std::optional<Tensor>>& given,
                                   DimensionSizes sizes, uint64_t seed) {
  const Manifest& manifest = session.manifest();
  requireKnownDimensions(manifest, sizes);
  for (const auto& [name, size] : sizesIn(manifest, given)) {
    if (sizes.emplace(name, size).first->second == size) continue;
    throw UserError(text("an input file gives ", quote(name), " the size ", size, ", not ", sizes[name]));
  }
  sizes = chooseSizes(session, std::move(sizes));
  const auto shapes = inputShapes(manifest, sizes);
  if (contains(mapped(given, [](const auto& input) { return input.has_value(); }), false) &&
      !session.acceptsShapes(shapes)) {
    throw UserError(ingot_last_error(), "give the dimensions sizes that fit, with --size NAME=N");
  }
  std::mt19937_64 random(seed);
  return mapped(counting(given.size()), [&](size_t k) {
    return given[k] ? *given[k] : drawTensor(manifest.inputs[k], shapes[k], sizes, random);
  });
}

}  // namespace ingot
