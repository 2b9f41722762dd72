#pragma once

#include "compiler/passes/passes.hpp"
#include "tools/driver/backend.hpp"

namespace ingot {

/// What a plan in an earlier format leaves until the model is known. tools/plans/migration has the only one.
class Migration {
 public:
  virtual ~Migration() = default;

  /// The model, in the form that the plan's entries were written for.
  virtual Graph import(const ModelSource& model, const ImportOptions& how, const CompileOptions& options) const = 0;
  /// Turns the regions that the plan meant into calls, in each copy of the model, and gives its options as hints.
  virtual std::vector<Hint> apply(std::vector<Specialised>& copies, const std::vector<Cache>& caches,
                                  const Backend& backend, const CompileOptions& options) const = 0;
};

}  // namespace ingot
