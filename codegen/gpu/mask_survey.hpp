// Finds which blocks of keys a block of queries need not look at, and for which it need not look at the mask.
#pragma once

#include "codegen/gpu/work_group.hpp"

namespace ingot::kernel::gpu {

/// What attention's steps multiply a score by where its mask lets the key through untouched. Nothing if they do more.
std::optional<double> plainScaleOf(const Problem& problem);

/// Two stretches of blocks: those that matter, at least one, and among them the *plain* ones, which are whole and in
/// which the steps only scale the scores.
enum SurveyField : uint8_t { kFirstBlock, kEndOfBlocks, kFirstPlain, kEndOfPlain, kSurveyFields };
using Survey = std::array<Val, kSurveyFields>;

/// For a whole warp, each of whose threads gets the int32 answers. The queries from `first` to `last` must exist.
Survey surveyMask(GpuContext& context, const Index& head, Expr first, Expr last, int64_t keysInBlock);

}  // namespace ingot::kernel::gpu
