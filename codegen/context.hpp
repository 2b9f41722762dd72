// What a generator works with while it writes the kernel for one group.
#pragma once

#include "codegen/decision.hpp"
#include "codegen/ir/memory.hpp"

namespace ingot::kernel {

class Context : public Problem {
 public:
  explicit Context(const Problem& problem);
  virtual ~Context() = default;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  step::Launch& launch() { return planned_.launch; }
  Writer& writer() { return writer_; }
  Indexer& indexer() { return indexer_; }
  int lanes() const { return indexer_.lanes(); }

  /// Runs what follows once for each position in `counts`, and returns that position. `cycles` estimates each's time.
  virtual Index tasks(const Shape& counts, Expr cycles);
  /// Names each coordinate of a position in `counts`.
  Index unravel(Expr position, const Shape& counts);
  /// Private memory for the task.
  Val scratch(DType type, Expr count) {
    return scratchAt(type, reserveScratch(count * static_cast<int64_t>(byteSize(type))));
  }
  /// The two halves of `scratch`, for memory that is used in several ways. The start is in bytes.
  Expr reserveScratch(Expr bytes);
  Val scratchAt(DType type, Expr start);
  /// Fails the call if the condition holds in any lane.
  void faultIf(Val condition, const std::string& message);

  Val addressOf(const Packing& packing);
  /// The number of the argument that this address, which has not been advanced, stands for.
  size_t argumentAt(Val address) const { return static_cast<size_t>(writer_[address].immediate); }
  /// The buffer of a stored value, or of a constant as `packingOf` has it.
  Val addressOf(Value value);
  /// The address has the type that the buffer holds, which may be narrower than the value's.
  Access locate(Value value, const Index& index, Expr mask);

  /// Says what these gathers' coordinate is throughout the task, so that they need not load and check it again.
  void settleCoordinate(const std::vector<const Node*>& gathers, Expr coordinate);
  std::optional<Expr> settledCoordinateOf(const Node& gather) const;

  virtual Generated finish();

 private:
  Val loadOfRow(size_t column, Expr row);
  bool writes(Value value) const;
  Val addressOf(const Argument& argument, const std::string& identity, Parameter parameter);

  Writer writer_;
  Indexer indexer_;
  PlannedLaunch planned_;
  std::vector<std::string> argumentIdentities_;
  std::vector<Parameter> parameters_;
  std::map<const Node*, Expr> settledCoordinates_;
};

}  // namespace ingot::kernel
