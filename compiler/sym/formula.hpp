// Expressions as people write them, and as plans hold them.
#pragma once

#include <map>
#include <string_view>

#include "compiler/sym/expr.hpp"

namespace ingot {

/// What the names in a formula stand for.
using FormulaNames = std::map<std::string, Expr>;

/// Adds the symbols that it mentions.
void addSymbols(FormulaNames& names, Expr a);
/// Text that `parseFormula` reads back, given those names. One that is no identifier stands between backquotes.
std::string formulaOf(Expr a);
/// A symbol's printed name as a key of FormulaNames.
std::string formulaName(std::string name);

/// Takes integers, names, comparisons, + - * / %, and div, ceil_div, mod, min, max, broadcast and select. Division
/// rounds down.
Expr parseFormula(std::string_view formula, const FormulaNames& names);
/// The name, if the formula is nothing more.
std::optional<std::string> loneNameIn(std::string_view formula);
/// The names that it mentions.
std::vector<std::string> namesIn(std::string_view formula);

}  // namespace ingot
