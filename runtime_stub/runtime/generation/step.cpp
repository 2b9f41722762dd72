#include "step.hpp"

#include <cstring>

#include "../draws.hpp"
#include "../failure.hpp"

namespace ingot::runtime_v1 {
namespace {

int32_t bitsOf(float number) {
  int32_t bits = 0;
  std::memcpy(&bits, &number, sizeof bits);
  return bits;
}

void setMatrix(ingot_tensor& tensor, void* data, size_t rows, size_t elements) {
  tensor.data = data;
  tensor.shape[0] = static_cast<int64_t>(rows);
  tensor.shape[1] = static_cast<int64_t>(elements / rows);
}

}  // namespace

Step::Step(const Model& model, ingot_session& session) : session_(session), inputs_(model.inputCount()) {
  for (size_t k = 0; k < inputs_.size(); ++k) {
    const ingot_port& port = model.inputs()[k];
    inputs_[k].struct_size = sizeof(ingot_tensor);
    inputs_[k].type = port.type;
    inputs_[k].rank = port.rank;
    std::copy_n(port.shape, port.rank, inputs_[k].shape);
  }
}

void Step::addRow(const Sequence& sequence, const Slot& slot, int64_t count) {
  using namespace format;
  const uint64_t seed = splitMix(splitMix(sequence.key, sequence.twins), sequence.tokens.size());
  table_.resize(table_.size() + kColumns);
  int32_t* const row = &table_[table_.size() - kColumns];
  row[kSlot] = sequence.slot;
  row[kPast] = static_cast<int32_t>(slot.length());
  row[kFrames] = static_cast<int32_t>(sequence.frames);
  row[kSide] = slot.side;
  row[kTopK] = sequence.topK > 0 ? sequence.topK : INT32_MAX;
  row[kTemperature] = bitsOf(sequence.temperature);
  row[kTopP] = bitsOf(sequence.topP);
  row[kPenalty] = bitsOf(sequence.penalty);
  row[kSeedLow] = static_cast<int32_t>(seed);
  row[kSeedHigh] = static_cast<int32_t>(seed >> 32);

  const auto raise = [&](StepSize axis, int64_t size) {
    inputs_[kSizes].shape[axis] = std::max(inputs_[kSizes].shape[axis], size);
  };
  raise(kSequence, count);
  raise(kLongestPast, row[kPast]);
  raise(kMostFrames, row[kFrames]);
  raise(kLastSlot, row[kSlot]);
  raise(kLastSide, row[kSide]);
  raise(kDraws, sequence.temperature > 0 || sequence.isPenalised());
  raise(kCutsByCount, sequence.topK > 0);
  raise(kCutsByMass, sequence.topP < 1);
  const auto first = sequence.tokens.begin() + slot.length();
  table_.insert(table_.end(), first, first + count);
}

const std::vector<int32_t>& Step::run(const std::vector<Sequence*>& rows, int64_t count, Slots& slots) {
  std::fill_n(inputs_[format::kSizes].shape, format::kStepSizes, 0);
  table_.clear();
  size_t words = 0;
  for (const Sequence* row : rows) {
    addRow(*row, slots[row->slot], count);
    words = std::max(words, row->seen.size());
  }
  seen_.assign(rows.size() * words, 0);
  for (size_t k = 0; k < rows.size(); ++k)
    std::copy(rows[k]->seen.begin(), rows[k]->seen.end(), seen_.data() + (k * words));
  setMatrix(inputs_[format::kTable], table_.data(), rows.size(), table_.size());
  setMatrix(inputs_[format::kSeen], seen_.data(), rows.size(), seen_.size());
  inputs_[format::kEncoding].data = rows[0]->encoding.data();
  inputs_[format::kEncoding].shape[1] = slots[rows[0]->slot].tokens.empty() ? rows[0]->frames : 0;
  slots.describe(inputs_);

  tokens_.resize(rows.size());
  ingot_tensor output{};
  output.struct_size = sizeof output;
  output.data = tokens_.data();
  output.capacity = tokens_.size() * sizeof(int32_t);
  const ingot_status status = ingot_session_run(&session_, inputs_.data(), inputs_.size(), &output, 1);
  if (status != INGOT_OK) throw Failure{status};
  for (const Sequence* row : rows) {
    Slot& slot = slots[row->slot];
    const auto first = row->tokens.begin() + slot.length();
    slot.tokens.insert(slot.tokens.end(), first, first + count);
    slot.frames = row->frames;
    slot.side ^= 1;
  }
  return tokens_;
}

}  // namespace ingot::runtime_v1
