// Turns a user's file into text that can stand among generated kernels: see Kernel::handWritten. Each function refuses
// one whose parameters do not fit the launch.
#pragma once

#include <string>

#include "compiler/schedule/schedule.hpp"

namespace ingot::hand_written {

struct Source {
  /// Without its folder, for the messages of compilers.
  std::string file;
  std::string text;
  std::string function;
};

/// The function is a KernelFunction.
std::string adaptC(const Source& source);
/// The kernel takes a pointer for each buffer and an integer for each scalar. If it may fault, it also takes the status
/// word's address and the launch's number.
std::string adaptOpenCl(const Source& source, const step::Launch& launch);
/// The entry takes what those of `compileToPtx` do.
std::string adaptPtx(const Source& source, const step::Launch& launch, const std::string& architecture);

/// The architecture that a PTX file asks for, as sm_80.
std::string ptxTargetOf(const Source& source);

}  // namespace ingot::hand_written
