#include "compiler/sym/memo.hpp"

#include <utility>

namespace ingot {
namespace {

Memo*& innermost() {
  thread_local Memo* memo = nullptr;
  return memo;
}

}  // namespace

Memo::Memo() : outer_(std::exchange(innermost(), this)) {}
Memo::~Memo() { innermost() = outer_; }

Expr Memo::resultOf(Function function, const Expr& a, const Expr& b) {
  constexpr size_t kMostResults = 1 << 15;
  Memo* const memo = innermost();
  if (memo == nullptr || a.isConstant()) return function(a, b);
  Call call{function, a, b};
  if (const auto found = memo->results_.find(call); found != memo->results_.end()) return found->second;
  Expr result = function(a, b);
  if (memo->results_.size() == kMostResults) memo->results_.clear();
  memo->results_.emplace(std::move(call), result);
  return result;
}

}  // namespace ingot
