#include "codegen/sizes.hpp"

#include "compiler/support/sequences.hpp"

namespace ingot::kernel {

Sizes Sizes::with(const std::vector<std::pair<Expr, int64_t>>& values) const {
  Sizes sizes;
  sizes.given_ = given_;
  for (const auto& [symbol, value] : values) sizes.given_[symbol] = value;
  return sizes;
}

int64_t Sizes::of(Expr size) const {
  if (size.isConstant()) return size.value();
  if (const auto found = known_.find(size); found != known_.end()) return found->second;
  const auto valueOf = [&](const Atom& symbol) {
    const auto found = given_.find(Expr::of(&symbol));
    return found == given_.end() ? std::nullopt : std::optional<Expr>(found->second);
  };
  return known_[size] = typicalValue(given_.empty() ? size : substitute(size, valueOf));
}

double Sizes::countOf(const Shape& shape) const {
  double count = 1;
  for (const Expr& size : shape) count *= static_cast<double>(of(size));
  return count;
}

double Sizes::sampleOf(const Shape& shape) const {
  constexpr int64_t kPhotographSide = 256;
  const auto valueOf = [&](const Atom& size) {
    const bool isBatch = shape.size() > 1 && shape[0].atom() == &size;
    const auto given = given_.find(Expr::of(&size));
    const int64_t value = isBatch ? 1 : given != given_.end() ? given->second : kPhotographSide;
    return std::optional<Expr>(std::clamp(value, size.bounds.lo, size.bounds.hi));
  };
  return countOf(mapped(shape, [&](Expr size) { return substitute(size, valueOf); }));
}

}  // namespace ingot::kernel
