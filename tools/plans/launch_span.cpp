#include "tools/plans/launch_span.hpp"

#include <set>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

using Role = Operand::Role;
using ModelTensor = LaunchRecord::ModelTensor;

constexpr size_t kMostLaunches = 16;

/// One buffer of one launch.
struct Use {
  size_t launch = 0;
  size_t position = 0;
  const Declaration* declaration = nullptr;
  const LaunchRecord::Buffer* buffer = nullptr;
  bool isUpdate = false;
};

using Uses = std::vector<Use>;

class Search {
 public:
  Search(size_t launch, const std::vector<LaunchRecord>& records)
      : records_(records), launch_(launch), block_(records[launch].block), first_(launch), last_(launch) {
    for (const size_t k : filtered(counting(records.size()), std::bind_front(&Search::isPicked, this))) {
      const LaunchRecord& record = records[k];
      for (const size_t at : counting(record.buffers.size())) {
        const Use use{k, at, &record.signature.buffers[at], &record.buffers[at], contains(record.updated, at)};
        (use.declaration->isRead() ? readers_ : writers_)[use.buffer->value].push_back(use);
      }
    }
  }

  /// An output that has no name may be left to generated kernels, which then compute it again. `followsOutputs` takes
  /// in its readers instead.
  LaunchSpan run(bool followsOutputs) && {
    for (;;) {
      LaunchSpan span{
          filtered(counting(first_, last_ + 1), [&](size_t k) { return records_[k].block == block_ && isPicked(k); })};
      if (span.launches.size() > kMostLaunches)
        throw UserError(text("it does a part of a node's work, with over ", kMostLaunches, " other launches"));
      if (std::ranges::any_of(span.launches, [&](size_t k) { return records_[k].supplied.has_value(); }))
        throw UserError("a hand-written kernel lies among the launches that do its nodes' work");
      const Uses uses = usesIn(span);
      if (!std::ranges::all_of(uses, [&](const Use& use) { return settleWrite(use, followsOutputs, span); })) continue;
      if (written(span).empty()) throw UserError("what it computes is no tensor of the model");
      if (!std::ranges::all_of(uses, [&](const Use& use) { return settleRead(use, span); })) continue;
      name(uses, span);
      return span;
    }
  }

 private:
  /// Any variant is right at all sizes, so the first stands for each of the other launches.
  bool isPicked(size_t k) const {
    return k == launch_ || (records_[k].variant == 0 && k != launch_ - records_[launch_].variant);
  }

  /// Launch by launch, in the order of their numbers.
  Uses usesIn(const LaunchSpan& span) const {
    Uses uses;
    for (const size_t k : span.launches) {
      for (const size_t at : counting(records_[k].buffers.size()))
        uses.push_back({k, at, &records_[k].signature.buffers[at], &records_[k].buffers[at]});
    }
    std::ranges::stable_sort(uses, {}, [](const Use& use) {
      return std::tuple(use.launch, use.declaration->name.size(), use.declaration->name);
    });
    return uses;
  }

  bool isInBlock(const Use& use) const { return records_[use.launch].block == block_; }
  bool isInside(const Use& use) const { return isInBlock(use) && use.launch >= first_ && use.launch <= last_; }

  /// Says whether that took in any.
  bool takeIn(const Uses& uses) {
    const Uses more = filtered(uses, [&](const Use& use) { return isInBlock(use) && !isInside(use); });
    for (const Use& use : more) {
      first_ = std::min(first_, use.launch);
      last_ = std::max(last_, use.launch);
    }
    return !more.empty();
  }

  static std::set<std::string> written(const LaunchSpan& span) {
    std::set<std::string> tensors;
    for (const auto& [value, buffer] : span.buffers) {
      if (buffer.tensor && !buffer.declaration.isRead()) tensors.insert(buffer.tensor->name);
    }
    return tensors;
  }

  /// This and `settleRead` say false once they have taken in more launches.
  bool settleWrite(const Use& use, bool followsOutputs, LaunchSpan& span) {
    const LaunchRecord::Buffer& buffer = *use.buffer;
    if (use.declaration->isRead() || span.buffers.contains(buffer.value)) return true;
    const auto inside = std::bind_front(&Search::isInside, this);
    const Uses writers = filtered(writers_[buffer.value], std::bind_front(&Search::isInBlock, this));
    const Uses& readers = readers_[buffer.value];
    const bool isRead = std::ranges::any_of(readers, inside) ||
                        std::ranges::any_of(writers, [&](const Use& each) { return each.isUpdate && isInside(each); });
    if (isRead && buffer.room) throw UserError("it appends to a cache that it also reads");
    if ((isRead || !buffer.part) && takeIn(writers)) return false;

    const bool isComplete = std::ranges::all_of(writers, inside) && !buffer.room;
    std::optional<ModelTensor> tensor = isComplete ? buffer.whole : buffer.part;
    if (isComplete && !buffer.isKept && std::ranges::all_of(readers, inside)) tensor.reset();
    if (!tensor && followsOutputs && !buffer.room && takeIn(readers)) return false;
    if (tensor && written(span).empty()) span.graphs = tensor->graphs;
    if (tensor && (written(span).contains(tensor->name) || tensor->graphs != span.graphs)) tensor.reset();
    Declaration declaration = tensor ? tensor->declaration : unnamed(*use.declaration, Role::Scratch);
    span.buffers[buffer.value] = {std::move(declaration), tensor, use.launch, use.position};
    return true;
  }

  bool settleRead(const Use& use, LaunchSpan& span) {
    const LaunchRecord::Buffer& buffer = *use.buffer;
    if (span.buffers.contains(buffer.value)) return true;
    std::optional<ModelTensor> tensor = buffer.whole;
    const auto isVisible = [&](const std::vector<std::string>& graphs) {
      return std::ranges::mismatch(graphs, span.graphs).in1 == graphs.end();
    };
    if (tensor && (!isVisible(tensor->graphs) || written(span).contains(tensor->name))) tensor.reset();
    if (!tensor && use.declaration->role() != Role::Constant) {
      if (takeIn(writers_[buffer.value])) return false;
      throw UserError(text("it reads a value inside a node's work, for which the model has no name",
                           buffer.note.empty() ? "" : ": " + buffer.note));
    }
    Declaration declaration = tensor ? tensor->declaration : unnamed(*use.declaration, Role::Constant);
    span.buffers[buffer.value] = {std::move(declaration), tensor, use.launch, use.position};
    return true;
  }

  static Declaration unnamed(const Declaration& declaration, Role role) {
    return {bufferName(role, 0), declaration.dtype, declaration.shape};
  }

  static void name(const Uses& uses, LaunchSpan& span) {
    std::map<Role, size_t> counts;
    std::set<std::string> named;
    for (const Use& use : uses) {
      Declaration& declaration = span.buffers.at(use.buffer->value).declaration;
      if (named.insert(use.buffer->value).second)
        declaration.name = bufferName(declaration.role(), counts[declaration.role()]++);
    }
  }

  const std::vector<LaunchRecord>& records_;
  size_t launch_;
  size_t block_;
  size_t first_;
  size_t last_;
  /// By value.
  std::map<std::string, Uses> readers_;
  std::map<std::string, Uses> writers_;
};

}  // namespace

LaunchSpan spanAround(size_t launch, const std::vector<LaunchRecord>& records) {
  try {
    return Search(launch, records).run(true);
  } catch (const UserError&) {
    return Search(launch, records).run(false);
  }
}

}  // namespace ingot
