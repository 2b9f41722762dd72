#include "tools/profile/tree.hpp"

#include <algorithm>

namespace ingot {
namespace {

/// Keeps the tree shallow whatever a name holds.
constexpr int kMostLevels = 16;

}  // namespace

Totals& Totals::operator+=(const Totals& other) {
  seconds += other.seconds;
  flops += other.flops;
  bytes += other.bytes;
  floorSeconds += other.floorSeconds;
  return *this;
}

void Branch::add(std::string_view path, size_t number, const Totals& amounts) {
  Branch* parent = this;
  for (int level = 0;; ++level) {
    parent->totals += amounts;
    if (path.starts_with('/')) path.remove_prefix(1);
    const size_t slash = path.find('/');
    if (slash == std::string_view::npos || level == kMostLevels) break;
    const std::string_view part = path.substr(0, slash);
    const auto found = std::ranges::find_if(parent->children,
                                            [&](const Branch& child) { return !child.launch && child.name == part; });
    parent = found != parent->children.end() ? &*found : &parent->children.emplace_back(std::string(part));
    path.remove_prefix(slash);
  }
  parent->children.push_back({std::string(path), amounts, number});
}

void Branch::shorten() {
  for (Branch& child : children) {
    child.shorten();
    if (child.children.size() != 1) continue;
    Branch only = std::move(child.children.front());
    only.name = child.name + '/' + only.name;
    child = std::move(only);
  }
}

}  // namespace ingot
