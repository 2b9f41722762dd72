#pragma once

#include <vector>

#include "sequence.hpp"
#include "slots.hpp"

namespace ingot::runtime_v1 {

/// The inputs and the output of a call of the generator's schedule.
class Step {
 public:
  Step(const Model& model, ingot_session& session);

  /// Feeds each of these sequences the next `count` of its tokens that its slot lacks, and gives the token after
  /// those. The slots then hold them; after a failure they hold what they did.
  const std::vector<int32_t>& run(const std::vector<Sequence*>& rows, int64_t count, Slots& slots);

 private:
  void addRow(const Sequence& sequence, const Slot& slot, int64_t count);

  ingot_session& session_;
  std::vector<ingot_tensor> inputs_;
  std::vector<int32_t> table_;
  std::vector<uint32_t> seen_;
  std::vector<int32_t> tokens_;
};

}  // namespace ingot::runtime_v1
