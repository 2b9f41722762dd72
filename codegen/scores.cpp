#include "codegen/scores.hpp"

#include <cmath>

#include "codegen/ir/math.hpp"
#include "codegen/ir/transcendental.hpp"
#include "compiler/graph/queries.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel {
namespace {

bool hasMaskThat(const Problem& problem, const std::function<bool(const Index&, const Shape& scores)>& varies) {
  using enum ScalarOp;
  const Node& node = problem.anchor();
  const auto isMonotone = [](const op::Attention::Step& step) {
    return contains(std::array{Add, Mul, Select, Tanh}, step.function) ||
           (step.position == 0 && (step.function == Sub || step.function == Div));
  };
  const auto isMask = [&](Value operand) {
    const auto* view = operand.as<op::View>();
    return varies(view != nullptr ? view->index : anyIndex(operand.shape()), operand.shape());
  };
  return std::ranges::all_of(node.as<op::Attention>()->steps, isMonotone) &&
         std::any_of(node.inputs.begin() + 3, node.inputs.end(), isMask);
}

Val lowest(Val like) { return like.like(-HUGE_VAL); }

}  // namespace

AttentionShape::AttentionShape(const Problem& problem)
    : heads(problem.group().domain.begin(), problem.group().domain.end() - 2),
      queries(problem.group().domain[heads.size()]),
      keys(problem.anchor().inputs[1].shape()[heads.size()]),
      depth(problem.anchor().inputs[1].shape().back()),
      width(problem.group().domain.back()) {}

AttentionShape::AttentionShape(Context& context, const Index& head) : AttentionShape(context) {
  Indexer& indexer = context.indexer();
  if (const auto& count = context.anchor().as<op::Attention>()->keyCount)
    keys = indexer.bind(indexer.integer(substituteIndices(*count, head)), keys + 1);
}

Val adjustScore(Context& context, Val score, const Index& index, Expr mask) {
  const Node& node = context.anchor();
  auto operand = node.inputs.begin() + 3;
  for (const auto& [function, position] : node.as<op::Attention>()->steps) {
    const Vals operands = mapped(counting(arityOf(function)), [&](size_t k) {
      return k == position ? score : Elements(context, {}).at(*operand++, index, mask);
    });
    score = apply(function, operands, DType::F32);
  }
  return score;
}

bool hasMask(const Problem& problem) {
  return hasMaskThat(problem, [](const Index& index, const Shape& scores) {
    const Expr key = anyIndex(scores).back();
    return !key.isConstant() && std::ranges::any_of(index, [&](Expr at) { return at.mentions(key); });
  });
}

bool mayHideKeys(const Problem& problem) { return hasMaskThat(problem, variesWithQueryAndKey); }

Val hides(const Problem& problem, Val adjustedZero) {
  const Value values = viewedValue(problem.anchor().inputs[2]);
  // A model in float16 has no lower finite number to hide a key with.
  const bool isInHalves = isWidening(values) && values.input(0).dtype() == DType::F16;
  const Val isFarDown = adjustedZero < -1e30;
  return isInHalves ? isFarDown | equal(adjustedZero, -largestFinite(DType::F16)) : isFarDown;
}

Val isVisible(Context& context, const Index& index, Expr mask) {
  const Val score = adjustScore(context, context.writer().constant({DType::F32, 0}), index, mask);
  return context.indexer().boolean(mask) & !hides(context, score);
}

Val weightOf(Val score, Val greatest) {
  return exponentialOfNonPositive(score - select(equal(greatest, lowest(score)), score.like(0), greatest));
}

Val normalised(Context& context, Val sums, Val total) {
  const Val zero = total.like(0);
  const Val result = sums * (total.like(1) / total);
  switch (context.anchor().as<op::Attention>()->zeroedRows) {
    case op::Attention::ZeroedRows::All: return select(zero < total, result, zero);
    case op::Attention::ZeroedRows::Hidden: return select(equal(total, zero), zero, result);
    case op::Attention::ZeroedRows::None: break;
  }
  return select(context.indexer().boolean(less(0, AttentionShape(context).keys)), result, zero);
}

void redoQuery(Context& context, const Point& point) {
  Writer& writer = context.writer();
  Indexer& indexer = context.indexer();
  const Node& node = context.anchor();
  const Index head(point.position.begin(), point.position.end() - 2);
  const Expr query = point.position[head.size()];
  const AttentionShape shape(context, head);
  const auto element = [&](size_t input, Expr row, Expr column, Expr mask = 1) {
    return Elements(context, {}).at(node.inputs[input], concatenated(head, {row, column}), mask);
  };
  const Val zero = writer.constant({DType::F32, 0});
  const Val greatest = writer.variable(lowest(zero));
  const Val total = writer.variable(zero);
  const Val means = writer.variable(splat(zero, context.lanes()));
  const auto take = [&](Expr key) {
    const Val product = writer.variable(zero);
    indexer.loop(shape.depth, [&](Expr k) {
      const Val left = element(0, query, k);
      const Val term = left * element(1, key, k);
      writer.set(product, writer.get(product) + term);
    });
    const Val score = adjustScore(context, writer.get(product), concatenated(head, {query, key}), 1);
    const Val before = writer.get(greatest);
    const Val after = greater(before, score);
    const Val kept = writer.get(total) * weightOf(before, after);
    const Val weight = weightOf(score, after);
    const Val grown = kept + weight;
    const Val whole = select(equal(grown, 0), zero.like(1), grown);
    const Val values = (weight / whole) * element(2, key, point.position.back(), point.active);
    writer.set(greatest, after);
    writer.set(total, grown);
    writer.set(means, (writer.get(means) * (kept / whole)) + values);
  };
  indexer.loop(shape.keys, [&](Expr key) {
    // Nothing can change a total that is NaN.
    writer.branch(!anyNan(writer.get(total)), [&] {
      if (!hasMask(context)) return take(key);
      writer.branch(isVisible(context, concatenated(head, {query, key}), 1), [&] { take(key); });
    });
  });
  // A query that sees no key weighs them all alike, as it has.
  writer.branch(!equal(writer.get(total), 0), [&] {
    Elements elements(context, point);
    const Val oneOrNan = (writer.get(total) * 0) + 1;
    elements.define(node.result(), normalised(context, writer.get(means), oneOrNan));
    elements.storeAll();
  });
}

void redoWithVisibleKeys(Context& context, const Point& point) {
  if (hasMask(context)) return redoQuery(context, point);
  // Every value takes part, so the time is well spent only on finite ones whose sum can overflow.
  Writer& writer = context.writer();
  const Value values = context.anchor().inputs[2];
  const Index head(point.position.begin(), point.position.end() - 2);
  const Val zeros = writer.variable(splat(writer.constant({DType::F32, 0}), context.lanes()));
  const Val sizes = writer.variable(writer.get(zeros));
  context.indexer().loop(AttentionShape(context, head).keys, [&](Expr key) {
    const Val row = Elements(context, {}).at(values, concatenated(head, {key, point.position.back()}), point.active);
    writer.set(zeros, writer.get(zeros) + (row * 0));
    writer.set(sizes, writer.get(sizes) + unary(ScalarOp::Abs, row));
  });
  // The factor allows for another order of the sum.
  const Val mayOverflow = anyNotFinite(writer.get(sizes) * 2);
  writer.branch(mayOverflow & !anyNan(writer.get(zeros)), [&] { redoQuery(context, point); });
}

Val unlessBeyondHelp(Context& context, Val sums, Val total) {
  return hasMask(context) ? sums : select(equal(total, total), sums, sums.like(0));
}

}  // namespace ingot::kernel
