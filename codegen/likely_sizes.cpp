#include "codegen/likely_sizes.hpp"

#include <set>
#include <unordered_set>

#include "compiler/graph/queries.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot::kernel {
namespace {

/// Symbols that take the same values together. The first value is the most usual.
struct Ladder {
  Exprs symbols;
  std::vector<int64_t> values;
};

Sizes withRung(const Sizes& sizes, const Exprs& symbols, int64_t value) {
  return sizes.with(mapped(symbols, [&](const Expr& symbol) {
    return std::pair(symbol, std::clamp(value, symbol.bounds().lo, symbol.bounds().hi));
  }));
}

class Guesser {
 public:
  Guesser(const Graph& graph, const SizeHints& hints) {
    std::unordered_set<Expr> seen;
    std::set<std::vector<size_t>> seenShapes;
    forEachNode(graph.body, [&](const Node& node) {
      attends_ |= node.as<op::Attention>() != nullptr;
      if (node.as<op::Contract>()) products_.push_back(domainOf(node));
      for (const Value value : node.types.empty() ? node.inputs : concatenated(node.inputs, {node.result()})) {
        if (seenShapes.insert(mapped(value.shape(), std::mem_fn(&Expr::hash))).second) shapes_.push_back(value.shape());
        for (const Expr& size : value.shape()) {
          for (const Atom* symbol : size.variables()) {
            if (seen.insert(Expr::of(symbol)).second) place(Expr::of(symbol), graph, hints);
          }
        }
      }
    });
  }

  std::vector<Sizes> run() && {
    stretchLengths();
    std::vector<Sizes> all = {{}};
    for (const Ladder& ladder : concatenated({batches_, sides_, lengths_}, hinted_)) all = crossed(all, ladder);
    const auto dropAfterFirst = [&](const auto& isUnlikely) {
      all.erase(std::remove_if(all.begin() + 1, all.end(), isUnlikely), all.end());
    };
    dropAfterFirst([&](const Sizes& sizes) { return hasManyPositions(sizes); });
    all = concatenated(all, narrowSizes(all[0]));
    dropAfterFirst([&](const Sizes& sizes) { return outgrowsMemory(sizes) || hasEmptyProduct(sizes); });
    return all;
  }

 private:
  void place(const Expr& symbol, const Graph& graph, const SizeHints& hints) {
    if (const auto hint = hints.find(text(symbol)); hint != hints.end())
      return hinted_.push_back({{symbol}, hint->second});
    bool leads = false;
    bool follows = false;
    bool isSide = false;
    for (const Input& input : graph.inputs) {
      const Shape& shape = input.shape;
      if (shape.size() < 2) continue;
      const auto rest = std::span(shape).subspan(1);
      leads |= shape[0] == symbol;
      follows |= contains(rest, symbol);
      isSide |= contains(rest, symbol) && shape.size() >= 4 &&
                std::ranges::count_if(rest, std::not_fn(&Expr::isConstant)) >= 2;
    }
    (isSide ? sides_ : leads && !follows ? batches_ : lengths_).symbols.push_back(symbol);
  }

  static std::vector<Sizes> crossed(const std::vector<Sizes>& all, const Ladder& ladder) {
    constexpr size_t kMostSizes = 256;
    if (ladder.symbols.empty()) return all;
    std::vector<Sizes> more;
    for (const int64_t value : ladder.values) {
      if (!more.empty() && more.size() + all.size() > kMostSizes) break;
      for (const Sizes& sizes : all) more.push_back(withRung(sizes, ladder.symbols, value));
    }
    return more;
  }

  bool hasEmptyProduct(const Sizes& sizes) const {
    const auto isEmpty = [&](const Expr& size) { return !size.isConstant() && sizes.of(size) <= 0; };
    return std::ranges::any_of(products_, [&](const Shape& domain) { return std::ranges::any_of(domain, isEmpty); });
  }

  bool outgrowsMemory(const Sizes& sizes) const {
    constexpr double kMostElements = 1e12;
    try {
      return std::ranges::any_of(shapes_, [&](const Shape& shape) { return sizes.countOf(shape) > kMostElements; });
    } catch (const UserError&) {
      // One size alone has passed 64 bits.
      return true;
    }
  }

  /// The longest sequences come few at a time.
  bool hasManyPositions(const Sizes& sizes) const {
    constexpr int64_t kMostPositions = 1 << 16;
    if (batches_.symbols.empty() || lengths_.symbols.empty()) return false;
    return sizes.countOf({batches_.symbols[0], lengths_.symbols[0]}) > static_cast<double>(kMostPositions * stretch_);
  }

  /// A model that strides through a waveform takes far longer inputs than one of tokens.
  void stretchLengths() {
    constexpr int64_t kMostStretch = 1 << 12;
    const auto areTooShort = [&](int64_t stretch) {
      return hasEmptyProduct(withRung({}, lengths_.symbols, std::ranges::min(lengths_.values) * stretch));
    };
    if (areTooShort(kMostStretch)) return;
    while (areTooShort(stretch_)) stretch_ *= 4;
    for (int64_t& length : lengths_.values) length *= stretch_;
  }

  /// Several free lengths and no attention make a model of plain arrays. Any one of their sizes may be the narrow one,
  /// or the only wide one.
  std::vector<Sizes> narrowSizes(const Sizes& usual) const {
    constexpr size_t kMostSymbols = 6;
    const Exprs symbols = concatenated(batches_.symbols, lengths_.symbols);
    std::vector<Sizes> narrow;
    if (attends_ || lengths_.symbols.size() < 2 || symbols.size() > kMostSymbols) return narrow;
    for (const Expr& symbol : symbols) {
      for (const auto& [own, others] : {std::pair{1, 2048}, {4, 2048}, {65536, 4}})
        narrow.push_back(withRung(withRung(usual, symbols, others), {symbol}, own));
    }
    return narrow;
  }

  Ladder batches_{.values = {1, 2, 4, 8, 16, 32, 128}};
  Ladder sides_{.values = {224, 64}};
  Ladder lengths_{.values = {128, 16, 32, 64, 512, 2048, 8192}};
  std::vector<Ladder> hinted_;
  std::vector<Shape> shapes_;
  std::vector<Shape> products_;
  bool attends_ = false;
  int64_t stretch_ = 1;
};

}  // namespace

std::vector<Sizes> likelySizesOf(const Graph& graph, const SizeHints& hints) { return Guesser(graph, hints).run(); }

}  // namespace ingot::kernel
