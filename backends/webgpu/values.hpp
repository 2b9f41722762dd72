// Kernel IR's values and arithmetic in WGSL, which has 32-bit numbers and vectors of at most four.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "codegen/ir/kernel.hpp"

namespace ingot::wgsl {

using Text = std::string;
using Texts = std::vector<Text>;

/// A vector is cut into pieces of equal width. A narrower number fills a word: an integer with its sign, and a float as
/// bits. A 64-bit integer is a piece by itself.
struct Value {
  kernel::Type type;
  Texts pieces;

  int width() const { return type.lanes / static_cast<int>(pieces.size()); }
  Text lane(int number) const;
};

/// Gives expressions, which may write an operand several times.
class Algebra {
 public:
  /// A kernel that sums in float16 holds those as `half`, in place of their bits.
  explicit Algebra(bool holdsHalves) : holdsHalves_(holdsHalves) {}

  Text pieceType(kernel::Type type) const;
  static int widthOf(kernel::Type type);
  static Value byLanes(kernel::Type type, const std::function<Text(int)>& lane);

  /// `zero` is a word that only the running kernel knows to be 0.
  Text constant(DType type, uint64_t bits, const Text& zero) const;
  Value arithmetic(const kernel::Instruction& instruction, const std::vector<Value>& operands) const;
  static Value multiplyAdd(const Value& a, const Value& b, const Value& sum);

  /// A lane as it lies in memory: a word, or for 64 bits a pair. In what `fromBits` takes, the higher bits may be
  /// anything.
  Text bitsOf(const Text& lane, DType type) const;
  Text fromBits(const Text& bits, DType type) const;
  /// The same for neighbours. The last word may be part full.
  Texts wordsOf(const Value& value) const;
  Value fromWords(const Texts& words, kernel::Type type) const;

 private:
  Text scalarType(DType type) const;
  Text cast(const Text& lane, DType from, DType to) const;

  bool holdsHalves_;
};

}  // namespace ingot::wgsl
