// The small grammars inside flags' values. A mistake in one is a UsageError that names the flag.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "compiler/sym/interval.hpp"

namespace ingot::cli {

/// The argument of a flag of the form NAME=VALUE.
class Assignment {
 public:
  /// Either side may hold an equals sign: a number never does, and a file's path is likelier to than an input's name.
  enum class SplitAt : uint8_t { First, Last };

  Assignment(std::string_view flag, const std::string& argument, SplitAt split = SplitAt::Last);

  const std::string& name() const { return name_; }
  const std::string& value() const { return value_; }
  int64_t size() const { return parseSize(value_); }
  /// With commas between.
  std::vector<int64_t> sizes() const;
  /// N or LO:HI, where either end may be left out.
  Interval bounds() const;
  /// Sizes and names with commas between.
  std::vector<std::variant<int64_t, std::string>> shape() const;

 private:
  [[noreturn]] void refuse(std::string_view cause) const;
  int64_t parseSize(std::string_view digits) const;

  std::string context_;
  std::string name_;
  std::string value_;
};

}  // namespace ingot::cli
