#include "compiler/support/text.hpp"

namespace ingot {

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
