#pragma once

#include "compiler/passes/fused_graph.hpp"
#include "compiler/schedule/packing.hpp"
#include "compiler/schedule/schedule.hpp"

namespace ingot {

/// A buffer that a kernel takes: a stored value, or a packed constant.
using Argument = std::variant<Value, Packing>;

/// A launch whose buffers are not yet assigned.
struct PlannedLaunch {
  step::Launch launch;
  std::vector<Argument> arguments;
};

/// One way to do a group's work: a launch for each of the package's modules, the preferred one first.
struct PlannedVariant {
  std::vector<PlannedLaunch> modules;
  /// See step::Launch. The last variant's is not tested.
  Expr pickedWhen = 1;
};

/// Makes a group's kernels. The launch has only its id, origins and premise so far.
using Generator = std::function<std::vector<PlannedVariant>(const Group&, const FusedGraph&, const step::Launch&)>;

/// The id of one of a launch's variants. The first has the launch's own.
std::string idOfVariant(const std::string& id, size_t variant);

/// A form of the model, and the calls that it serves.
struct FusedCopy {
  Expr condition;
  FusedGraph fused;
};

/// Lists the steps of a call and gives every stored value a buffer. The first copy serves the calls that no other does.
/// Of the others, the earliest whose condition holds runs.
Schedule lowerToSchedule(const std::vector<FusedCopy>& copies, const Generator& generate);

/// Decides which of the arena's buffers lie above which, so that those live together never overlap at any size.
void planMemory(Schedule& schedule);

}  // namespace ingot
