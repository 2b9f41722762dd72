#include "tools/driver/replacements.hpp"

#include <set>

#include "compiler/graph/queries.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

using Role = Operand::Role;
using Ids = std::vector<std::string>;

constexpr const char* kListingFix = "see the ids with: ingot inspect MODEL --kernels";

/// Where a launch is among the steps.
struct Site {
  Steps* steps = nullptr;
  size_t position = 0;

  step::Launch& launch() const { return std::get<step::Launch>((*steps)[position].action); }
};

std::optional<Site> findLaunch(Steps& steps, const std::string& id) {
  for (size_t k = 0; k < steps.size(); ++k) {
    std::optional<Site> site;
    auto& action = steps[k].action;
    if (const auto* launch = std::get_if<step::Launch>(&action); launch && launch->id == id) site = {&steps, k};
    if (auto* loop = std::get_if<step::While>(&action)) site = findLaunch(loop->body, id);
    if (auto* branch = std::get_if<step::If>(&action)) {
      site = findLaunch(branch->then, id);
      if (!site) site = findLaunch(branch->otherwise, id);
    }
    if (site) return site;
  }
  return std::nullopt;
}

/// How many times each buffer is named by a step that touches its contents, or by a port.
std::vector<size_t> countTouches(const Schedule& schedule) {
  std::vector<size_t> counts(schedule.buffers.size());
  for (const Port& port : concatenated(schedule.inputs, schedule.outputs)) ++counts[port.buffer];
  forEachStep(schedule.steps, [&](const Step& step) {
    for (const BufferId id : buffersOf(step)) ++counts[id];
  });
  return counts;
}

/// What only the replaced launches touched takes no memory.
void dropUnusedBuffers(Schedule& schedule) {
  const std::vector<size_t> touches = countTouches(schedule);
  std::vector<Weight> weights;
  for (BufferId id = 0; id < touches.size(); ++id) {
    Buffer& buffer = schedule.buffers[id];
    if (touches[id] == 0) buffer = {.region = Region::Dynamic};
    if (buffer.region != Region::Weight) continue;
    weights.push_back(schedule.weights[buffer.position]);
    buffer.position = weights.size() - 1;
  }
  schedule.weights = std::move(weights);
}

class Replacer {
 public:
  Replacer(const Plan& plan, const Backend& backend, LoweredModel& model)
      : plan_(plan), backend_(backend), model_(model), schedule_(model.schedule) {
    for (const Port& input : schedule_.inputs) {
      for (const Expr size : input.shape) addSymbols(inputSymbols_, size);
    }
  }

  void apply(size_t position) {
    const Replacement& entry = plan_.replacements[position];
    if (plan_.keepsGeneratedKernels && entry.scope != Replacement::Scope::Operator) return;
    switch (entry.scope) {
      case Replacement::Scope::Launches: return replace(entry, entry.first, entry.last);
      case Replacement::Scope::Kernel: return replaceKernel(entry);
      case Replacement::Scope::Operator: return supply(entry, position);
    }
  }

 private:
  /// As the plan's module has it.
  step::Launch& planned(step::Launch& launch) const {
    return launch.fallbacks.empty() ? launch : launch.variant(plan_.module);
  }

  void requireFree(const std::string& id) const {
    if (const auto taken = takers_.find(id); taken != takers_.end())
      throw UserError(text(quote(id), " is replaced by ", taken->second, " already"));
  }

  Site generatedLaunch(const std::string& id) const {
    requireFree(id);
    const std::optional<Site> site = findLaunch(schedule_.steps, id);
    if (!site) throw UserError(text("the model has no launch ", quote(id)), kListingFix);
    if (site->launch().supplier) throw UserError(text(quote(id), " is an operator that the plan supplies"));
    return *site;
  }

  Ids idsOf(const std::function<bool(step::Launch&)>& isWanted) const {
    Ids ids;
    forEachLaunch(schedule_.steps, [&](step::Launch& launch) {
      if (isWanted(launch)) ids.push_back(launch.id);
    });
    return ids;
  }

  void supply(const Replacement& entry, size_t position) {
    const Ids ids = idsOf([&](const step::Launch& launch) { return launch.supplier == position; });
    if (ids.empty() && !plan_.isLenient)
      throw UserError(
          text("it supplies no node of the model: none is a ", quote(entry.operatorName), " that needs it"));
    for (const std::string& id : ids) replace(entry, findLaunch(schedule_.steps, id).value(), 1);
  }

  /// One kernel takes its buffers in one order, so in every launch they get the names that they have in the entry's.
  void replaceKernel(const Replacement& entry) {
    const step::Launch named = planned(generatedLaunch(entry.first).launch());
    const kernel::Kernels& kernels = model_.kernels[plan_.module];
    for (const std::string& id : idsOf([&](step::Launch& launch) {
           return !launch.supplier && kernels[planned(launch).kernel] == kernels[named.kernel];
         })) {
      const Site site = generatedLaunch(id);
      for (const size_t k : counting(named.operands.size())) {
        Operand& operand = planned(site.launch()).operands[k];
        operand.name = named.operands[k].name;
        // It was packed from another arrangement, so a kernel for the named launch's plain constant would misread it.
        if (operand.role == Role::Constant && operand.note != named.operands[k].note) operand.plain.reset();
      }
      replace(entry, site, 1);
    }
  }

  void replace(const Replacement& entry, const std::string& firstId, const std::string& lastId) {
    const Site first = generatedLaunch(firstId);
    const Site last = generatedLaunch(lastId);
    const auto refuse = [&](const char* cause) {
      throw UserError(text(quote(lastId), cause, quote(firstId)), kListingFix);
    };
    if (first.steps != last.steps) refuse(" lies in another branch or loop than ");
    if (first.position > last.position) refuse(" comes before ");
    // What is allocated between them can be allocated first, since no size changes there.
    const auto begin = first.steps->begin() + first.position;
    const auto end = first.steps->begin() + last.position + 1;
    const auto launches = std::stable_partition(
        begin, end, [](const Step& step) { return std::holds_alternative<step::Allocate>(step.action); });
    for (auto step = launches; step != end; ++step) {
      const auto* launch = std::get_if<step::Launch>(&step->action);
      if (launch == nullptr) refuse(" is parted by a copy, a check, a branch or a loop from ");
      generatedLaunch(launch->id);
    }
    replace(entry, {first.steps, static_cast<size_t>(launches - first.steps->begin())}, end - launches);
  }

  /// The buffers that a run of launches shares with the rest of the schedule.
  step::Launch outlineOf(const std::vector<step::Launch*>& run) const {
    if (run.size() == 1) return *run[0];
    std::vector<size_t> touches = countTouches(schedule_);
    std::set<BufferId> written;
    for (const step::Launch* launch : run) {
      for (const BufferId id : std::set(launch->buffers.begin(), launch->buffers.end())) --touches[id];
      for (const size_t k : counting(launch->buffers.size())) {
        if (launch->operands[k].role == Role::Output) written.insert(launch->buffers[k]);
      }
    }
    step::Launch outline;
    for (const step::Launch* launch : run) {
      for (const size_t k : counting(launch->buffers.size())) {
        const BufferId id = launch->buffers[k];
        const bool isShared = !written.contains(id) || (launch->operands[k].role == Role::Output && touches[id] > 0);
        if (isShared && addUnique(outline.buffers, id) == outline.operands.size())
          outline.operands.push_back(launch->operands[k]);
      }
    }
    nameOperands(outline.operands);
    return outline;
  }

  void replace(const Replacement& entry, Site site, size_t count) {
    const auto whole = mapped(counting(count), [&](size_t k) { return &Site{site.steps, site.position + k}.launch(); });
    const auto run = mapped(whole, [&](step::Launch* launch) { return &planned(*launch); });
    Steps allocations;
    step::Launch launch;
    try {
      launch = bind(entry, outlineOf(run), namesIn(run), allocations);
    } catch (const UserError& error) {
      throw error.within("launch " + quote(whole[0]->id));
    }
    launch.generator = "hand-written";
    addKernels(entry, launch);
    launch.id = whole[0]->id;
    launch.supplier = &entry - plan_.replacements.data();
    for (const step::Launch* old : whole) {
      takers_[old->id] = entry.place;
      if (!old->supplier) launch.replaced.push_back(old->id);
      for (const std::string& origin : old->origins) addUnique(launch.origins, origin);
      launch.flops = launch.flops + old->flops;
      launch.bytes = launch.bytes + old->bytes;
    }
    allocations.push_back({std::move(launch)});
    const auto first = site.steps->begin() + site.position;
    site.steps->insert(site.steps->erase(first, first + count), allocations.begin(), allocations.end());
  }

  /// A call knows only its attributes, so that its names mean what they did when its results were shaped.
  FormulaNames namesIn(const std::vector<step::Launch*>& run) const {
    if (run[0]->supplier) return {run[0]->options.begin(), run[0]->options.end()};
    FormulaNames names = inputSymbols_;
    for (const step::Launch* launch : run) {
      Exprs sizes = concatenated(launch->scalars, {launch->tasks, launch->grain, launch->scratchBytes});
      for (const Operand& operand : launch->operands) sizes = concatenated(sizes, operand.shape);
      for (const TensorMap& map : launch->tensorMaps) sizes = joined({sizes, map.sizes, map.strides});
      for (const Expr size : sizes) addSymbols(names, size);
    }
    return names;
  }

  /// The buffer that a declaration asks for. A packed constant is also offered plain.
  std::optional<std::pair<BufferId, Operand>> find(const Declaration& wanted, const step::Launch& outline,
                                                   FormulaNames& names) {
    for (const size_t k : counting(outline.operands.size())) {
      Operand operand = outline.operands[k];
      BufferId buffer = outline.buffers[k];
      if (operand.name != wanted.name) continue;
      if (const auto plain = operand.plain; plain && wanted.layout.empty()) {
        operand = {operand.role, operand.source, operand.name, plain->dtype, plain->shape};
        buffer = bufferOf(*plain);
      }
      if (operand.layout == wanted.layout && wanted.bind(operand.dtype, operand.shape, names))
        return std::pair(buffer, operand);
    }
    return std::nullopt;
  }

  step::Launch bind(const Replacement& entry, const step::Launch& outline, FormulaNames names, Steps& allocations) {
    const std::vector<Declaration>& wanted = entry.signature.buffers;
    const auto refuse = [&](const std::string& cause) {
      std::set<std::string> offered;
      for (const Operand& operand : outline.operands) offered.insert(quote(text(Declaration::plainOf(operand))));
      throw UserError("wrong signature: " + cause, text("its \"buffers\" are [", join(offered), ']'));
    };
    const auto refuseDeclaration = [&](const Declaration& declaration) {
      const auto named = filtered(outline.operands, [&](const Operand& each) { return each.name == declaration.name; });
      const auto actual = [&](const Operand& each) {
        return quote(text(declaration.layout.empty() ? Declaration::plainOf(each) : Declaration::of(each)));
      };
      refuse(text("the plan declares ", quote(text(declaration)), ", and the launch has ",
                  named.empty() ? "no such buffer" : join(mapped(named, actual), " and ")));
    };
    for (const Operand& operand : outline.operands) {
      if (std::ranges::count(wanted, operand.name, &Declaration::name) == 0) refuse(operand.name + " is not declared");
    }
    std::vector<BufferId> buffers(wanted.size());
    std::vector<Operand> operands(wanted.size());
    for (const size_t k : counting(wanted.size())) {
      if (wanted[k].role() == Role::Scratch) continue;
      const auto found = find(wanted[k], outline, names);
      if (!found) refuseDeclaration(wanted[k]);
      std::tie(buffers[k], operands[k]) = *found;
    }
    for (const size_t k : counting(wanted.size())) {
      const Shape shape = wanted[k].shapeWith(names);
      if (wanted[k].role() == Role::Scratch) {
        operands[k] = {Role::Scratch, {}, wanted[k].name, wanted[k].dtype, shape};
        buffers[k] = addScratch(operands[k], allocations);
      }
      // A call's inputs are checked as it runs.
      const auto isRight = [&](size_t axis) {
        const Expr actual = operands[k].shape[axis];
        return outline.supplier || shape[axis] == actual || wanted[k].shape[axis] == formulaOf(actual);
      };
      if (!std::ranges::all_of(counting(shape.size()), isRight)) refuseDeclaration(wanted[k]);
    }
    step::Launch launch = entry.signature.launchWith(names);
    if (launch.tasks.bounds().hi <= 0) throw UserError(text("it would have ", launch.tasks, " tasks"));
    if (launch.scratchBytes.bounds().hi < 0) throw UserError("its \"local_bytes\" is negative");
    launch.buffers = buffers;
    launch.operands = operands;
    return launch;
  }

  BufferId addBuffer(const Buffer& buffer) {
    schedule_.buffers.push_back(buffer);
    return schedule_.buffers.size() - 1;
  }

  BufferId bufferOf(const Operand::Plain& plain) {
    const auto [entry, isNew] = plainConstants_.emplace(plain.identity, 0);
    if (isNew) {
      entry->second = addBuffer({Region::Weight, schedule_.weights.size()});
      schedule_.weights.push_back(plain.weight);
    }
    return entry->second;
  }

  BufferId addScratch(const Operand& scratch, Steps& allocations) {
    if (std::ranges::any_of(scratch.shape, [](Expr size) { return size.bounds().hi < 0; }))
      throw UserError(scratch.name + " has a negative size");
    const Expr bytes = max(product(scratch.shape) * static_cast<int64_t>(byteSize(scratch.dtype)), 0);
    if (followsFrom(bytes, schedule_.inputs)) return addBuffer({.region = Region::Arena, .bytes = bytes});
    const BufferId buffer = addBuffer({.region = Region::Dynamic});
    allocations.push_back({step::Allocate{buffer, bytes}});
    return buffer;
  }

  /// Every module runs the same kernel on the same buffers.
  void addKernels(const Replacement& entry, step::Launch& launch) const {
    const step::Launch shared = launch;
    for (const size_t module : counting(model_.kernels.size())) {
      step::Launch& own = module == 0 ? launch : launch.fallbacks.emplace_back(shared);
      own.kernel = model_.kernels[module].size();
      try {
        model_.kernels[module].push_back({.handWritten = backend_.adapt(entry.source, shared, module)});
      } catch (const UserError& error) {
        throw error.within(entry.source.file);
      }
    }
  }

  const Plan& plan_;
  const Backend& backend_;
  LoweredModel& model_;
  Schedule& schedule_;
  FormulaNames inputSymbols_;
  std::map<std::string, BufferId> plainConstants_;
  /// The entry that has taken each launch.
  std::map<std::string, std::string> takers_;
};

}  // namespace

void applyReplacements(const Plan& plan, const Backend& backend, LoweredModel& model) {
  if (plan.replacements.empty()) return;
  Replacer replacer(plan, backend, model);
  for (const size_t k : counting(plan.replacements.size())) {
    try {
      replacer.apply(k);
    } catch (const UserError& error) {
      throw error.within(plan.replacements[k].place);
    }
  }
  dropUnusedBuffers(model.schedule);
}

}  // namespace ingot
