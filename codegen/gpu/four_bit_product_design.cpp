#include <cmath>
#include <cstring>

#include "codegen/gpu/costs.hpp"
#include "codegen/gpu/four_bit_product.hpp"
#include "codegen/gpu/tile_plan.hpp"

namespace ingot::kernel::gpu {
namespace {

using Design = FourBitProductDesign;

/// Of a constant of floats, by their upper 16 bits and rounded up.
double largestSizeIn(const Weights::Part& part) {
  const Tensor& tensor = part.constant.as<op::Constant>()->tensor;
  if (!contains(std::array{DType::F16, DType::BF16, DType::F32}, tensor.type())) return HUGE_VAL;
  const size_t size = byteSize(tensor.type());
  const std::byte* const data = tensor.data();
  uint16_t largest = 0;
  for (size_t at = size - sizeof largest, end = tensor.bytes(); at < end; at += size) {
    uint16_t upper = 0;
    std::memcpy(&upper, data + at, sizeof upper);
    largest = std::max<uint16_t>(largest, upper & 0x7fff);
  }
  return Scalar{tensor.type() == DType::F16 ? DType::F16 : DType::BF16, largest + 1U}.real();
}

std::optional<Weights::Decoding> decodingOf(const Weights& weights) {
  const std::optional<Weights::Decoding> decoding = weights.decoding();
  if (!decoding || decoding->codes.constant.dtype() != DType::U4) return std::nullopt;
  // Float16 arithmetic does not saturate.
  const double largest = (15 * (decoding->scales ? largestSizeIn(*decoding->scales) : 1)) +
                         (decoding->offsets ? largestSizeIn(*decoding->offsets) : 0);
  return largest <= largestFinite(DType::F16) ? decoding : std::nullopt;
}

/// The numbers of words that lie together in a column, aligned and under one scale.
std::vector<int64_t> legalWords(const Weights& weights, const Weights::Decoding& decoding) {
  const Index at = anyIndex(weights.shape);
  const int64_t depth = weights.shape[1].value();
  if (flatten(decoding.codes.index, decoding.codes.constant.shape()) != at[2] * depth + at[1]) return {};
  return filtered<int64_t>({4, 2, 1}, [&](int64_t words) {
    const auto divides = [&](int64_t length) { return length % (words * Design::kCodesInWord) == 0; };
    return divides(depth) && std::ranges::all_of(std::span(weights.parts).subspan(1), divides, &Weights::Part::block);
  });
}

double cyclesOf(const Design& design, int64_t multiprocessors, const Sizes& sizes) {
  constexpr double kMemoryBytesPerCycle = 14;
  constexpr double kInstructionsOfWord = 14;
  constexpr double kSchedulers = 4;
  const auto count = [&](const Expr& size) { return std::max(sizes.countOf({size}), 1.0); };
  const double depth = count(design.product.sum().extent());
  const double rows = count(design.product.rows.extent());
  const auto height = static_cast<double>(design.rows);
  const auto width = static_cast<double>(design.columns);
  const double tiles = std::ceil(rows / height) * std::ceil(count(design.product.columns.extent()) / width);
  const double share = std::ceil(tiles / static_cast<double>(multiprocessors));
  const double fetching =
      (width * depth / 2 / kMemoryBytesPerCycle) + (std::min(rows, height) * depth * 2 / kCacheBytesPerCycle);
  const double issuing =
      width * depth / Design::kCodesInWord / kWarp * (kInstructionsOfWord + (height / 2)) / kSchedulers;
  // Two work-groups share a multiprocessor, and wait at the same time.
  return (share * std::hypot(fetching, issuing)) + ((1 + std::ceil(share / 2)) * kMemoryLatency);
}

}  // namespace

std::optional<FourBitProductDesign> decideFourBitProduct(Decider& decider) {
  constexpr int64_t kMostRows = 128;
  // One row goes through scratch memory.
  constexpr int64_t kMostDepthOfOneRow = 1 << 15;
  if (tensorCoreType(decider, decider.anchor().inputs) != DType::F16) return std::nullopt;
  const MatrixProduct product(decider);
  if (!product.weights || product.selector || product.batch.extent() != 1 || contains(product.domain, Expr(0)))
    return std::nullopt;
  const std::optional<Weights::Decoding> decoding = decodingOf(*product.weights);
  const std::vector<int64_t> words = decoding ? legalWords(*product.weights, *decoding) : std::vector<int64_t>();
  const int64_t depth = product.sum().extent().value();
  const int64_t rows = decider.sizes().of(product.rows.extent());
  const bool isOneRow = product.rows.extent() == 1;
  if (words.empty() || (isOneRow && depth > kMostDepthOfOneRow) ||
      !decider.chooseWhether("four bits", rows <= kMostRows))
    return std::nullopt;

  std::vector<Design> ranked;
  for (const int64_t height : isOneRow ? std::vector<int64_t>{8} : std::vector<int64_t>{8, 16, 32}) {
    for (const int64_t width : {16, 32, 64}) ranked.push_back({product, *decoding, height, width});
  }
  const int64_t multiprocessors = decider.target().multiprocessors;
  // One row takes the narrowest tile, which has the most of its codes in registers before that row is written.
  if (!isOneRow)
    std::ranges::stable_sort(ranked, {},
                             [&](const Design& each) { return cyclesOf(each, multiprocessors, decider.sizes()); });
  decider.narrow("rows", ranked, &Design::rows);
  decider.narrow("columns", ranked, &Design::columns);
  Design design = ranked.front();
  // The rows' elements for fewer words lie in fewer lines of the cache.
  design.words = decider.choose("words", isOneRow ? words.front() : std::min<int64_t>(words.front(), 2), words);
  design.slices =
      decider.choose("slices", depth >= 8 * design.stepDepth() ? 8 : 4,
                     filtered<int64_t>({1, 2, 4, 8, 16}, [&](int64_t count) { return count <= 8 || isOneRow; }));
  decider.estimate(std::bind_front(cyclesOf, design, multiprocessors));
  return design;
}

}  // namespace ingot::kernel::gpu
