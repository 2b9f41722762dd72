#pragma once

#include <source_location>
#include <stdexcept>
#include <string>
#include <utility>

#include "compiler/support/text.hpp"

namespace ingot {

/// A refused model, file or input. Says the cause and, where there is one, what to do about it.
class UserError : public std::runtime_error {
 public:
  explicit UserError(const std::string& cause, std::string fix = {}) : runtime_error(cause), fix_(std::move(fix)) {}

  const std::string& fix() const { return fix_; }
  /// The same error, located in a file or a node.
  UserError within(const std::string& place) const { return UserError(place + ": " + what(), fix_); }

 private:
  std::string fix_;
};

/// A bug in Ingot.
class InternalError : public std::logic_error {
 public:
  using logic_error::logic_error;
};

[[noreturn]] inline void internalError(std::string_view what,
                                       std::source_location where = std::source_location::current()) {
  throw InternalError(text(what, " (", where.file_name(), ":", where.line(), ")"));
}

inline void invariant(bool holds, std::string_view what, std::source_location where = std::source_location::current()) {
  if (!holds) internalError(what, where);
}

}  // namespace ingot
