#include "compiler/sym/pool.hpp"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <unordered_map>

namespace ingot {
namespace {

/// Finds the living item that equals a given one. It owns none: an item leaves it when its last owner lets go.
template <typename Item>
class Pool {
 public:
  static Pool& shared() {
    static auto* const pool = new Pool;  // Outlives the expressions that are static themselves.
    return *pool;
  }

  /// `complete` fills in a new item's derived fields.
  template <typename Equal, typename Complete>
  std::shared_ptr<const Item> intern(Item item, size_t hash, Equal equal, Complete complete) {
    std::shared_ptr<Member> made;
    const std::scoped_lock lock(mutex_);
    for (auto [at, end] = members_.equal_range(hash); at != end; ++at) {
      if (!equal(*at->second, item)) continue;
      // Otherwise another thread is about to remove it.
      if (std::shared_ptr<const Item> living = at->second->weak_from_this().lock()) return living;
    }
    made = std::make_shared<Member>(std::move(item), hash);
    complete(*made);
    members_.emplace(hash, made.get());
    return made;
  }

  static std::shared_ptr<const Item> ownerOf(const Item* interned) {
    return static_cast<const Member*>(interned)->shared_from_this();
  }

  size_t size() {
    const std::scoped_lock lock(mutex_);
    return members_.size();
  }

 private:
  struct Member : Item, std::enable_shared_from_this<Member> {
    Member(Item item, size_t hash) : Item(std::move(item)), key(hash) {}
    ~Member() { shared().remove(this); }

    size_t key;
  };

  void remove(const Member* member) {
    const std::scoped_lock lock(mutex_);
    const auto [first, end] = members_.equal_range(member->key);
    const auto found = std::find_if(first, end, [&](const auto& entry) { return entry.second == member; });
    if (found != end) members_.erase(found);
  }

  std::mutex mutex_;
  /// Not const: a weak pointer to const is made by way of a strong one, which might be the last, and die under the
  /// lock.
  std::unordered_multimap<size_t, Member*> members_;
};

struct InternedAtom : Atom {
  /// Of the atoms nested in it.
  size_t depth = 0;
  Sum alone;
};

const InternedAtom& interned(const Atom* atom) { return static_cast<const InternedAtom&>(*atom); }

size_t mix(size_t seed, size_t value) { return ((seed ^ value) * 0x9e3779b97f4a7c15U) + (seed >> 29U); }

void addVariables(Sum& sum, std::span<const Atom* const> more) {
  if (std::ranges::equal(sum.variables, more)) return;
  std::vector<const Atom*> all;
  all.reserve(sum.variables.size() + more.size());
  std::ranges::set_union(sum.variables, more, std::back_inserter(all), atomBefore);
  sum.variables = std::move(all);
}

void completeAtom(InternedAtom& atom, size_t hash) {
  // Whatever its row, a row's size is no size that a launch could be given.
  const bool isInKernels = atom.kind == AtomKind::Index || atom.kind == AtomKind::PerRow;
  atom.alone = {.terms = {{1, {&atom}}}, .bounds = atom.bounds, .hasIndices = isInKernels, .hash = hash};
  if (atom.isVariable()) {
    atom.alone.variables = {&atom};
    return;
  }
  for (const Expr& operand : atom.operands) {
    addVariables(atom.alone, operand.variables());
    atom.alone.hasIndices |= operand.hasIndices();
    for (const Term& term : operand.terms()) {
      for (const Atom* factor : term.factors) atom.depth = std::max(atom.depth, interned(factor).depth + 1);
    }
  }
}

void completeSum(Sum& sum) {
  sum.bounds = {0, 0};
  sum.factors.reserve(sum.terms.size());
  for (const Term& term : sum.terms) {
    Interval termBounds{term.coefficient, term.coefficient};
    for (const Atom* factor : term.factors) {
      termBounds = termBounds * factor->bounds;
      const Sum& alone = *sum.factors.emplace_back(sumOf(factor));
      sum.hasIndices |= alone.hasIndices;
      if (factor->isVariable() && (sum.variables.empty() || atomBefore(sum.variables.back(), factor))) {
        sum.variables.push_back(factor);
      } else {
        addVariables(sum, alone.variables);
      }
    }
    sum.bounds = sum.bounds + termBounds;
  }
}

}  // namespace

std::shared_ptr<const Sum> intern(Atom atom) {
  size_t hash = mix(mix(std::hash<std::string>()(atom.name), static_cast<size_t>(atom.kind)), atom.number);
  for (const Expr& operand : atom.operands) hash = mix(hash, operand.hash());
  const auto equal = [](const Atom& a, const Atom& b) { return a == b; };
  const std::shared_ptr<const InternedAtom> owner = Pool<InternedAtom>::shared().intern(
      {std::move(atom)}, hash, equal, [&](InternedAtom& made) { completeAtom(made, hash); });
  return {owner, &owner->alone};
}

std::shared_ptr<const Sum> sumOf(const Atom* atom) {
  return {Pool<InternedAtom>::ownerOf(&interned(atom)), &interned(atom).alone};
}

std::shared_ptr<const Sum> intern(std::vector<Term> terms) {
  if (terms.empty()) return nullptr;
  if (terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1) return sumOf(terms[0].factors[0]);
  size_t hash = 1;
  for (const Term& term : terms) {
    hash = mix(hash, term.coefficient);
    for (const Atom* factor : term.factors) hash = mix(hash, interned(factor).alone.hash);
  }
  const auto equal = [](const Sum& a, const Sum& b) { return a.terms == b.terms; };
  return Pool<Sum>::shared().intern({.terms = std::move(terms), .hash = hash}, hash, equal, completeSum);
}

size_t livingExpressionCount() { return Pool<InternedAtom>::shared().size() + Pool<Sum>::shared().size(); }

// Sizes come before positions, and an atom after those that it is made of.
bool atomBefore(const Atom* a, const Atom* b) {
  if (a == b) return false;
  const auto key = [](const InternedAtom& x) {
    return std::tie(x.alone.hasIndices, x.depth, x.kind, x.number, x.name);
  };
  if (const auto order = key(interned(a)) <=> key(interned(b)); order != 0) return order < 0;
  if (a->operands == b->operands) return a->bounds < b->bounds;
  const auto [x, y] = std::ranges::mismatch(a->operands, b->operands);
  return exprBefore(*x, *y);
}

// Graded lexicographic order, which polynomial division relies on to terminate.
bool termBefore(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() < b.factors.size();
  const auto [x, y] = std::ranges::mismatch(a.factors, b.factors);
  return x != a.factors.end() && atomBefore(*x, *y);
}

bool exprBefore(const Expr& a, const Expr& b) {
  if (a.terms().size() != b.terms().size()) return a.terms().size() < b.terms().size();
  const auto [x, y] = std::ranges::mismatch(a.terms(), b.terms());
  if (x == a.terms().end()) return a.constantTerm() < b.constantTerm();
  return x->factors == y->factors ? x->coefficient < y->coefficient : termBefore(*x, *y);
}

}  // namespace ingot
