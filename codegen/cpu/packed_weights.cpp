#include "codegen/cpu/packed_weights.hpp"

#include "codegen/ir/math.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

constexpr int64_t kWordBits = 32;

int64_t bitsOf(DType type) { return static_cast<int64_t>(bitWidth(type)); }

/// `stepAt` takes a position in `rows`, followed by a field's number.
Packing panelsOf(const Weights::Part& part, const Shape& shape, const Shape& rows, int64_t panelWidth, int64_t fields,
                 const std::function<Expr(const Index&)>& stepAt) {
  const Index at = anyIndex(joined<Expr>({{shape[0]}, rows, {shape[2], fields}}));
  const size_t column = rows.size() + 1;
  const Index position = {at[0], stepAt(picked(at, concatenated(counting(1, column), {column + 1}))), at[column]};
  Packing packing = *Packing::panels(part.constant, substituteIndices(part.index, position), {shape[0]}, rows,
                                     {shape[2], fields}, panelWidth * fields);
  packing.inWords = fields > 1;
  return packing;
}

/// `run` is the extent of the sum's innermost dimension.
PackedWeights::Table tableOf(const PackedWeights& packed, const Weights::Part& part, const Shape& shape, Expr run) {
  const PackedWeights::Form& form = packed.form;
  const int64_t steps = packed.stepsPerRow;
  const bool isWidened = part.widening && (form.inWords || (!form.narrowed && !isEncoded(*part.widening)));
  const Value value = isWidened ? *part.widening : part.constant;
  const DType type = value.dtype();
  const bool inWords = form.inWords || (part.block == 1 && steps > 1 && steps * bitsOf(type) == kWordBits);
  // A field past the end of a run repeats the last weight.
  const auto stepInWord = [&](const Index& at) {
    const int64_t perByte = steps / 4;
    const Expr field = form.codesByBytes ? mod(at[2], perByte) * 4 + floorDiv(at[2], perByte) : at[2];
    return at[0] * run + min(at[1] * steps + field, run - 1);
  };
  const auto stepOfBlock = [&](const Index& at) { return at[0] * part.block; };
  Packing packing = inWords ? panelsOf(part, shape, {floorDiv(shape[1], run), ceilDiv(run, steps)}, form.panelWidth,
                                       steps, stepInWord)
                            : panelsOf(part, shape, {ceilDiv(shape[1], part.block)}, form.panelWidth, 1, stepOfBlock);
  packing.element = type == DType::F32 ? form.narrowed.value_or(type) : type;
  return {value, packing, part.block};
}

}  // namespace

bool PackedWeights::canHold(const MatrixProduct& product) {
  return product.weights && !contains(product.weights->shape, Expr(0)) && !splatOf(product.weights->operand);
}

PackedWeights PackedWeights::of(Decider& decider, const MatrixProduct& product, Form form) {
  const Weights& weights = *product.weights;
  const Expr run = product.summed.empty() ? 1 : product.summed.back().extent();
  // Scales keep their own type.
  if (!weights.isPlain) form.narrowed.reset();
  PackedWeights packed{form, weights.operand};
  packed.panels = divideUp(weights.shape[2].value(), form.panelWidth);
  if ((weights.codeBits < 8 || form.codesByBytes) && mod(run, kWordBits / weights.codeBits) == 0)
    packed.stepsPerRow = kWordBits / weights.codeBits;
  if (form.inWords) packed.stepsPerRow = kWordBits / bitsOf(*form.narrowed);

  packed.needsDecoding = true;
  for (const Weights::Part& part : weights.parts) {
    Table table = tableOf(packed, part, weights.shape, run);
    Packing& packing = table.packing;
    // Scales are a fifth of the bytes, and those of a 16-bit model are often 16-bit numbers themselves.
    if (form.codesByBytes && packing.element == DType::F32)
      packing.element = decider.fused().exactHalves.typeOf({table.value}).value_or(DType::F32);
    if (packing.inWords || (table.block == 1 && packed.stepsPerRow == 1)) packed.largest = packed.tables.size();
    if (table.value == arrangedValue(weights.operand))
      packed.needsDecoding = !packing.inWords && packing.element != table.value.dtype();
    decider.pack({packing});
    packed.tables.push_back(table);
  }
  return packed;
}

double PackedWeights::bytes() const {
  double sum = 0;
  for (const Table& table : tables) sum += static_cast<double>(table.packing.weight().bytes);
  return sum;
}

WeightReader::WeightReader(Context& context, const PackedWeights& weights) : context_(context), weights_(weights) {
  read_ = readOf(weights.operand);
}

WeightReader::Read WeightReader::readOf(Value value) {
  if (const auto same = splatOf(value))
    return [constant = context_.writer().constant(*same)](const Place&, int64_t) { return constant; };
  if (value.as<op::View>() || value.as<op::Gather>()) return readOf(value.input(0));
  if (const size_t next = addresses_.size(); next < weights_.tables.size() && weights_.tables[next].value == value) {
    addresses_.push_back(context_.addressOf(weights_.tables[next].packing));
    return [this, next](const Place& place, int64_t step) { return fromTable(next, place, step); };
  }
  return [value, inputs = mapped(value.node->inputs, [&](Value input) { return readOf(input); })](const Place& place,
                                                                                                  int64_t step) {
    return apply(value.as<op::Map>()->function, mapped(inputs, [&](const Read& input) { return input(place, step); }),
                 value.dtype());
  };
}

Val WeightReader::fromTable(size_t number, Place place, int64_t step) const {
  const PackedWeights::Table& table = weights_.tables[number];
  const DType type = table.value.dtype();
  if (!table.packing.inWords) place.row = floorDiv(place.row * weights_.stepsPerRow + step, table.block);
  const Val loaded = load(context_.indexer(), {addresses_[number], offsetIn(number, place)});
  if (!table.packing.inWords) return apply(ScalarOp::Cast, {loaded}, type);
  if (weights_.form.inWords) return loaded;
  const auto bits = static_cast<int>(bitWidth(type));
  return reinterpret(convert((loaded >> static_cast<int>(step * bits)) & loaded.like((1 << bits) - 1), DType::U8),
                     type);
}

Val WeightReader::entryOf(const Weights::Part& part, const Place& place) const {
  const auto holdsIt = [&](const PackedWeights::Table& table) { return table.packing.constant == part.constant; };
  const auto number = static_cast<size_t>(std::ranges::find_if(weights_.tables, holdsIt) - weights_.tables.begin());
  if (!weights_.tables[number].packing.inWords) return fromTable(number, place, 0);
  return load(context_.indexer(), {addresses_[number], offsetIn(number, place)});
}

Expr WeightReader::offsetIn(size_t number, const Place& place) const {
  const Expr panel = place.batch * weights_.panels + place.panel;
  const Expr rows = product(weights_.tables[number].packing.rows);
  return (panel * rows + place.row) * weights_.form.panelWidth + place.column;
}

std::optional<Val> WeightReader::addressOf(const Place& place) const {
  if (!weights_.largest) return std::nullopt;
  return context_.indexer().advance(addresses_[*weights_.largest], offsetIn(*weights_.largest, place));
}

}  // namespace ingot::kernel::cpu
