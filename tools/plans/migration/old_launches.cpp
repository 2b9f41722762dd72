// The passes called here still divide and pack a model as they did. The recorded plans in tests/compatibility fail once
// one does not, and a copy of its old form then belongs in this folder.
#include "tools/plans/migration/old_launches.hpp"

#include <ranges>
#include <set>

#include "compiler/support/sequences.hpp"
#include "tools/driver/generation.hpp"

namespace ingot::version_1 {
namespace {

using Role = Operand::Role;

constexpr const char* kListingFix =
    "a plan of format 1 needs the flags that it was made with; see the ids with: ingot "
    "inspect MODEL --kernels";
/// Its cost model took every GPU for an H100.
constexpr int64_t kMultiprocessors = 132;

/// It had none of the methods that these options switch off. Only float32 may take engine 0.
Settings laterMethodsOff() {
  return {{"panel", 0},     {"crews", 0},  {"by rows", 0}, {"in place", 0},
          {"four bits", 0}, {"unfold", 0}, {"split", 0},   {"engine", 0}};
}

FusedGraph divide(const Graph& graph, const std::vector<Cache>& caches, const Backend& backend, Precision precision) {
  FusedGraph fused = fuse(graph, analyseUsage(graph, backend.operandAccess, isConstant), caches);
  chooseLayouts(fused, [](const Group& group, const Store& store) {
    return stackedAxesOf(store).empty() ? storageForWriter(group, store) : Storage{counting(store.target.rank())};
  });
  if (backend.operandAccess == OperandAccess::ByTiles) findVectorProducts(fused);
  lowerPrecision(fused, precision);
  fused.exactHalves = ExactHalves(graph);
  readTablesAsPacked(fused, backend, laterMethodsOff());
  return fused;
}

/// Each role in the order in which the model computes them. Several forms of one constant share a name.
void nameBuffers(std::vector<Run::Buffer>& buffers) {
  std::map<Role, std::set<Operand::Source>> sources;
  for (const Run::Buffer& buffer : buffers) sources[buffer.operand.role].insert(buffer.operand.source);
  for (Run::Buffer& buffer : buffers) {
    const auto& alike = sources[buffer.operand.role];
    buffer.operand.name =
        bufferName(buffer.operand.role, std::distance(alike.begin(), alike.find(buffer.operand.source)));
  }
}

void addSymbolsOf(const step::Launch& launch, FormulaNames& names) {
  Exprs sizes = concatenated(launch.scalars, {launch.tasks, launch.grain, launch.scratchBytes, threadCount()});
  for (const Operand& operand : launch.operands) sizes = concatenated(sizes, operand.shape);
  for (const TensorMap& map : launch.tensorMaps) sizes = joined({sizes, map.sizes, map.strides});
  for (const Expr& size : sizes) addSymbols(names, size);
}

/// The buffers that only these launches touch.
std::set<BufferId> privateTo(const std::vector<const step::Launch*>& launches, const Schedule& schedule) {
  std::map<BufferId, int> touches;
  for (const Port& port : concatenated(schedule.inputs, schedule.outputs)) ++touches[port.buffer];
  forEachStep(schedule.steps, [&](const Step& step) {
    for (const BufferId id : buffersOf(step)) ++touches[id];
  });
  for (const step::Launch* launch : launches) {
    for (const BufferId id : std::set(launch->buffers.begin(), launch->buffers.end())) --touches[id];
  }
  std::set<BufferId> own;
  for (const auto& [id, count] : touches) {
    if (count == 0) own.insert(id);
  }
  return own;
}

}  // namespace

OldLaunches::OldLaunches(const std::vector<Specialised>& copies, const std::vector<Cache>& caches, Backend backend,
                         CompileOptions options, const std::map<std::string, Settings>& settings)
    : module_(options.plan.module) {
  if (module_ >= backend.targets.size()) {
    throw UserError(text("the plan is for module ", module_, ", and the last is ", backend.targets.size() - 1),
                    "compile with the flags that it was made with");
  }
  for (kernel::Target& target : backend.targets) {
    if (target.multiprocessors > 0) target.multiprocessors = kMultiprocessors;
  }
  for (const auto& [condition, graph] : copies)
    copies_.push_back({condition, divide(graph, caches, backend, options.precision)});
  options.launchOptions = settings;
  // So that the hints which these become say so too.
  for (Settings& own : options.launchOptions | std::views::values) own.merge(laterMethodsOff());
  options.launchSizes.clear();
  options.forcedOptions.merge(laterMethodsOff());
  // It had one kernel for all sizes.
  model_ = generateLaunches(copies_, std::vector(copies_.size(), std::vector<kernel::Sizes>(1)), {}, backend, options);
  noteSites(model_.schedule.steps);
  lowerToSchedule(copies_, [&](const Group& group, const FusedGraph& fused, const step::Launch& launch) {
    origins_.push_back({launch.id, launch.origins, &group, &fused});
    return std::vector<PlannedVariant>{{std::vector<PlannedLaunch>(1)}};
  });
}

void OldLaunches::noteSites(const Steps& steps) {
  for (size_t k = 0; k < steps.size(); ++k) {
    const auto& action = steps[k].action;
    if (const auto* launch = std::get_if<step::Launch>(&action)) sites_[launch->id] = {&steps, k};
    if (const auto* loop = std::get_if<step::While>(&action)) noteSites(loop->body);
    if (const auto* branch = std::get_if<step::If>(&action)) {
      noteSites(branch->then);
      noteSites(branch->otherwise);
    }
  }
}

std::vector<Hint> OldLaunches::hintsOf(const std::string& id) const {
  std::vector<Hint> hints;
  for (auto [entry, end] = model_.hints.equal_range(id); entry != end; ++entry) {
    Hint& hint = hints.emplace_back(entry->second);
    if (!hint.position || hint.generator == "chain") continue;
    const auto own = std::ranges::find(origins_, id, &Origin::id);
    bool isGone = false;
    for (const Origin& earlier : std::ranges::subrange(origins_.begin(), own)) {
      // The links of a chain go with its first.
      if (sites_.contains(earlier.id)) isGone = isTaken(earlier.id);
      const bool isAlike = earlier.fused == own->fused && earlier.group->kind == own->group->kind &&
                           !earlier.nodes.empty() && earlier.nodes.front() == hint.node;
      if (isGone && isAlike) --*hint.position;
    }
  }
  return hints;
}

const step::Launch& OldLaunches::launchOf(const std::string& id) const {
  const Site site = sites_.at(id);
  return std::get<step::Launch>((*site.steps)[site.position].action);
}

OldLaunches::Site OldLaunches::freeSiteOf(const std::string& id) const {
  if (takers_.contains(id)) throw UserError(text(quote(id), " is replaced by ", takers_.at(id), " already"));
  if (!sites_.contains(id)) throw UserError(text("the model has no launch ", quote(id)), kListingFix);
  if (launchOf(id).supply) throw UserError(text(quote(id), " is an operator that the plan supplies"));
  return sites_.at(id);
}

std::vector<std::string> OldLaunches::between(const std::string& first, const std::string& last) const {
  const Site from = freeSiteOf(first);
  const Site to = freeSiteOf(last);
  const auto refuse = [&](const char* cause) { throw UserError(text(quote(last), cause, quote(first)), kListingFix); };
  if (from.steps != to.steps) refuse(" lies in another branch or loop than ");
  if (from.position > to.position) refuse(" comes before ");
  std::vector<std::string> ids;
  for (const size_t k : counting(from.position, to.position + 1)) {
    const auto& action = (*from.steps)[k].action;
    if (std::holds_alternative<step::Allocate>(action)) continue;
    const auto* launch = std::get_if<step::Launch>(&action);
    if (launch == nullptr) refuse(" is parted by a copy, a check, a branch or a loop from ");
    freeSiteOf(ids.emplace_back(launch->id));
  }
  return ids;
}

Run OldLaunches::runOf(const std::vector<std::string>& ids) const {
  const Schedule& schedule = model_.schedule;
  Run run{ids[0]};
  for (const std::string& id : ids) {
    // The links of a chain follow its first, and have no launches of their own.
    auto origin = std::ranges::find(origins_, id, &Origin::id);
    run.fused = origin->fused;
    do run.groups.push_back(origin->group);
    while (++origin != origins_.end() && !sites_.contains(origin->id));
    for (const std::string& node : launchOf(id).origins) addUnique(run.origins, node);
  }
  while (&copies_[run.copy].fused != run.fused) ++run.copy;
  for (const Port& input : schedule.inputs) {
    for (const Expr& size : input.shape) addSymbols(run.names, size);
  }

  const auto launches = mapped(ids, [&](const std::string& id) { return &launchOf(id).forModule(module_); });
  const std::set<BufferId> own = launches.size() > 1 ? privateTo(launches, schedule) : std::set<BufferId>();
  std::set<BufferId> written;
  for (const step::Launch* launch : launches) {
    addSymbolsOf(*launch, run.names);
    for (const size_t k : counting(launch->buffers.size())) {
      if (launch->operands[k].role == Role::Output) written.insert(launch->buffers[k]);
    }
  }
  std::set<BufferId> listed;
  for (const step::Launch* launch : launches) {
    for (const size_t k : counting(launch->buffers.size())) {
      const BufferId id = launch->buffers[k];
      const Operand& operand = launch->operands[k];
      const bool isShared = !written.contains(id) || (operand.role == Role::Output && !own.contains(id));
      if (launches.size() > 1 && !(isShared && listed.insert(id).second)) continue;
      const Value value = (*run.fused->graph->nodes)[operand.source.first].result(operand.source.second);
      const bool isConstant = operand.role == Role::Constant;
      run.buffers.push_back(
          {operand, value, isConstant ? schedule.weights[schedule.buffers[id].position] : Weight(), isConstant});
    }
  }
  nameBuffers(run.buffers);
  return run;
}

/// One kernel takes its buffers in one order, so in every launch they get the names that they have in this one.
std::vector<Run> OldLaunches::runsLike(const std::string& id) const {
  const auto kernelOf = [&](const std::string& each) -> const kernel::Kernel& {
    return model_.kernels[module_][launchOf(each).forModule(module_).kernel];
  };
  freeSiteOf(id);
  const Run named = runOf({id});
  std::vector<Run> runs;
  for (const Origin& origin : origins_) {
    if (!sites_.contains(origin.id) || kernelOf(origin.id) != kernelOf(id)) continue;
    freeSiteOf(origin.id);
    Run& run = runs.emplace_back(runOf({origin.id}));
    for (const size_t k : counting(run.buffers.size())) {
      Run::Buffer& buffer = run.buffers[k];
      buffer.operand.name = named.buffers[k].operand.name;
      // It was packed from another arrangement, so a kernel for the named launch's plain constant would misread it.
      if (buffer.operand.isPacked && buffer.operand.note != named.buffers[k].operand.note) buffer.offersPlain = false;
    }
  }
  return runs;
}

std::vector<Run> OldLaunches::take(const Scope& scope, const std::string& taker) {
  if (scope.takesAllAlike) {
    std::vector<Run> runs = runsLike(scope.first);
    for (const Run& run : runs) takers_[run.id] = taker;
    return runs;
  }
  const std::vector<std::string> ids = between(scope.first, scope.last);
  for (const std::string& id : ids) takers_[id] = taker;
  return {runOf(ids)};
}

}  // namespace ingot::version_1
