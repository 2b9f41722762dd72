// What a generator works with while it writes the kernel for one group.
#pragma once

#include "codegen/ir/memory.hpp"
#include "compiler/schedule/lowering.hpp"

namespace ingot::kernel {

/// Settles one of a generator's options, given the cost model's choice and every value that gives the same result.
using Chooser = std::function<int64_t(const std::string& option, int64_t preferred, const std::vector<int64_t>& legal)>;

struct Generated {
  Kernel kernel;
  PlannedLaunch planned;
};

class Context {
 public:
  Context(const Group& group, const FusedGraph& fused, Architecture architecture, Chooser chooser);
  virtual ~Context() = default;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const Group& group() const { return group_; }
  const FusedGraph& fused() const { return fused_; }
  const Reads& reads() const { return reads_; }
  step::Launch& launch() { return planned_.launch; }
  Writer& writer() { return writer_; }
  Indexer& indexer() { return indexer_; }
  int lanes() const { return indexer_.lanes(); }

  int64_t choose(const std::string& option, int64_t preferred, const std::vector<int64_t>& legal);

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
  /// Where an element of a stored value or a constant lies in its buffer.
  Expr offsetOf(Value value, const Index& index) const;
  /// The address has the type that the buffer holds, which may be narrower than the value's.
  Access locate(Value value, const Index& index, Expr mask);

  virtual Generated finish(std::string generator);

 private:
  Storage storageOf(Value value) const;
  Val addressOf(const Argument& argument, const std::string& identity, Parameter parameter);

  const Group& group_;
  const FusedGraph& fused_;
  Reads reads_;
  Chooser chooser_;
  Writer writer_;
  Indexer indexer_;
  PlannedLaunch planned_;
  std::vector<std::string> argumentIdentities_;
  std::vector<Parameter> parameters_;
};

}  // namespace ingot::kernel
