#pragma once

#include "compiler/graph/builder.hpp"
#include "compiler/passes/state_growth.hpp"
#include "tools/driver/decoding/step_sizes.hpp"

namespace ingot::decoding {

/// A language model's graph, seen by what its exporter means each input to be.
class Decoder {
 public:
  /// Refuses a graph that needs something other than tokens, masks, positions, caches and an encoder's output.
  Decoder(const Graph& graph, const std::vector<Growth>& states);

  const StepSizes& sizes() const { return sizes_; }
  /// Whether a sequence's first step differs from the others.
  bool isMerged() const;
  bool takesEncoding() const;
  bool rewinds() const;

  enum class Step : uint8_t { First, Chunk, OneToken };
  /// The model for one sequence, with the inputs of a step. It makes its masks and positions itself. Its outputs are
  /// the logits of the last position and then the caches.
  Graph graphOf(Step step) const;
  /// Those of such a graph, or of one that `acrossRaggedRows` has made of it.
  std::vector<Cache> cachesOf(bool hasRows) const;

 private:
  enum class Role : uint8_t { Tokens, Mask, Positions, LaterCall, Encoding, EncodingMask, State };

  struct State {
    enum class Kind : uint8_t { GrowsWithTokens, HoldsEncoding, Replaced };

    Kind kind;
    size_t input;
    size_t output;
    size_t axis;
    /// With 1 on the axis along which it grows.
    Shape shape;
  };

  using Substitutions = std::unordered_map<Expr, Expr>;

  Role roleOf(const Input& input) const;
  const Input& inputWith(Role role) const;
  State stateOf(const Growth& growth) const;
  Substitutions substitutionsFor(Step step) const;
  void requireBounds(Builder& builder, Step step, const Substitutions& values) const;
  Expr pastIn(Step step) const;
  Expr sequenceIn(Step step) const { return step == Step::OneToken ? 1 : sizes_.sequence; }
  Expr capacityOf(const State& state) const;
  Shape portOf(const State& state) const;
  Values declareInputs(Builder& builder, Step step, const std::vector<TensorType>& types) const;
  Graph finish(Builder& builder, Step step, const Values& ports, const Values& results) const;

  const Graph& graph_;
  std::vector<Role> roles_;
  std::vector<State> states_;
  size_t logits_;
  StepSizes sizes_;
};

}  // namespace ingot::decoding
