#include "backends/package/identifiers.hpp"

#include <set>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

constexpr size_t kMaxLength = 64;

/// Keywords, common macros, and what <ingot/ingot.hpp> and the runtime put in namespace ingot.
constexpr std::string_view kReservedWords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class"
    " co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " contract_assert decltype default delete do double dynamic_cast else enum explicit export extern false float for"
    " friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private"
    " protected public register reinterpret_cast requires restrict return short signed sizeof static static_assert"
    " static_cast struct switch template this thread_local throw true try typedef typeid typename typeof union"
    " unsigned using virtual void volatile wchar_t while xor xor_eq"
    " assert complex errno i386 linux stderr stdin stdout unix EOF I INFINITY NAN NDEBUG NULL"
    " Bytes In Out Sizes Status detail runtime_v1 std v1 ";

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isUpper(char c) { return c >= 'A' && c <= 'Z'; }
bool isAlphanumeric(char c) { return isDigit(c) || isUpper(c) || (c >= 'a' && c <= 'z'); }

/// Its runs of letters and digits, joined by single underscores.
std::string identifierFor(std::string_view name, std::string_view prefix) {
  std::string words;
  for (const char c : name.substr(0, kMaxLength)) {
    if (isAlphanumeric(c)) {
      words += c;
    } else if (!words.empty() && words.back() != '_') {
      words += '_';
    }
  }
  if (words.ends_with('_')) words.pop_back();
  if (words.empty()) return std::string(prefix);
  const bool reserved = kReservedWords.find(text(' ', words, ' ')) != std::string_view::npos;
  return reserved || isDigit(words.front()) ? identifierFor(text(prefix, '_', words), prefix) : words;
}

std::string lowerCase(std::string name) {
  for (char& c : name) c = isUpper(c) ? static_cast<char>(c - 'A' + 'a') : c;
  return name;
}

}  // namespace

std::string packageNameFor(std::string_view name) { return identifierFor(name, "model"); }

std::vector<std::string> fieldNamesFor(const std::vector<std::string>& names, std::string_view prefix) {
  std::set<std::string> taken;
  // A name that is an identifier already keeps it, wherever it comes in the list.
  std::set<std::string> promised(names.begin(), names.end());
  return mapped(names, [&](const std::string& name) {
    const std::string base = identifierFor(lowerCase(name), prefix);
    std::string field = base;
    for (size_t serial = 2; taken.contains(field) || (field != name && promised.contains(field)); ++serial) {
      field = text(base, '_', serial);
    }
    taken.insert(field);
    return field;
  });
}

}  // namespace ingot
