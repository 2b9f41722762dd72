#include "codegen/cpu/interleaving.hpp"

#include <ranges>

#include "compiler/graph/queries.hpp"
#include "compiler/graph/softmax.hpp"

namespace ingot::kernel::cpu {

int64_t vectorsAtOnce(const Problem& problem) {
  // Sigmoids and the like end in a division, which with the widest vectors is so slow that it is better spread out.
  const bool dividesFast = problem.target().vectorBytes < 64;
  const auto isLong = [&](Value member) {
    using enum ScalarOp;
    if (isMap(member, Round) || softmaxInput(member)) return true;
    return dividesFast && (isMap(member, Exp) || isMap(member, Erf) || isMap(member, Tanh));
  };
  return std::ranges::any_of(problem.group().members | std::views::keys, isLong) ? 4 : 1;
}

void interleave(Context& context, size_t pieces, const std::function<void(size_t)>& piece) {
  const auto most = static_cast<size_t>(vectorsAtOnce(context));
  for (size_t first = 0; first < pieces; first += most)
    context.writer().interleave(std::min(most, pieces - first), [&](size_t k) { piece(first + k); });
}

void finishSums(Context& context, const std::vector<Sum>& sums) {
  interleave(context, sums.size(), [&](size_t k) {
    Elements elements(context, sums[k].point);
    elements.define(context.anchor().result(), sums[k].value);
    elements.storeAll();
  });
}

}  // namespace ingot::kernel::cpu
