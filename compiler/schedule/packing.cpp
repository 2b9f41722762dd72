#include "compiler/schedule/packing.hpp"

#include <Eigen/Core>
#include <cmath>
#include <cstring>
#include <utility>

#include "compiler/passes/precision.hpp"
#include "compiler/support/parallel.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"
#include "compiler/sym/program.hpp"

namespace ingot {
namespace {

/// Evaluates an offset at the positions of some consecutive axes, in row-major order, with the other indices 0.
class OffsetWalker {
 public:
  OffsetWalker(Expr offset, const Shape& domain, const Axes& axes) {
    const Shape shape = picked(domain, axes);
    const Expr position = Expr::index(0, product(shape));
    const Expr walked = substituteIndices(offset, placed(Index(domain.size()), axes, unflatten(position, shape)));
    varies_ = !position.isConstant();
    position_ = program_.slotOf(position);
    offset_ = program_.slotOf(walked);
  }

  int64_t at(int64_t position) {
    if (varies_) program_.set(position_, position);
    program_.run();
    return program_[offset_];
  }

 private:
  ExprProgram program_;
  ExprProgram::Slot position_;
  ExprProgram::Slot offset_;
  bool varies_;
};

/// Whether the offset is a function of the columns plus a function of the other axes.
bool separatesColumns(Expr offset, size_t firstColumnAxis) {
  return std::ranges::all_of(offset.terms(), [&](const Term& term) {
    const auto isColumn = [&](const Atom* index) { return index->number >= firstColumnAxis; };
    const Expr part = Expr::of(term);
    const auto indices = part.variables();
    return std::ranges::all_of(indices, isColumn) || std::ranges::none_of(indices, isColumn);
  });
}

std::vector<int64_t> offsetsAlong(const Packing& packing, const Shape& domain, const Axes& axes) {
  OffsetWalker walker(packing.offset, domain, axes);
  std::vector<int64_t> offsets(product(picked(domain, axes)).value());
  for (int64_t k = 0; k < std::ssize(offsets); ++k) offsets[k] = walker.at(k);
  return offsets;
}

template <size_t kSize>
void packElements(const Packing& packing, const std::byte* from, std::byte* to) {
  const Shape domain = concatenated(concatenated(packing.batch, packing.rows), packing.columns);
  const size_t firstColumnAxis = domain.size() - packing.columns.size();
  const int64_t rows = product(packing.rows).value();
  const int64_t columns = product(packing.columns).value();
  const int64_t width = packing.panelWidth;
  const int64_t panels = divideUp(columns, width);
  if (!separatesColumns(packing.offset, firstColumnAxis)) {
    OffsetWalker everyElement(packing.offset, domain, counting(domain.size()));
    for (int64_t k = 0, count = product(domain).value(); k < count; ++k) {
      const int64_t panel = (k / columns / rows * panels) + (k % columns / width);
      const int64_t place = (((panel * rows) + (k / columns % rows)) * width) + (k % columns % width);
      std::memcpy(to + (place * kSize), from + (everyElement.at(k) * kSize), kSize);
    }
    return;
  }
  const std::vector<int64_t> rowOffsets = offsetsAlong(packing, domain, counting(firstColumnAxis));
  const std::vector<int64_t> columnOffsets = offsetsAlong(packing, domain, counting(firstColumnAxis, domain.size()));
  // A few rows at a time use the whole cache lines of a source that is transposed.
  constexpr int64_t kRowsTogether = 64 / kSize;
  constexpr int64_t kColumnsTogether = 16;
  const int64_t bands = divideUp(rows, kRowsTogether);
  const auto copyBand = [&](int64_t number) {
    const int64_t panel = number / bands;
    const int64_t top = number % bands * kRowsTogether;
    const int64_t* const ofRows = &rowOffsets[(panel / panels * rows) + top];
    const int64_t* const ofColumns = &columnOffsets[panel % panels * width];
    const int64_t count = std::min(width, columns - (panel % panels * width));
    const std::byte* const source = from - (columnOffsets[0] * kSize);
    for (int64_t first = 0; first < count; first += kColumnsTogether) {
      for (int64_t row = 0; row < std::min(kRowsTogether, rows - top); ++row) {
        std::byte* const line = to + (((panel * rows) + top + row) * width * kSize);
        const int64_t start = ofRows[row];
        for (int64_t k = first, end = std::min(first + kColumnsTogether, count); k < end; ++k)
          std::memcpy(line + (k * kSize), source + ((start + ofColumns[k]) * kSize), kSize);
      }
    }
  };
  inParallel(product(packing.batch).value() * panels * bands, std::min(kRowsTogether, rows) * width,
             [&](int64_t first, int64_t end) {
               for (int64_t number = first; number < end; ++number) copyBand(number);
             });
}

template <typename From, typename To>
void convertElements(const Tensor& from, Tensor& to, float largest) {
  const std::byte* const source = from.data();
  To* const target = elementsOf<To>(to).data();
  inParallel(from.count(), 1, [=](int64_t first, int64_t end) {
    for (int64_t k = first; k < end; ++k) {
      // A model's file need not align its weights.
      std::array<std::byte, sizeof(From)> bytes{};
      std::memcpy(bytes.data(), source + (k * sizeof(From)), sizeof(From));
      const auto value = static_cast<float>(std::bit_cast<From>(bytes));
      target[k] = To(std::isfinite(value) ? std::clamp(value, -largest, largest) : value);
    }
  });
}

/// For the types that weights are commonly converted between.
template <typename Visit>
bool withFloatType(DType type, const Visit& visit) {
  if (type == DType::F32) return visit(float{});
  if (type == DType::F16) return visit(Eigen::half{});
  return type == DType::BF16 && visit(Eigen::bfloat16{});
}

/// Puts the low bits of that many bytes into each.
void squeeze(const std::byte* spread, int64_t perByte, std::span<std::byte> packed) {
  const int64_t bits = 8 / perByte;
  inParallel(std::ssize(packed), perByte, [=](int64_t first, int64_t end) {
    for (int64_t k = first; k < end; ++k) {
      std::byte all{};
      for (int64_t part = 0; part < perByte; ++part)
        all |= (spread[(k * perByte) + part] & std::byte((1 << bits) - 1)) << (part * bits);
      packed[k] = all;
    }
  });
}

Weight mixedWeight(Packing packing) {
  const auto mixture = std::exchange(packing.mixture, {});
  const bool squares = packing.mixesSquares;
  const Weight plain = packing.weight();
  const size_t runs = mixture[0].size();
  const size_t run = product(packing.rows).value() * packing.panelWidth / runs;
  const auto pack = [=](std::span<std::byte> packed) {
    std::vector<float> from(plain.bytes / sizeof(float));
    plain.pack(std::as_writable_bytes(std::span(from)));
    if (squares) std::ranges::transform(from, from.begin(), [](float x) { return x * x; });
    for (size_t made = 0; made < packed.size() / sizeof(float) / run; ++made) {
      const float* const panel = &from[made / mixture.size() * runs * run];
      const double* const shares = mixture[made % mixture.size()].data();
      for (size_t k = 0; k < run; ++k) {
        double sum = 0;
        for (size_t part = 0; part < runs; ++part) sum += shares[part] * panel[(part * run) + k];
        const auto element = static_cast<float>(sum);
        std::memcpy(&packed[((made * run) + k) * sizeof element], &element, sizeof element);
      }
    }
  };
  return {plain.bytes / static_cast<int64_t>(runs) * std::ssize(mixture), pack};
}

}  // namespace

Tensor converted(const Tensor& tensor, DType type) {
  if (tensor.type() == type) return tensor;
  const double largest = isStorageOnly(type) ? largestFinite(type) : HUGE_VAL;
  Tensor result(type, tensor.shape());
  const bool isDone = withFloatType(tensor.type(), [&]<typename From>(From) {
    return withFloatType(type, [&]<typename To>(To) {
      convertElements<From, To>(tensor, result, static_cast<float>(largest));
      return true;
    });
  });
  if (isDone) return result;
  const size_t from = byteSize(tensor.type());
  const size_t to = byteSize(type);
  for (int64_t k = 0, count = tensor.count(); k < count; ++k) {
    Scalar element{tensor.type()};
    std::memcpy(&element.bits, tensor.data() + (k * from), from);
    const double value = element.real();
    element = Scalar::ofReal(type, std::isfinite(value) ? std::clamp(value, -largest, largest) : value);
    std::memcpy(result.data() + (k * to), &element.bits, to);
  }
  return result;
}

Packing Packing::of(Value constant, const Storage& storage) {
  Packing packing = transposed(constant, storage.order);
  if (!storage.panelWidth) return packing;
  const Shape sizes = picked(constant.shape(), storage.order);
  const Expr offset = flatten(placed(Index(2), storage.order, anyIndex(sizes)), constant.shape());
  return {
      constant, {}, {sizes[0]}, {sizes[1]}, *storage.panelWidth, offset, storage.narrowed.value_or(constant.dtype())};
}

std::optional<Storage> Packing::asStorage() const {
  for (const Axes& order : {Axes{0, 1}, Axes{1, 0}}) {
    Storage storage{.order = order, .narrowed = element, .panelWidth = panelWidth};
    if (constant.rank() == 2 && of(constant, storage).identity() == identity()) return storage;
  }
  return std::nullopt;
}

Packing Packing::transposed(Value constant, const Axes& order) {
  Shape rows = picked(constant.shape(), order);
  const Expr offset = flatten(placed(Index(order.size()), order, anyIndex(rows)), constant.shape());
  if (offset == flatten(anyIndex(rows), rows)) {
    const Expr count = product(rows);
    return {constant, {}, {}, {count}, std::max<int64_t>(count.value(), 1), Expr::index(0, count)};
  }
  const Expr columns = rows.back();
  rows.pop_back();
  return {constant, {}, rows, {columns}, std::max<int64_t>(columns.value(), 1), offset};
}

std::optional<Packing> Packing::panels(Value value, Index index, const Shape& batch, const Shape& rows,
                                       const Shape& columns, int64_t panelWidth) {
  const DType element = value.dtype();
  for (; !value.as<op::Constant>(); value = value.input(0)) {
    if (isWidening(value)) continue;
    const auto* view = value.as<op::View>();
    if (view == nullptr || view->mask != 1) return std::nullopt;
    index = substituteIndices(view->index, index);
  }
  const Expr offset = flatten(index, value.shape());
  const bool fixed = std::ranges::all_of(offset.variables(), [](const Atom* x) { return x->kind == AtomKind::Index; });
  if (!fixed || !isStatic(joined({batch, rows, columns}))) return std::nullopt;
  Packing packing{value, batch, rows, columns, panelWidth, offset, element};
  packing.coordinates = index;
  return packing;
}

std::string Packing::identity() const {
  const Shape sizes = {product(batch), product(rows), product(columns)};
  const Index at = anyIndex(sizes);
  const Expr flat =
      substituteIndices(offset, joined({unflatten(at[0], batch), unflatten(at[1], rows), unflatten(at[2], columns)}));
  // Copies of a graph share their constants' memory.
  const void* const contents = constant.as<op::Constant>()->tensor.data();
  return text(contents, '|', constant.dtype(), '|', join(sizes), '|', panelWidth, '|', recombine(flat), '|', element,
              '|', inWords, '|', mixture.size(), '|', mixesSquares);
}

Weight Packing::weight() const {
  if (!mixture.empty()) return mixedWeight(*this);
  const Tensor source = constant.as<op::Constant>()->tensor;
  const auto size = static_cast<int64_t>(byteSize(element));
  const int64_t paddedColumns = roundUp(product(columns).value(), panelWidth);
  const bool unchanged = !inWords && batch.empty() && rows.empty() && columns == Shape{source.count()} &&
                         offset == Expr::index(0, source.count());
  const int64_t perByte = inWords ? divideUp(8, static_cast<int64_t>(bitWidth(element))) : 1;
  const auto pack = [packing = *this, source, size, unchanged, perByte](std::span<std::byte> packed) {
    if (packed.empty()) return;
    const Tensor tensor = converted(source, packing.element);
    if (unchanged) {
      std::copy_n(tensor.data(), tensor.bytes(), packed.data());
      return;
    }
    const auto packer = size == 1   ? packElements<1>
                        : size == 2 ? packElements<2>
                        : size == 4 ? packElements<4>
                                    : packElements<8>;
    if (perByte == 1) return packer(packing, tensor.data(), packed.data());
    Tensor spread(DType::U8, {std::ssize(packed) * perByte});
    packer(packing, tensor.data(), spread.data());
    squeeze(spread.data(), perByte, packed);
  };
  return {product(batch).value() * product(rows).value() * paddedColumns * size / perByte, pack};
}

}  // namespace ingot
