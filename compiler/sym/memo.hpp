// Generators ask the same few questions about free sizes for every element that they write out.
#pragma once

#include <unordered_map>

#include "compiler/sym/expr.hpp"

namespace ingot {

/// While one lives, its thread keeps the results of the costlier simplifications, and so the expressions in them.
class Memo {
 public:
  using Function = Expr (*)(const Expr&, const Expr&);

  Memo();
  ~Memo();
  Memo(const Memo&) = delete;
  Memo& operator=(const Memo&) = delete;

  /// `function(a, b)`, which must depend on nothing else.
  static Expr resultOf(Function function, const Expr& a, const Expr& b = 0);

 private:
  struct Call {
    Function function;
    Expr a;
    Expr b;

    bool operator==(const Call&) const = default;
  };

  struct Hash {
    size_t operator()(const Call& call) const { return (call.a.hash() * 31) + call.b.hash(); }
  };

  Memo* outer_;
  std::unordered_map<Call, Expr, Hash> results_;
};

}  // namespace ingot
