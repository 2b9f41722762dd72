// Loads and stores at positions given as Exprs. How an offset depends on the lane picks the instruction.
#pragma once

#include "codegen/ir/indexer.hpp"

namespace ingot::kernel {

struct Access {
  /// On a GPU, a multiple of 16.
  Val address;
  /// In elements.
  Expr offset;
  /// Where this is false, memory is not touched. Where it is false in every lane, a load gives 0.
  Expr mask = 1;
  /// Whether the launch writes this memory, so that two loads of one place may differ.
  bool written = false;
};

/// A scalar, where the offset does not depend on the lane.
Val load(Indexer& indexer, const Access& given);
void store(Indexer& indexer, const Access& given, Val value);

// These take `count` neighbours, whatever the kernel's vectors are, at an offset that does not depend on the lane.
Val loadRun(Indexer& indexer, const Access& given, int count);
void storeRun(Indexer& indexer, const Access& access, Val value);

/// Asks for the first lane's element to be brought into the second-level cache, whatever the mask. It need not exist.
void prefetch(Indexer& indexer, const Access& access);

/// The address if the condition holds, and otherwise that of `count` zeros.
Val addressOrZeros(Val condition, Val address, int64_t count);

}  // namespace ingot::kernel
