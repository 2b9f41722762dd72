#include "compiler/precision/forms.hpp"

#include <bit>
#include <charconv>
#include <ranges>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

using Kind = WeightForm::Kind;
using Words = std::vector<std::string_view>;

const Words kKinds = {"f32", "f16", "bf16", "int8", "int4", "mxfp8", "mxfp4", "ternary", "lowrank"};
const Words kPrecisions = {"f32", "tf32", "f16", "bf16", "int8"};

/// That of the microscaling formats, which suits int4 too.
constexpr int64_t kUsualBlock = 32;

Words wordsOf(std::string_view spelling) {
  Words words;
  for (const auto word : std::views::split(spelling, ':')) words.emplace_back(word.begin(), word.end());
  return words;
}

std::optional<int64_t> countIn(std::string_view word) {
  int32_t count = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), count);
  return error == std::errc() && end == word.end() && count > 0 ? std::optional(count) : std::nullopt;
}

bool isIntegral(Kind kind) { return kind == Kind::Int8 || kind == Kind::Int4; }
int64_t usualBlockOf(Kind kind) { return kind >= Kind::Int4 && kind <= Kind::Mxfp4 ? kUsualBlock : 0; }

bool applyOption(WeightForm& form, std::string_view word) {
  const std::optional<int64_t> count = countIn(word);
  if (form.kind == Kind::LowRank && count && form.rank == 0) {
    form.rank = *count;
  } else if (form.kind == Kind::Ternary && (word == "sparse" || word == "dense")) {
    form.sparse = word == "sparse";
  } else if (isIntegral(form.kind) && (word == "affine" || word == "symmetric")) {
    form.affine = word == "affine";
  } else if (isIntegral(form.kind) && (word == "channel" || (count >= 8 && std::has_single_bit<uint64_t>(*count)))) {
    form.block = count.value_or(0);
  } else {
    return false;
  }
  return true;
}

}  // namespace

WeightForm WeightForm::parse(std::string_view spelling) {
  const Words words = wordsOf(spelling);
  const auto kind = static_cast<Kind>(positionOf(kKinds, words.empty() ? "" : words[0]));
  WeightForm form{kind, usualBlockOf(kind)};
  const auto applies = [&](std::string_view word) { return applyOption(form, word); };
  if (kind > Kind::LowRank || !std::ranges::all_of(words | std::views::drop(1), applies) ||
      (kind == Kind::LowRank && form.rank == 0)) {
    throw UserError(text(quote(spelling), " is not a form of weights"),
                    "write f32, f16, bf16, mxfp8, mxfp4, ternary[:sparse|:dense], lowrank:RANK, or int8 or int4 and "
                    "then [:channel|:BLOCK][:affine], where BLOCK is a power of two from 8");
  }
  return form;
}

int64_t WeightForm::bytesFor(int64_t lines, int64_t depth) const {
  constexpr std::array kBits = {32, 16, 16, 8, 4, 8, 4, 2};
  if (kind == Kind::LowRank) return (lines + depth) * rank * 4;
  const int64_t scales = kind < Kind::Int8 ? 0 : block == 0 ? 4 : divideUp(depth, block) * (isIntegral(kind) ? 2 : 1);
  return lines * (divideUp(depth * kBits[static_cast<size_t>(kind)], 8) + (scales * (affine ? 2 : 1)));
}

Accumulation Accumulation::parse(std::string_view spelling) {
  if (spelling == "f32") return {0};
  if (spelling == "f16") return {op::Contract::kWholeSum};
  const std::optional<int64_t> steps = spelling.starts_with("f16:") ? countIn(spelling.substr(4)) : std::nullopt;
  if (steps >= 2) return {*steps};
  throw UserError(text(quote(spelling), " is not a way to accumulate"),
                  "write f32, f16, or f16:BLOCK for blocks of 2 or more products");
}

Precision parsePrecision(std::string_view spelling) {
  if (!contains(kPrecisions, spelling))
    throw UserError(text(quote(spelling), " is not a compute type"), text("write one of ", join(kPrecisions)));
  return static_cast<Precision>(positionOf(kPrecisions, spelling));
}

std::ostream& operator<<(std::ostream& out, const WeightForm& form) {
  out << kKinds[static_cast<size_t>(form.kind)];
  if (isIntegral(form.kind) && form.block != usualBlockOf(form.kind))
    out << ':' << (form.block == 0 ? "channel" : text(form.block));
  if (form.affine) out << ":affine";
  if (form.rank != 0) out << ':' << form.rank;
  return form.sparse ? out << (*form.sparse ? ":sparse" : ":dense") : out;
}

std::ostream& operator<<(std::ostream& out, Accumulation accumulation) {
  if (accumulation.halfSumSteps == 0) return out << "f32";
  return out << "f16"
             << (accumulation.halfSumSteps == op::Contract::kWholeSum ? "" : text(':', accumulation.halfSumSteps));
}

std::ostream& operator<<(std::ostream& out, Precision precision) {
  return out << kPrecisions[static_cast<size_t>(precision)];
}

}  // namespace ingot
