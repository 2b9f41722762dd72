// A mask is worked out for a whole patch of queries by keys at once. What depends on just one of the two is tried at
// each position, and what joins them, such as `key <= query`, is told from their bounds. So a patch costs its sides and
// not its area. What cannot be told so is taken to vary, which is always safe.
#include "codegen/gpu/mask_survey.hpp"

#include <ranges>

#include "codegen/ir/math.hpp"
#include "codegen/scores.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {
namespace {

/// What each thread takes at a time.
constexpr int64_t kKeysInPatch = 16;
/// Sums of a few bounds within this cannot overflow.
constexpr double kLargestBound = 1 << 29;

/// A value over a patch.
struct Summary {
  /// Whether it is the same throughout, and then what.
  Val isUniform;
  Val value;
  /// For a signed integer: whether it is known to lie between these two, which are int64.
  Val isBounded;
  Val least;
  Val most;
};

bool hasBounds(DType type) { return type == DType::I64 || type == DType::I32; }

class Summariser {
 public:
  /// One side of a patch. In questions, `variable` stands for any of its positions.
  struct Side {
    Expr variable;
    Expr first;
    Expr last;
  };

  Summariser(GpuContext& context, const Side& queries, Expr key)
      : context_(context), writer_(context.writer()), indexer_(context.indexer()), queries_(queries), keys_{key} {}

  /// Works out now all that no key changes.
  void prepare(Value value, const Index& index) {
    if (!dependsOn(keys_, value, index)) return prepared_.push_back({value, index, of(value, index)});
    if (isLoaded(value) || !dependsOn(queries_, value, index)) return;
    if (const auto* view = value.as<op::View>(); view != nullptr && view->mask == 1)
      prepare(value.input(0), substituteIndices(view->index, index));
    for (const Value input : value.as<op::Map>() ? value.node->inputs : Values()) prepare(input, index);
  }

  void moveTo(Expr firstKey, Expr lastKey) { keys_ = {keys_.variable, firstKey, lastKey}; }

  Summary of(Value value, const Index& index) {
    for (const Prepared& known : prepared_) {
      if (known.value == value && known.index == index) return known.summary;
    }
    const bool byQuery = dependsOn(queries_, value, index);
    const bool byKey = dependsOn(keys_, value, index);
    if (!byQuery && !byKey) return uniform(elementAt(value, index, queries_, queries_.first));
    const auto* view = isLoaded(value) ? nullptr : value.as<op::View>();
    const auto* iota = isLoaded(value) ? nullptr : value.as<op::Iota>();
    if (view != nullptr && view->mask == 1) return of(value.input(0), substituteIndices(view->index, index));
    if (iota != nullptr) {
      const Expr element = substituteIndices(iota->element, index);
      if (value.dtype() == DType::Bool && byQuery && byKey) return ofCondition(element);
      if (const auto bounded = ofAffine(element); bounded && hasBounds(value.dtype()))
        return cast(*bounded, value.dtype());
    }
    if (byQuery != byKey && !shiftsPositions(value)) return tryEach(value, index, byQuery ? queries_ : keys_);
    if (view != nullptr && splatOf(value.input(0))) {
      return ofMap(ScalarOp::Select,
                   {ofCondition(substituteIndices(view->mask, index)),
                    uniform(writer_.constant(*splatOf(value.input(0)))), uniform(writer_.constant(view->fill))},
                   value.dtype());
    }
    const auto* map = isLoaded(value) ? nullptr : value.as<op::Map>();
    if (map == nullptr) return unknown(value.dtype());
    return ofMap(map->function, mapped(value.node->inputs, [&](Value input) { return of(input, index); }),
                 value.dtype());
  }

  Summary uniform(Val value) {
    const Val wide = hasBounds(value.type().element) ? convert(value, DType::I64) : writer_.integer(0);
    return {truth(true), value, hasBounds(value.type().element) ? areModest(wide, wide) : truth(false), wide, wide};
  }

  Summary ofMap(ScalarOp function, const std::vector<Summary>& operands, DType type) {
    Summary result = uniform(apply(function, mapped(operands, std::mem_fn(&Summary::value)), type));
    for (const Summary& operand : operands) result.isUniform = result.isUniform & operand.isUniform;
    result.isBounded = result.isBounded & result.isUniform;
    const Summary& a = operands.front();
    const Summary& b = operands.back();
    const DType given = a.value.type().element;
    if (function == ScalarOp::Select) return chosen(a, operands[1], b);
    if (given == DType::Bool && (function == ScalarOp::And || function == ScalarOp::Or)) {
      const auto settles = [&](const Summary& x) {
        return x.isUniform & (function == ScalarOp::Or ? x.value : !x.value);
      };
      result.isUniform = result.isUniform | settles(a) | settles(b);
    }
    if (!hasBounds(given)) return result;
    if (function == ScalarOp::Cast && hasBounds(type)) return cast(a, type);
    if (function == ScalarOp::Add)
      return bounded(result, a.isBounded & b.isBounded, a.least + b.least, a.most + b.most);
    if (function == ScalarOp::Sub)
      return bounded(result, a.isBounded & b.isBounded, a.least - b.most, a.most - b.least);
    // `value` is that at the patch's first corner, so it is right wherever the result is uniform.
    if (isComparison(function))
      result.isUniform = result.isUniform | (a.isBounded & b.isBounded & isSettled(function, a, b));
    return result;
  }

 private:
  struct Prepared {
    Value value;
    Index index;
    Summary summary;
  };

  /// Whether it only adds or compares positions, and so has exact bounds without a loop.
  bool shiftsPositions(Value value) const {
    const auto* map = value.as<op::Map>();
    if (map == nullptr || isLoaded(value)) return false;
    const auto isPositions = [&](Value input) {
      const Value source = viewedValue(input);
      return splatOf(source) || product(source.shape()) == 1 || (source.as<op::Iota>() && !isLoaded(source)) ||
             shiftsPositions(source);
    };
    return hasBounds(value.input(0).dtype()) && std::ranges::all_of(value.node->inputs, isPositions) &&
           (map->function == ScalarOp::Add || map->function == ScalarOp::Sub || isComparison(map->function));
  }

  bool isLoaded(Value value) const { return context_.fused().isLoaded(value, context_.group()); }
  Val truth(bool holds) { return writer_.constant(Scalar::ofInteger(DType::Bool, holds ? 1 : 0)); }
  static Val areModest(Val least, Val most) { return (least.like(-kLargestBound) < least) & (most < kLargestBound); }

  bool dependsOn(const Side& side, Value value, const Index& index) const {
    if (side.variable.isConstant() || splatOf(value)) return false;
    const auto anyMentions = [&](const Exprs& all) {
      return std::ranges::any_of(all, [&](const Expr& a) { return a.mentions(side.variable); });
    };
    if (isLoaded(value)) return anyMentions(index);
    if (const auto* iota = value.as<op::Iota>()) return anyMentions({substituteIndices(iota->element, index)});
    if (const auto* view = value.as<op::View>()) {
      return anyMentions({substituteIndices(view->mask, index)}) ||
             dependsOn(side, value.input(0), substituteIndices(view->index, index));
    }
    const auto* gather = value.as<op::Gather>();
    if (gather != nullptr && anyMentions(substituteIndices(gather->addressing.index, index))) return true;
    return std::ranges::any_of(value.node->inputs | std::views::drop(gather != nullptr ? 1 : 0),
                               [&](Value input) { return dependsOn(side, input, index); });
  }

  /// At this position of one side, and at the first of the other.
  Expr at(Expr a, const Side& side, Expr position) const {
    for (const Side* each : {&queries_, &keys_}) {
      if (!each->variable.isConstant()) a = substitute(a, each->variable, each == &side ? position : each->first);
    }
    return a;
  }

  Val elementAt(Value value, const Index& index, const Side& side, Expr position) {
    return Elements(context_, {}).at(value, mapped(index, [&](const Expr& a) { return at(a, side, position); }));
  }

  Summary unknown(DType type) {
    Summary summary = uniform(writer_.constant({type, 0}));
    summary.isUniform = summary.isBounded = truth(false);
    return summary;
  }

  static Summary cast(Summary summary, DType type) {
    summary.value = convert(summary.value, type);
    return summary;
  }

  static Summary bounded(Summary summary, Val isBounded, Val least, Val most) {
    return {summary.isUniform, summary.value, isBounded & areModest(least, most), least, most};
  }

  static Val isSettled(ScalarOp function, const Summary& a, const Summary& b) {
    if (function == ScalarOp::Less) return (a.most < b.least) | (b.most <= a.least);
    if (function == ScalarOp::LessEqual) return (a.most <= b.least) | (b.most < a.least);
    return (a.most < b.least) | (b.most < a.least);
  }

  static Summary chosen(const Summary& condition, const Summary& a, const Summary& b) {
    const auto pick = [&](Val Summary::* field) { return select(condition.value, a.*field, b.*field); };
    return {condition.isUniform & pick(&Summary::isUniform), pick(&Summary::value),
            condition.isUniform & pick(&Summary::isBounded), pick(&Summary::least), pick(&Summary::most)};
  }

  std::optional<Summary> ofAffine(const Expr& a) {
    const Expr corner = at(a, queries_, queries_.first);
    Expr least = corner;
    Expr most = corner;
    for (const Side& side : {queries_, keys_}) {
      const std::optional<Expr> stride = side.variable.isConstant() ? 0 : strideOf(a, side.variable);
      if (!stride || stride->hasIndices() || (stride->bounds().lo < 0 && stride->bounds().hi > 0)) return std::nullopt;
      Expr& moved = stride->bounds().lo < 0 ? least : most;
      moved = moved + *stride * (side.last - side.first);
    }
    const auto wide = [&](const Expr& x) { return convert(indexer_.integer(x), DType::I64); };
    return bounded({equal(wide(least), wide(most)), wide(corner)}, truth(true), wide(least), wide(most));
  }

  Summary ofCondition(const Expr& condition) {
    Summary all = uniform(truth(condition != 0));
    for (const Expr& part : condition.isConstant() ? Exprs() : conjuncts(condition)) {
      Summary own = uniform(indexer_.boolean(at(part, queries_, queries_.first)));
      const AtomKind kind = part.atom() != nullptr ? part.atom()->kind : AtomKind::Select;
      const bool compares = kind == AtomKind::NonNegative || kind == AtomKind::IsZero || kind == AtomKind::NonZero;
      const std::optional<Summary> number = compares ? ofAffine(part.atom()->operands[0]) : std::nullopt;
      const ScalarOp function = kind == AtomKind::NonNegative ? ScalarOp::LessEqual : ScalarOp::Equal;
      own.isUniform =
          number ? number->isBounded & isSettled(function, uniform(writer_.integer(0)), *number) : truth(false);
      all = ofMap(ScalarOp::And, {all, own}, DType::Bool);
    }
    return all;
  }

  Summary tryEach(Value value, const Index& index, const Side& side) {
    // As many as the few registers of a surveying warp hold.
    const int64_t loadsInFlight = byteSize(value.dtype()) == 1 ? kKeysInPatch : kKeysInPatch / 2;
    // So that 0 and -0 differ, and a NaN is itself.
    const auto bitsOf = [](Val x) {
      const size_t bytes = byteSize(x.type().element);
      if (x.type().element == DType::Bool) return convert(x, DType::U32);
      return reinterpret(x, bytes == 8 ? DType::U64 : bytes == 4 ? DType::U32 : bytes == 2 ? DType::U16 : DType::U8);
    };
    const Summary first = uniform(elementAt(value, index, side, side.first));
    const Val isUniform = writer_.variable(first.isUniform);
    const Val least = writer_.variable(first.least);
    const Val most = writer_.variable(first.most);
    indexer_.loop(ceilDiv(side.last - side.first + 1, loadsInFlight), [&](Expr turn) {
      const Vals elements = mapped(counting(loadsInFlight), [&](size_t k) {
        const Expr position = min(side.first + turn * loadsInFlight + static_cast<int64_t>(k), side.last);
        return elementAt(value, index, side,
                         indexer_.bind(indexer_.integer(position), side.variable.atom()->operands[0]));
      });
      for (const Val element : elements) {
        writer_.set(isUniform, writer_.get(isUniform) & equal(bitsOf(element), bitsOf(first.value)));
        if (!hasBounds(value.dtype())) continue;
        writer_.set(least, binary(ScalarOp::Min, writer_.get(least), convert(element, DType::I64)));
        writer_.set(most, binary(ScalarOp::Max, writer_.get(most), convert(element, DType::I64)));
      }
    });
    return bounded({writer_.get(isUniform), first.value}, truth(hasBounds(value.dtype())), writer_.get(least),
                   writer_.get(most));
  }

  GpuContext& context_;
  Writer& writer_;
  Indexer& indexer_;
  Side queries_;
  Side keys_;
  std::vector<Prepared> prepared_;
};

bool isShift(const op::Attention::Step& step) {
  return step.function == ScalarOp::Add || (step.function == ScalarOp::Sub && step.position == 0);
}

struct Verdict {
  Val isHidden;
  Val isPlain;
};

Verdict judgePatch(GpuContext& context, Summariser& summariser, const Index& index) {
  Writer& writer = context.writer();
  const Node& node = context.anchor();
  Summary score = summariser.uniform(writer.constant({DType::F32, 0}));
  Val isPlain = plainScaleOf(context) ? score.isUniform : !score.isUniform;
  auto operand = node.inputs.begin() + 3;
  for (const op::Attention::Step& step : node.as<op::Attention>()->steps) {
    const auto operands = mapped(counting(arityOf(step.function)), [&](size_t k) {
      return k == step.position ? score : summariser.of(*operand++, index);
    });
    if (step.function == ScalarOp::Select) {
      isPlain = isPlain & operands[0].isUniform & (step.position == 1 ? operands[0].value : !operands[0].value);
    } else if (isShift(step)) {
      isPlain = isPlain & operands[1 - step.position].isUniform & equal(operands[1 - step.position].value, 0);
    }
    score = summariser.ofMap(step.function, operands, DType::F32);
  }
  const Val isHidden = score.isUniform & hides(context, score.value);
  return {hasMask(context) ? isHidden : isHidden.like(0), isPlain};
}

/// The patches for which something holds, as a warp has found them.
class Tally {
 public:
  explicit Tally(GpuContext& context)
      : context_(context),
        count_(context.writer().variable(context.writer().constant({DType::I32, 0}))),
        first_(context.writer().variable(count_.like(INT32_MAX))),
        end_(context.writer().variable(count_.like(0))) {}

  /// A thread meets its patches in order.
  void note(Val holds, Val patch) {
    Writer& writer = context_.writer();
    writer.set(count_, writer.get(count_) + convert(holds, DType::I32));
    writer.set(first_, select(holds, lesser(writer.get(first_), patch), writer.get(first_)));
    writer.set(end_, select(holds, patch + 1, writer.get(end_)));
  }

  Val count() { return across(count_, std::plus<>()); }
  /// 0 if there are none.
  Val first(Val end) { return lesser(across(first_, lesser), end); }
  Val end() { return across(end_, greater); }

 private:
  static Val lesser(Val a, Val b) { return binary(ScalarOp::Min, a, b); }
  Val across(Val variable, const std::function<Val(Val, Val)>& combine) {
    return context_.combineAcross({kWarp}, context_.writer().get(variable), combine);
  }

  GpuContext& context_;
  Val count_;
  Val first_;
  Val end_;
};

/// A query that sees no key weighs them all alike, so keys may be skipped only if each query sees one. This tries the
/// likeliest: the query's own position, and the first key that any sees.
Val eachSeesAKey(GpuContext& context, const Index& head, Expr first, Expr last, Val firstKey) {
  Writer& writer = context.writer();
  Indexer& indexer = context.indexer();
  const AttentionShape shape(context);
  const Val blind = writer.variable(firstKey.like(0));
  indexer.loop(ceilDiv(last - first + 1, kWarp), [&](Expr turn) {
    const Expr position = min(first + turn * kWarp + mod(context.thread(), kWarp), last);
    const Expr query = indexer.bind(indexer.integer(position), shape.queries);
    const auto sees = [&](Val key) {
      return isVisible(context, concatenated(head, {query, indexer.bind(key, shape.keys)}), 1);
    };
    const Val seen = sees(indexer.integer(max(query + shape.keys - shape.queries, 0))) | sees(firstKey);
    writer.set(blind, writer.get(blind) | convert(!seen, DType::I32));
  });
  return equal(context.combineAcross({kWarp}, writer.get(blind), std::bit_or<>()), 0);
}

}  // namespace

std::optional<double> plainScaleOf(const Problem& problem) {
  const Node& node = problem.anchor();
  double scale = 1;
  auto operand = node.inputs.begin() + 3;
  for (const op::Attention::Step& step : node.as<op::Attention>()->steps) {
    if (!isShift(step) && step.function != ScalarOp::Select) {
      const bool mayScale = step.function == ScalarOp::Mul || (step.function == ScalarOp::Div && step.position == 0);
      const std::optional<double> factor = mayScale ? positiveFactorOf(step.function, *operand) : std::nullopt;
      if (!factor) return std::nullopt;
      scale *= *factor;
    }
    operand += static_cast<ptrdiff_t>(arityOf(step.function)) - 1;
  }
  return scale;
}

Survey surveyMask(GpuContext& context, const Index& head, Expr first, Expr last, int64_t keysInBlock) {
  Writer& writer = context.writer();
  Indexer& indexer = context.indexer();
  const AttentionShape shape(context);
  const Index index = concatenated(head, {Expr::index(0, shape.queries), Expr::index(1, shape.keys)});
  const Val zero = writer.constant({DType::I32, 0});
  const Val blocks = convert(indexer.integer(max(ceilDiv(shape.keys, keysInBlock), 1)), DType::I32);
  const Survey survey = {writer.variable(zero), writer.variable(blocks), writer.variable(zero), writer.variable(zero)};
  indexer.when(less(0, shape.keys), [&] {
    Summariser summariser(context, {index[head.size()], first, last}, index.back());
    for (const Value operand : context.anchor().inputs | std::views::drop(3)) summariser.prepare(operand, index);
    Tally visible(context);
    Tally plain(context);
    const Expr patches = ceilDiv(shape.keys, kKeysInPatch);
    indexer.loop(ceilDiv(patches, kWarp), [&](Expr turn) {
      const Expr patch = turn * kWarp + mod(context.thread(), kWarp);
      indexer.when(less(patch, patches), [&] {
        const Expr key = indexer.bind(indexer.integer(patch * kKeysInPatch), shape.keys);
        summariser.moveTo(key, min(key + kKeysInPatch, shape.keys) - 1);
        const Verdict verdict = judgePatch(context, summariser, index);
        const Val number = convert(indexer.integer(patch), DType::I32);
        visible.note(!verdict.isHidden, number);
        plain.note(verdict.isPlain & indexer.boolean(lessEqual(key + kKeysInPatch, shape.keys)), number);
      });
    });
    const Val each = zero.like(static_cast<double>(keysInBlock) / kKeysInPatch);
    const Val end = visible.end();
    const Val start = visible.first(end);
    const Val plainEnd = plain.end();
    const Val plainStart = plain.first(plainEnd);
    const Val plainCount = plain.count();
    writer.set(survey[kFirstPlain], (plainStart + each - 1) / each);
    writer.set(survey[kEndOfPlain], select(equal(plainCount, plainEnd - plainStart), plainEnd / each, zero));
    const Val maySkip = writer.variable(zero < plainCount);
    const Val skipsAny = (zero < start / each) | ((end + each - 1) / each < blocks);
    writer.branch(skipsAny & equal(plainCount, 0) & (zero < end),
                  [&] { writer.set(maySkip, eachSeesAKey(context, head, first, last, start * kKeysInPatch)); });
    writer.branch(writer.get(maySkip), [&] {
      writer.set(survey[kFirstBlock], start / each);
      writer.set(survey[kEndOfBlocks], (end + each - 1) / each);
    });
  });
  Survey found;
  std::ranges::transform(survey, found.begin(), [&](Val variable) { return writer.get(variable); });
  return found;
}

}  // namespace ingot::kernel::gpu
