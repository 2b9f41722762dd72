// A kernel's buffers as WGSL's variables. Each is an array of words, in units as wide as its accesses allow.
#pragma once

#include <map>

#include "backends/webgpu/values.hpp"

namespace ingot::wgsl {

struct Storage {
  Text name;
  bool isWritten = false;
  /// In a unit. To write a part of a vector is to write all of it, so no store is narrower than this.
  int words = 1;
  /// Some store is narrower than a word, whose other bytes may be another thread's.
  bool isAtomic = false;

  Text unitType() const;
};

/// The bytes that a Load or a Store moves at a time, at a multiple of as many. If it takes each lane by itself, one's.
int stepBytesOf(const kernel::Kernel& kernel, const kernel::Instruction& access);
bool movesLanesApart(const kernel::Kernel& kernel, const kernel::Instruction& access);

class Bindings {
 public:
  explicit Bindings(const kernel::Kernel& kernel);

  /// See `printWgsl`.
  const Text& uses() const { return uses_; }
  bool isSpilled(size_t buffer) const { return uses_[buffer] != 'r' && uses_[buffer] != 'w'; }
  /// Of a Buffer or of Scratch.
  const Storage& storageOf(const kernel::Instruction& origin) const { return storages_.at(keyOf(origin)); }
  Text declarations() const;

 private:
  size_t keyOf(const kernel::Instruction& origin) const;
  void spillExcess();
  void chooseUnits();

  const kernel::Kernel& kernel_;
  Text uses_;
  /// By buffer; and then the spill and the scratch memory.
  std::map<size_t, Storage> storages_;
};

}  // namespace ingot::wgsl
