#include "codegen/decider.hpp"

#include <unordered_set>
#include <utility>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot::kernel {

Decider::Decider(const Problem& problem, Sizes sizes, Chooser chooser)
    : Problem(problem), sizes_(std::move(sizes)), chooser_(std::move(chooser)), generator_(text(group().kind)) {
  for (const Reads::Load& load : reads().loads) {
    if (load.value.as<op::Constant>()) unpacked_.push_back(load.value);
  }
}

int64_t Decider::choose(const std::string& option, int64_t preferred, const std::vector<int64_t>& legal) {
  return choices_.emplace_back(option, chooser_ ? chooser_(option, preferred, legal) : preferred, legal).value;
}

void Decider::pack(const std::vector<Packing>& forms) {
  packings_ = concatenated(std::move(packings_), forms);
  if (const auto load = std::ranges::find(unpacked_, forms[0].constant); load != unpacked_.end()) unpacked_.erase(load);
}

Decision Decider::finish(std::shared_ptr<const Design> design) && {
  std::unordered_set<Value> seen;
  for (const Value constant : unpacked_) {
    if (seen.insert(constant).second) packings_.push_back(packingOf(constant));
  }
  std::erase_if(packings_, [](const Packing& packing) { return splatOf(packing.constant).has_value(); });
  return {
      *this, std::move(generator_), std::move(choices_), std::move(packings_), std::move(cycles_), std::move(design)};
}

}  // namespace ingot::kernel
