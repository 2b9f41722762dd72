#include "tools/driver/decoding/decoder.hpp"

#include "compiler/graph/printer.hpp"
#include "compiler/graph/queries.hpp"
#include "compiler/graph/rewriter.hpp"
#include "compiler/support/sequences.hpp"
#include "frontend_onnx/importer.hpp"
#include "frontend_onnx/last_position.hpp"
#include "runtime_stub/runtime/generation/format.hpp"

namespace ingot::decoding {
namespace {

namespace format = runtime_v1::format;

/// Exporters count a mask's ones to find lengths and positions. These make sizes of such counts again.
std::optional<Value> countOfOnes(Rewriter& rewriter, const Node& node) {
  const auto* reduce = node.as<op::Reduce>();
  const auto* scan = node.as<op::Scan>();
  if (!(reduce && reduce->combine == ScalarOp::Add) && !(scan && scan->combine == ScalarOp::Add)) return std::nullopt;
  const Value ones = rewriter[node.inputs[0]];
  if (!isInteger(ones.dtype()) || splatOf(ones) != Scalar::ofInteger(ones.dtype(), 1)) return std::nullopt;
  const Shape& shape = ones.shape();
  if (scan != nullptr) return rewriter.builder().iota(shape, anyIndex(shape)[scan->axis] + 1, ones.dtype());
  return rewriter.builder().iota(placed(shape, reduce->axes, Shape(reduce->axes.size(), 1)),
                                 product(picked(shape, reduce->axes)), ones.dtype());
}

/// A later call of a merged decoder appends no rows to the encoder's caches.
std::optional<Value> withoutEmptyPart(Rewriter& rewriter, const Node& node) {
  if (!node.as<op::Concat>() || node.inputs.size() != 2) return std::nullopt;
  const bool addsNothing = rewriter[node.inputs[1]].shape()[node.as<op::Concat>()->axis] == 0;
  return addsNothing ? std::optional(rewriter[node.inputs[0]]) : std::nullopt;
}

bool isRead(Value parameter, const Graph& graph) {
  bool found = false;
  forEachNode(graph.body, [&](const Node& node) { found |= contains(node.inputs, parameter); });
  return found;
}

}  // namespace

Decoder::Decoder(const Graph& graph, const std::vector<Growth>& states)
    : graph_(graph), logits_(positionOf(graph.outputNames, std::string(kLogits))) {
  if (logits_ == graph.outputNames.size() || graph.body.results[logits_].rank() != 3)
    throw UserError(text("it has no output ", quote(kLogits), " of [batch, sequence, vocabulary]"));
  for (size_t k = 0; k < graph.inputs.size(); ++k)
    roles_.push_back(std::ranges::count(states, k, &Growth::input) > 0 ? Role::State : roleOf(graph.inputs[k]));
  if (std::ranges::count(roles_, Role::Tokens) != 1) throw UserError("it has no input \"input_ids\"");
  if (takesEncoding() && !isMerged())
    throw UserError("it takes an encoder's output in every call", "export a merged decoder");

  const Shape& tokens = inputWith(Role::Tokens).shape;
  const auto mayBe = [](Expr size, int64_t value) { return size.bounds().contains(value); };
  if (!mayBe(tokens[0], 1) || !mayBe(tokens[1], 1))
    throw UserError(text("its tokens have shape [", join(tokens), "], and cannot be one"), "leave both sizes free");
  sizes_.sequence = Expr::symbol("sequence", {1, std::min(tokens[1].bounds().hi, StepSizes::kLongest)});
  sizes_.tokenCapacity = StepSizes::any(format::kTokenCapacity, 1);
  sizes_.frameCapacity = StepSizes::any(format::kFrameCapacity, 1);
  states_ = mapped(states, std::bind_front(&Decoder::stateOf, this));
}

Decoder::Role Decoder::roleOf(const Input& input) const {
  const std::string& name = input.name;
  const size_t rank = input.shape.size();
  if ((name == "input_ids" || name == "decoder_input_ids") && rank == 2) return Role::Tokens;
  if ((name == "attention_mask" || name == "decoder_attention_mask") && rank == 2) return Role::Mask;
  if ((name == "position_ids" || name == "cache_position") && rank > 0) return Role::Positions;
  if (name == kUseCacheBranch) return Role::LaterCall;
  if (name == "encoder_hidden_states" && rank == 3 && input.shape[2].isConstant()) return Role::Encoding;
  if (name == "encoder_attention_mask" && rank == 2) return Role::EncodingMask;
  throw UserError(text("nothing says what to feed its input ", quote(name)),
                  "fix it with --const, or keep it with --state");
}

const Input& Decoder::inputWith(Role role) const { return graph_.inputs[positionOf(roles_, role)]; }
bool Decoder::isMerged() const { return contains(roles_, Role::LaterCall); }
bool Decoder::takesEncoding() const { return contains(roles_, Role::Encoding); }
bool Decoder::rewinds() const { return std::ranges::count(states_, State::Kind::Replaced, &State::kind) == 0; }

/// A free size that is neither the batch nor a length has its least value, as in a session.
Decoder::State Decoder::stateOf(const Growth& growth) const {
  using enum State::Kind;
  const Input& input = graph_.inputs[growth.input];
  State state{!growth.axis           ? Replaced
              : growth.isWrittenOnce ? HoldsEncoding
                                     : GrowsWithTokens,
              growth.input, growth.output, growth.axis.value_or(0)};
  const Expr batch = inputWith(Role::Tokens).shape[0];
  state.shape = mapped(input.shape, [&](Expr size) { return size == batch ? 1 : Expr(size.bounds().lo); });
  if (!input.shape.empty() && !input.shape[0].isConstant()) state.shape[0] = 1;
  if (growth.axis && state.shape[state.axis] != 0)
    throw UserError(text("its cache ", quote(input.name), " cannot be empty"), "let --dim start at 0");
  if (growth.axis) state.shape[state.axis] = 1;
  return state;
}

Expr Decoder::pastIn(Step step) const {
  return step == Step::First ? 0 : isMerged() ? max(sizes_.past, 1) : sizes_.past;
}

Decoder::Substitutions Decoder::substitutionsFor(Step step) const {
  Substitutions values;
  const auto give = [&](Expr size, Expr value) {
    if (!size.isConstant()) values.emplace(size, value);
  };
  for (const State& state : states_) {
    const Shape& declared = graph_.inputs[state.input].shape;
    if (state.kind == State::Kind::GrowsWithTokens) give(declared[state.axis], pastIn(step));
    if (state.kind == State::Kind::HoldsEncoding) give(declared[state.axis], step == Step::First ? 0 : sizes_.frames);
  }
  for (size_t k = 0; k < roles_.size(); ++k) {
    const Shape& declared = graph_.inputs[k].shape;
    if (roles_[k] == Role::Tokens || roles_[k] == Role::Positions) give(declared.back(), sequenceIn(step));
    if (roles_[k] == Role::Encoding || roles_[k] == Role::EncodingMask) give(declared[1], sizes_.frames);
  }
  if (contains(roles_, Role::Mask)) give(inputWith(Role::Mask).shape[1], pastIn(step) + sequenceIn(step));
  for (const State& state : states_) {
    for (size_t axis = 0; axis < state.shape.size(); ++axis)
      give(graph_.inputs[state.input].shape[axis], state.shape[axis]);
  }
  for (const Input& input : graph_.inputs) {
    for (const Expr& size : input.shape) give(size, 1);
  }
  return values;
}

/// The graph was simplified within the bounds of its sizes.
void Decoder::requireBounds(Builder& builder, Step step, const Substitutions& values) const {
  for (size_t k = 0; k < roles_.size(); ++k) {
    const auto& [name, declared] = graph_.inputs[k];
    for (const Expr& size : filtered(declared, std::not_fn(&Expr::isConstant))) {
      const auto [lo, hi] = size.bounds();
      const Expr value = values.at(size);
      builder.require(both(lessEqual(lo, value), hi < kMaxDimension ? lessEqual(value, hi) : 1),
                      text("input ", quote(name), ": ", quote(text(size)), " must be from ", lo, " to ", hi));
    }
    if (roles_[k] == Role::Mask && declared[1].isConstant())
      builder.require(lessEqual(pastIn(step) + sequenceIn(step), declared[1]), "the context is full");
    if (roles_[k] == Role::Encoding && declared[1].isConstant())
      builder.require(equal(sizes_.frames, declared[1]),
                      text("the encoder's output must have ", declared[1], " frames"));
  }
}

Expr Decoder::capacityOf(const State& state) const {
  return state.kind == State::Kind::HoldsEncoding ? sizes_.frameCapacity : sizes_.tokenCapacity;
}

Shape Decoder::portOf(const State& state) const {
  const Expr slots = StepSizes::any("slots", 1);
  const std::span shape(state.shape);
  if (state.kind == State::Kind::Replaced) return {slots, 2, 1, product(shape)};
  return {slots, product(shape.first(state.axis)), capacityOf(state), product(shape.subspan(state.axis))};
}

std::vector<Cache> Decoder::cachesOf(bool hasRows) const {
  const Expr row = hasRows ? Expr::index(0, sizes_.rows) : 0;
  const Expr slot = hasRows ? perRow(format::kSlot, sizes_.slot, row) : sizes_.slot;
  const Expr side = hasRows ? perRow(format::kSide, sizes_.side, row) : sizes_.side;
  return mapped(counting(states_.size()), [&](size_t k) {
    const State& state = states_[k];
    const Shape port = portOf(state);
    Cache cache{
        graph_.inputs[state.input].name, format::kFirstCache + k, 1 + k,
        state.axis + (hasRows ? 1 : 0),  capacityOf(state),       (slot - row) * product(std::span(port).subspan(1))};
    if (state.kind != State::Kind::Replaced) return cache;
    cache.shift = (slot * 2 + side - row) * port.back();
    cache.shiftOfOutput = (slot * 2 + 1 - side - row) * port.back();
    return cache;
  });
}

Values Decoder::declareInputs(Builder& builder, Step step, const std::vector<TensorType>& types) const {
  const StepSizes& s = sizes_;
  const Shape sizes = {0, s.sequence, s.past, s.frames, s.slot, s.side, s.draws, s.cutsByCount, s.cutsByMass};
  const TensorType encoding =
      takesEncoding() ? types[positionOf(roles_, Role::Encoding)] : TensorType{DType::F32, {1, 0, 0}};
  Values ports = {
      builder.input({"table", {s.rows, StepSizes::any("width")}}, {DType::I32, {sequenceIn(step) + format::kColumns}}),
      builder.input({"seen", {s.rows, s.seenWords}}, {DType::U32, {s.seenWords}}),
      builder.input({"sizes", sizes}, {DType::U8, {0}}),
      builder.input({"encoding", {1, StepSizes::any("new frames"), encoding.shape[2]}}, encoding)};
  for (const State& state : states_)
    ports.push_back(builder.input({graph_.inputs[state.input].name, portOf(state)}, types[state.input]));
  return ports;
}

Graph Decoder::graphOf(Step step) const {
  const Expr past = pastIn(step);
  const Expr sequence = sequenceIn(step);
  const Substitutions values = substitutionsFor(step);
  Values ports;
  const auto standIn = [&](Builder& builder, size_t input, const TensorType& type) {
    const auto& [dtype, shape] = type;
    const auto integers = [&](Expr element) { return builder.cast(builder.iota(shape, element), type.dtype); };
    switch (roles_[input]) {
      case Role::Tokens: {
        const Value tokens = builder.slice(ports[format::kTable], 0, format::kColumns, sequence);
        return builder.cast(builder.reshape(tokens, shape), dtype);
      }
      case Role::Mask: return integers(less(anyIndex(shape)[1], shape[1].isConstant() ? past + sequence : shape[1]));
      case Role::Positions: return integers(past + anyIndex(shape).back());
      case Role::LaterCall: return integers(step == Step::First ? 0 : 1);
      case Role::Encoding: return ports[format::kEncoding];
      case Role::EncodingMask: return integers(1);
      case Role::State: break;
    }
    const auto state = std::ranges::find(states_, input, &State::input);
    const Value port = ports[format::kFirstCache + (state - states_.begin())];
    if (state->kind != State::Kind::Replaced) return port;
    // A slot holds what its last sequence left, and a new one starts from zeros.
    return builder.view(port, shape, {anyIndex(shape), less(0, past), {dtype}});
  };
  const auto start = [&](Builder& builder, const std::vector<TensorType>& types) {
    ports = declareInputs(builder, step, types);
    requireBounds(builder, step, values);
    return mapped(counting(types.size()), [&](size_t k) { return standIn(builder, k, types[k]); });
  };
  return Rewriter::reframed(
      graph_, {start, [&](Builder& builder, const Values& results) { return finish(builder, step, ports, results); }},
      [](Rewriter& rewriter, const Node& node) {
        return node.as<op::Concat>() ? withoutEmptyPart(rewriter, node) : countOfOnes(rewriter, node);
      },
      [&](const Atom& symbol) {
        const auto found = values.find(Expr::of(&symbol));
        return found != values.end() ? std::optional(found->second) : std::nullopt;
      });
}

Graph Decoder::finish(Builder& builder, Step step, const Values& ports, const Values& results) const {
  const Value last = frontend::lastPositionOf(builder, results[logits_]);
  if (!last.shape()[2].isConstant() || last.shape()[0] != 1) throw UserError(text("its logits are ", last.type()));
  builder.setOrigin({});
  Values outputs = {builder.reshape(last, {last.shape()[2]})};
  std::vector<std::string> names = {std::string(kLogits)};
  for (size_t k = 0; k < states_.size(); ++k) {
    const State& state = states_[k];
    const Value before = ports[format::kFirstCache + k];
    const Value after = results[state.output];
    const Expr added = state.kind == State::Kind::GrowsWithTokens                        ? sequenceIn(step)
                       : step == Step::First && state.kind == State::Kind::HoldsEncoding ? sizes_.frames
                                                                                         : 0;
    const Shape grown = placed(before.shape(), {state.axis}, {before.shape()[state.axis] + added});
    const bool isInPlace = state.kind == State::Kind::Replaced
                               ? !after.as<op::Parameter>() && !after.as<op::Constant>() && after.node->blocks().empty()
                               : after == before || (after.as<op::Concat>() && after.input(0) == before);
    // Whisper's encoder has a fixed length, which is then the cache's.
    const bool fits = after.shape() == grown || (step == Step::First && state.kind == State::Kind::HoldsEncoding);
    if (!isInPlace || !fits || contains(outputs, after)) {
      throw UserError(text("its state ", quote(graph_.inputs[state.input].name),
                           " neither keeps its size nor only gains a row for each token"));
    }
    outputs.push_back(after);
    names.push_back(graph_.outputNames[state.output]);
  }
  Graph graph = builder.finish(names, outputs);
  if (step != Step::First && isRead(ports[format::kEncoding], graph))
    throw UserError("it reads the encoder's output in every call", "export it with a cache for cross-attention");
  return graph;
}

}  // namespace ingot::decoding
