#include "tools/plans/migration/version_1.hpp"

#include "compiler/support/sequences.hpp"
#include "tools/driver/migration.hpp"
#include "tools/driver/prepared_model.hpp"
#include "tools/plans/migration/binding.hpp"
#include "tools/plans/migration/old_lowerings/old_lowerings.hpp"

namespace ingot::version_1 {
namespace {

/// The only one that was released. The earlier ones had the same format.
constexpr int64_t kKernelRevision = 3;

class FromVersion1 final : public Migration {
 public:
  FromVersion1(std::map<std::string, Settings> options, std::map<std::string, Scope> scopes)
      : options_(std::move(options)), scopes_(std::move(scopes)) {}

  /// Only the nodes that are replaced keep their old lowerings, unless that changes the launches.
  Graph import(const ModelSource& model, const ImportOptions& how, const CompileOptions& options) const override {
    if (scopes_.empty()) return importModel(model, how);
    std::set<std::string> met;
    Graph released = importKeeping(model, how, met, true);
    if (met.empty()) return released;
    const Outline wanted = outlineOf(released, options);
    std::set<std::string> kept;
    std::ranges::set_intersection(met, wanted.nodes, std::inserter(kept, kept.end()));
    if (kept != met) {
      Graph mixed = importKeeping(model, how, kept, false);
      if (hasOutline(mixed, wanted, options)) {
        noteUncorrected(kept, options);
        return mixed;
      }
    }
    noteUncorrected(met, options);
    return released;
  }

  std::vector<Hint> apply(std::vector<Specialised>& copies, const std::vector<Cache>& caches, const Backend& backend,
                          const CompileOptions& options) const override {
    OldLaunches launches(copies, caches, backend, options, options_);
    const std::vector<Cut> cuts = cutsOf(launches, options);
    for (size_t k = 0; k < copies.size(); ++k) {
      const std::vector<Cut> own = filtered(cuts, [&](const Cut& cut) { return cut.copy == k; });
      if (!own.empty()) copies[k].graph = withCalls(copies[k].graph, own, options);
    }
    return hintsFor(launches, options);
  }

 private:
  /// What the entries replace.
  struct Outline {
    std::set<std::string> nodes;
    std::vector<std::string> buffers;

    bool operator==(const Outline&) const = default;
  };

  /// Gives `nodes` their old lowerings. With `findsThem`, those are all that have one.
  static Graph importKeeping(const ModelSource& model, ImportOptions how, std::set<std::string>& nodes,
                             bool findsThem) {
    how.supplied.substitute = [&](const frontend::Call& call, frontend::Data& results) {
      const std::string node = call.builder().origins().at(0);
      const auto old = findsThem || nodes.contains(node) ? lowerAsReleased(call) : std::nullopt;
      if (!old) return false;
      nodes.insert(node);
      results = *old;
      return true;
    };
    return importModel(model, how);
  }

  Outline outlineOf(const Graph& graph, CompileOptions options) const {
    options.note = CompileOptions().note;
    options.dumpFolder.reset();
    const PreparedModel model = prepareGraph(graph, options);
    OldLaunches launches(model.copies, model.caches, backendFor(options), options, options_);
    Outline outline;
    for (const Cut& cut : cutsOf(launches, options)) {
      outline.nodes.insert(cut.origins.begin(), cut.origins.end());
      for (const Run::Buffer& buffer : cut.buffers)
        outline.buffers.push_back(text(cut.id, ' ', Declaration::of(buffer.operand), ' ', buffer.operand.note));
    }
    return outline;
  }

  bool hasOutline(const Graph& graph, const Outline& wanted, const CompileOptions& options) const {
    try {
      return outlineOf(graph, options) == wanted;
    } catch (const UserError&) {
      return false;
    }
  }

  static void noteUncorrected(const std::set<std::string>& nodes, const CompileOptions& options) {
    if (nodes.empty() || options.isExcerpt) return;
    options.note(
        text(options.plan.file,
             ": for its kernels, these nodes are computed as in the first release, without later corrections: ",
             join(mapped(nodes, quote))));
  }

  std::vector<Cut> cutsOf(OldLaunches& launches, const CompileOptions& options) const {
    std::vector<Cut> cuts;
    for (size_t k = 0; k < options.plan.replacements.size(); ++k) {
      const Replacement& entry = options.plan.replacements[k];
      if (entry.suppliesOperator()) continue;
      try {
        for (const Run& run : launches.take(scopes_.at(entry.place), entry.place)) cuts.push_back(bind(entry, k, run));
      } catch (const UserError& error) {
        throw error.within(entry.place);
      }
    }
    return cuts;
  }

  std::vector<Hint> hintsFor(const OldLaunches& launches, const CompileOptions& options) const {
    std::vector<Hint> hints = options.plan.hints;
    for (const auto& [id, settings] : options_) {
      if (launches.isTaken(id)) continue;
      Settings dropped = settings;
      for (const Hint& hint : launches.hintsOf(id)) {
        std::erase_if(dropped, [&](const auto& setting) { return hint.settings.contains(setting.first); });
        if (std::ranges::count(options.plan.hints, hint.node, &Hint::node) == 0) hints.push_back(hint);
      }
      for (const auto& [option, value] : options.isExcerpt ? Settings() : dropped) {
        options.note(text(options.plan.file, ": options for ", quote(id), ": ", quote(option), " = ", value,
                          " is dropped, since no launch of that id can take it"));
      }
    }
    return hints;
  }

  /// By launch id.
  std::map<std::string, Settings> options_;
  /// By the entry's place.
  std::map<std::string, Scope> scopes_;
};

Settings renamed(const Settings& old) {
  static const std::map<std::string, std::string> kNewNames = {{"down", "engine rows"}, {"across", "engine columns"}};
  Settings settings;
  for (const auto& [option, value] : old) settings[kNewNames.contains(option) ? kNewNames.at(option) : option] = value;
  return settings;
}

std::vector<std::string> scopeKeysIn(const PlanField& entry) {
  return filtered<std::string>({"launch", "kernel", "run", "operator"},
                               [&](const std::string& key) { return entry.find(key).has_value(); });
}

Scope scopeOf(const PlanField& entry, const std::string& key) {
  const PlanField field = entry[key];
  const std::vector<PlanField> ends = key == "run" ? field.items() : std::vector{field, field};
  if (ends.size() != 2) field.refuse("a run is the ids of its first launch and of its last");
  return {ends[0].string(), ends[1].string(), key == "kernel"};
}

}  // namespace

std::vector<std::string_view> ownKeys() { return {"kernel_revision", "kernels"}; }

Plan migrate(const PlanField& root, const PlanContext& context, Plan plan) {
  if (const auto revision = root.find("kernel_revision")) revision->integer({1, kKernelRevision});
  std::map<std::string, Settings> options;
  for (const auto& [id, settings] : root.membersOf("kernels")) options[id] = renamed(settings.integerMembers());
  std::map<std::string, Scope> scopes;
  for (const PlanField& entry : root.itemsOf("replacements")) {
    const std::vector<std::string> keys = scopeKeysIn(entry);
    if (keys.size() != 1) entry.refuse(R"(it needs exactly one of "launch", "kernel", "run" and "operator")");
    if (keys[0] == "operator") {
      plan.replacements.push_back(replacementOf(entry, context));
      continue;
    }
    entry.allowKeys(concatenated(kernelKeys(), {keys[0]}));
    scopes[entry.place()] = scopeOf(entry, keys[0]);
    plan.replacements.push_back({.place = entry.place(), .kernels = {kernelOf(entry, context)}});
  }
  if (!options.empty() || !scopes.empty()) plan.migration = std::make_shared<FromVersion1>(options, scopes);
  return plan;
}

Json whatMustStay(const PlanField& root) {
  const auto namesLaunches = [](const PlanField& entry) { return !entry.find("operator"); };
  if (root["format_version"].integer() != 1 || std::ranges::none_of(root.itemsOf("replacements"), namesLaunches))
    return Json::object();
  // The options decide how a replaced launch's constants are packed.
  return {{"format_version", 1}, {"kernels", root.json().value("kernels", Json::object())}};
}

}  // namespace ingot::version_1
