#include "tools/cli/flag_values.hpp"

#include <charconv>
#include <ranges>

#include "compiler/support/text.hpp"
#include "compiler/sym/indexing.hpp"
#include "tools/cli/commands.hpp"

namespace ingot::cli {
namespace {

std::string_view trimmed(std::string_view word) {
  word.remove_prefix(std::min(word.find_first_not_of(' '), word.size()));
  return word.substr(0, word.find_last_not_of(' ') + 1);
}

}  // namespace

Assignment::Assignment(std::string_view flag, const std::string& argument, SplitAt split)
    : context_(text(flag, ' ', argument)) {
  const size_t sign = split == SplitAt::First ? argument.find('=') : argument.rfind('=');
  if (sign == std::string::npos || sign == 0) refuse("expected NAME=VALUE");
  name_ = argument.substr(0, sign);
  value_ = argument.substr(sign + 1);
}

std::vector<int64_t> Assignment::sizes() const {
  std::vector<int64_t> sizes;
  for (const auto part : std::views::split(value_, ','))
    sizes.push_back(parseSize(trimmed({part.begin(), part.end()})));
  if (sizes.empty()) refuse("expected a size");
  return sizes;
}

Interval Assignment::bounds() const {
  const size_t colon = value_.find(':');
  if (colon == std::string::npos) return {size(), size()};
  const std::string low = value_.substr(0, colon);
  const std::string high = value_.substr(colon + 1);
  const Interval bounds{low.empty() ? 0 : parseSize(low), high.empty() ? kMaxDimension : parseSize(high)};
  if (bounds.lo > bounds.hi) refuse("the lower bound is above the upper");
  return bounds;
}

std::vector<std::variant<int64_t, std::string>> Assignment::shape() const {
  std::vector<std::variant<int64_t, std::string>> shape;
  for (const auto part : std::views::split(value_, ',')) {
    const std::string_view word = trimmed({part.begin(), part.end()});
    if (word.empty() || word.front() == '-' || std::isdigit(static_cast<unsigned char>(word.front())) != 0) {
      shape.emplace_back(parseSize(word));
    } else {
      shape.emplace_back(std::string(word));
    }
  }
  return shape;
}

void Assignment::refuse(std::string_view cause) const { throw UsageError(text(context_, ": ", cause)); }

int64_t Assignment::parseSize(std::string_view digits) const {
  int64_t size = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), size);
  if (error != std::errc() || end != digits.end() || size < 0 || size > kMaxDimension) {
    refuse(text(quote(digits), " is not a size from 0 to ", kMaxDimension));
  }
  return size;
}

}  // namespace ingot::cli
