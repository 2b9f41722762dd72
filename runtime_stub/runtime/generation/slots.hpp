#pragma once

#include <vector>

#include "../session.hpp"
#include "format.hpp"

namespace ingot::runtime_v1 {

/// One sequence's share of every cache.
struct Slot {
  /// Those that it has been fed.
  std::vector<int32_t> tokens;
  int64_t frames = 0;
  /// See format::kSide.
  int32_t side = 0;
  bool isTaken = false;
  /// The number of its latest sequence.
  int64_t lastUser = -1;

  int64_t length() const { return static_cast<int64_t>(tokens.size()); }
};

/// The caches of a generator, in the device's memory.
class Slots {
 public:
  struct Room {
    int64_t slots = 0;
    int64_t tokens = 1;
    int64_t frames = 1;

    bool holds(const Room& other) const {
      return slots >= other.slots && tokens >= other.tokens && frames >= other.frames;
    }
  };

  Slots(const Model& model, Session& session) : model_(model), session_(session) {}

  std::vector<Slot>& all() { return slots_; }
  Slot& operator[](int32_t number) { return slots_[number]; }
  const Room& room() const { return room_; }
  double bytesFor(const Room& room) const;
  /// Keeps what the slots hold, if it fits. If memory runs out, nothing has changed.
  void resize(const Room& room);
  void release();
  /// Sets the inputs of a step from format::kFirstCache on.
  void describe(std::vector<ingot_tensor>& inputs) const;

 private:
  /// In the terms of format::kFirstCache. A length is that of the third axis.
  struct Layout {
    int64_t lines;
    int64_t length;
    int64_t entryBytes;
  };

  Layout layoutOf(size_t cache, const Room& room) const;
  double bytesOf(size_t cache, const Room& room) const;
  Block moved(size_t cache, const Room& room);

  const Model& model_;
  Session& session_;
  Room room_;
  std::vector<Slot> slots_;
  std::vector<Block> blocks_;
};

}  // namespace ingot::runtime_v1
