#pragma once

#include "compiler/passes/passes.hpp"
#include "compiler/schedule/lowering.hpp"
#include "tools/driver/backend.hpp"

namespace ingot::version_1 {

/// The launches from `first` to `last` as one, or else each launch that has the kernel of `first`.
struct Scope {
  std::string first;
  std::string last;
  bool takesAllAlike = false;
};

/// Launches that one hand-written kernel stands for.
struct Run {
  struct Buffer {
    /// With the name that format 1 gave it.
    Operand operand;
    Value value;
    /// For a constant: its bytes as the launch had them, and whether the model's own form may be asked for instead.
    Weight packed;
    bool offersPlain = false;
  };

  std::string id;
  size_t copy = 0;
  const FusedGraph* fused = nullptr;
  std::vector<const Group*> groups;
  std::vector<std::string> origins;
  /// Those that it shares with the rest of the schedule.
  std::vector<Buffer> buffers;
  /// The symbols that its formulas may name.
  FormulaNames names;
};

/// A model's launches, as the compiler of format 1 had them.
class OldLaunches {
 public:
  OldLaunches(const std::vector<Specialised>& copies, const std::vector<Cache>& caches, Backend backend,
              CompileOptions options, const std::map<std::string, Settings>& settings);

  /// Refuses a launch that an earlier entry took.
  std::vector<Run> take(const Scope& scope, const std::string& taker);
  bool isTaken(const std::string& id) const { return takers_.contains(id); }
  /// What a launch took of its settings, for the model without the launches that are taken.
  std::vector<Hint> hintsOf(const std::string& id) const;

 private:
  struct Site {
    const Steps* steps = nullptr;
    size_t position = 0;
  };
  struct Origin {
    std::string id;
    std::vector<std::string> nodes;
    const Group* group = nullptr;
    const FusedGraph* fused = nullptr;
  };

  void noteSites(const Steps& steps);
  const step::Launch& launchOf(const std::string& id) const;
  Site freeSiteOf(const std::string& id) const;
  std::vector<std::string> between(const std::string& first, const std::string& last) const;
  Run runOf(const std::vector<std::string>& ids) const;
  std::vector<Run> runsLike(const std::string& id) const;

  size_t module_;
  std::vector<FusedCopy> copies_;
  LoweredModel model_;
  /// Each group in the schedule's order, before any were chained.
  std::vector<Origin> origins_;
  std::map<std::string, Site> sites_;
  std::map<std::string, std::string> takers_;
};

}  // namespace ingot::version_1
