#pragma once

#include <sstream>
#include <string>
#include <string_view>

namespace ingot {

/// Its arguments, printed one after another.
template <typename... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

template <typename Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::ostringstream out;
  std::string_view pending;
  for (const auto& item : items) {
    out << pending << item;
    pending = separator;
  }
  return out.str();
}

/// With `to` in the place of every `from`.
std::string replaced(std::string_view whole, std::string_view from, std::string_view to);

/// A name from a model in double quotes, with control characters escaped so that it stays on one line.
std::string quote(std::string_view name);

}  // namespace ingot
