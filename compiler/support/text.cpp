#include "compiler/support/text.hpp"

namespace ingot {

std::string replaced(std::string_view whole, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; (at = whole.find(from)) != std::string_view::npos; whole.remove_prefix(at + from.size()))
    result.append(whole.substr(0, at)).append(to);
  return result.append(whole);
}

std::string quote(std::string_view name) {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  std::string result = "\"";
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || byte == 0x7f) {
      result += {'\\', 'x', kHexDigits[byte / 16], kHexDigits[byte % 16]};
    } else {
      result += c;
    }
  }
  return result + '"';
}

}  // namespace ingot
