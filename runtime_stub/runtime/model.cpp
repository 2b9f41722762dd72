#include "model.hpp"

#include <cstring>

#include "failure.hpp"

namespace ingot::runtime_v1 {

Model::Model(const ingot_model_options& options, const char* scheduleName)
    : schedule_(options, scheduleName),
      device_(Device::open(schedule_, options)),
      weights_(options, format::kWeightsFile, options.weights, options.weights_bytes),
      addresses_(schedule_.root().bufferCount),
      inputs_(describe(schedule_.root().inputs)),
      outputs_(describe(schedule_.root().outputs)) {
  checkWeights();
  placeWeights();
  readNotes();
}

void Model::readNotes() {
  const Span<format::PortNote> notes = schedule_[schedule_.notes()];
  size_t labelCount = 0;
  for (const format::PortNote& note : notes) labelCount += note.labels.count;
  fallbacks_ = std::vector<ingot_tensor>(notes.count);
  labels_ = std::vector<const char*>(labelCount);
  const char** label = labels_.data();
  ingot_tensor* fallback = fallbacks_.data();
  for (const format::PortNote& note : notes) {
    ingot_port& port = note.port < inputs_.size() ? inputs_[note.port] : outputs_[note.port - inputs_.size()];
    port.has_open_rank = note.rank != format::kNone;
    port.label_role = note.labelRole;
    port.labels = label;
    port.label_count = note.labels.count;
    for (const format::Text name : schedule_[note.labels]) *label++ = schedule_[name];
    if (note.isOptional == 0) continue;
    fallback->struct_size = sizeof *fallback;
    fallback->type = port.type;
    for (const int64_t size : schedule_[note.shape]) fallback->shape[fallback->rank++] = size;
    fallback->data = const_cast<uint64_t*>(schedule_[note.elements].items);
    port.fallback = fallback++;
  }
}

/// Compares trailers only: summing the contents would take longer than the rest of loading.
void Model::checkWeights() const {
  const format::WeightsTrailer& trailer = schedule_.root().weightsTrailer;
  const size_t expected = trailer.bytes + sizeof trailer;
  if (weights_.size() < expected) {
    fail(INGOT_BAD_PACKAGE, "%s is cut off or comes from another compile: it has %zu of %zu bytes", weights_.path(),
         weights_.size(), expected);
  }
  if (weights_.size() > expected || std::memcmp(weights_.data() + trailer.bytes, &trailer, sizeof trailer) != 0) {
    fail(INGOT_BAD_PACKAGE, "%s and the schedule come from different compiles", weights_.path());
  }
}

/// A GPU gets those that its module needs. Neighbours in the file share an allocation.
void Model::placeWeights() {
  const Span<format::Weight> all = schedule_[schedule_.root().weights];
  uploads_ = std::vector<Block>(device_->isHost() ? 0 : all.count);
  const auto isNeeded = [&](const format::Weight& weight) {
    return (weight.modules >> device_->moduleNumber() & 1) != 0;
  };
  for (const format::Weight* first = all.begin(); first != all.end();) {
    const format::Weight* last = first + 1;
    uint64_t bytes = first->bytes;
    while (device_->takesParts() && last != all.end() && last->offset == first->offset + bytes &&
           isNeeded(*last) == isNeeded(*first) && first->storage == format::Storage::Buffer &&
           last->storage == format::Storage::Buffer &&
           static_cast<int64_t>(bytes + last->bytes) <= device_->largestAllocation()) {
      bytes += last++->bytes;
    }
    const std::byte* const contents = weights_.data() + first->offset;
    Address base = device_->isHost() ? Address::of(contents) : Address();
    if (!device_->isHost() && isNeeded(*first) && bytes > 0) {
      Block& upload = uploads_[first - all.begin()];
      upload = Block(*device_, bytes, first->storage, contents);
      base = upload.address();
    }
    for (const uint64_t start = first->offset; first != last; ++first)
      addresses_[first->buffer] = base + (first->offset - start);
  }
}

std::vector<ingot_port> Model::describe(format::List<format::Port> ports) const {
  std::vector<ingot_port> described(ports.count);
  ingot_port* next = described.data();
  for (const format::Port& port : schedule_[ports]) {
    next->struct_size = sizeof *next;
    next->name = schedule_[port.name];
    next->type = port.type;
    for (const format::Slot size : schedule_[port.shape]) {
      const format::Instruction& instruction = schedule_[schedule_.root().program][size];
      const format::Symbol* symbol = schedule_.symbolIn(size);
      if (symbol != nullptr && symbol->input != format::kNone) {
        next->dimension_names[next->rank] = schedule_[symbol->name];
      }
      next->shape[next->rank++] = instruction.op == format::Op::Constant ? instruction.constant : INGOT_UNKNOWN_SIZE;
    }
    ++next;
  }
  return described;
}

}  // namespace ingot::runtime_v1
