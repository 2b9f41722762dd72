#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <numeric>
#include <type_traits>
#include <vector>

namespace ingot {

template <typename Range, typename Function>
auto mapped(const Range& items, Function&& function) {
  std::vector<std::decay_t<std::invoke_result_t<Function&, decltype(*std::begin(items))>>> result;
  result.reserve(std::size(items));
  for (const auto& item : items) result.push_back(function(item));
  return result;
}

template <typename Item, typename Predicate>
std::vector<Item> filtered(std::vector<Item> items, Predicate keep) {
  std::erase_if(items, [&](const Item& item) { return !keep(item); });
  return items;
}

template <typename Range, typename Item>
bool contains(const Range& items, const Item& item) {
  return std::find(std::begin(items), std::end(items), item) != std::end(items);
}

template <typename Item>
size_t positionOf(const std::vector<Item>& items, const Item& item) {
  return std::find(items.begin(), items.end(), item) - items.begin();
}

/// The position of `item`, which is appended if it is new.
template <typename Item>
size_t addUnique(std::vector<Item>& items, const Item& item) {
  const size_t position = positionOf(items, item);
  if (position == items.size()) items.push_back(item);
  return position;
}

template <typename Item>
std::vector<Item> concatenated(std::vector<Item> first, const std::vector<Item>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <typename Item>
std::vector<Item> joined(std::initializer_list<std::vector<Item>> parts) {
  std::vector<Item> result;
  for (const std::vector<Item>& part : parts) result.insert(result.end(), part.begin(), part.end());
  return result;
}

/// `items[p]` for each p of `positions`.
template <typename Item>
std::vector<Item> picked(const std::vector<Item>& items, const std::vector<size_t>& positions) {
  return mapped(positions, [&](size_t position) { return items[position]; });
}

/// Writes `values[k]` to `items[positions[k]]`: the inverse of `picked`.
template <typename Item>
std::vector<Item> placed(std::vector<Item> items, const std::vector<size_t>& positions,
                         const std::vector<Item>& values) {
  for (size_t k = 0; k < positions.size(); ++k) items[positions[k]] = values[k];
  return items;
}

/// first, first + 1, ..., end - 1.
inline std::vector<size_t> counting(size_t first, size_t end) {
  std::vector<size_t> result(end > first ? end - first : 0);
  std::iota(result.begin(), result.end(), first);
  return result;
}

inline std::vector<size_t> counting(size_t end) { return counting(0, end); }

/// Joins lambdas into one visitor for std::visit.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

}  // namespace ingot
