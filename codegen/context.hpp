// What a generator works with while it writes the kernel for one group.
#pragma once

#include "codegen/ir/memory.hpp"
#include "compiler/schedule/lowering.hpp"

namespace ingot::kernel {

/// Settles one of a generator's options, given the cost model's choice and every value that gives the same result.
using Chooser = std::function<int64_t(int64_t preferred, const std::vector<int64_t>& legal)>;

struct Generated {
  Kernel kernel;
  PlannedLaunch planned;
};

class Context {
 public:
  Context(const Group& group, const FusedGraph& fused, int lanes, Chooser chooser);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const Group& group() const { return group_; }
  const FusedGraph& fused() const { return fused_; }
  const Reads& reads() const { return reads_; }
  Writer& writer() { return writer_; }
  Indexer& indexer() { return indexer_; }
  int lanes() const { return indexer_.lanes(); }

  int64_t choose(const std::string& option, int64_t preferred, const std::vector<int64_t>& legal);

  /// Launches one task for each position in `counts`, and returns this task's. `cycles` estimates a task's time.
  Index tasks(const Shape& counts, Expr cycles);
  /// Private memory for the task.
  Val scratch(DType type, Expr count);
  /// Fails the call if the condition holds in any lane.
  void faultIf(Val condition, const std::string& message);

  Val addressOf(const Packing& packing);
  /// Where an element of a stored value or a constant lies in its buffer.
  Expr offsetOf(Value value, const Index& index) const;
  Access locate(Value value, const Index& index, Expr mask);

  Generated finish(std::string generator);

 private:
  Storage storageOf(Value value) const;
  Val addressOf(const Argument& argument, const std::string& identity, DType type);

  const Group& group_;
  const FusedGraph& fused_;
  Reads reads_;
  Chooser chooser_;
  Writer writer_;
  Indexer indexer_;
  PlannedLaunch planned_;
  std::vector<std::string> argumentIdentities_;
};

}  // namespace ingot::kernel
