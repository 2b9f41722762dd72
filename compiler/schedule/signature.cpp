#include "compiler/schedule/signature.hpp"

#include <set>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

/// By role.
const std::vector<std::string> kPrefixes = {"in", "const", "out", "scratch"};

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

/// Takes the formulas up to the closing bracket, and that bracket.
std::optional<std::vector<std::string>> takeSizes(std::string_view& rest) {
  std::vector<std::string> sizes;
  int depth = 0;
  bool quoted = false;
  for (size_t start = 0, at = 0; at < rest.size(); ++at) {
    const char c = rest[at];
    quoted ^= c == '`';
    if (quoted) continue;
    depth += c == '(' ? 1 : c == ')' ? -1 : 0;
    if (c != ']' && (c != ',' || depth > 0)) continue;
    const std::string_view size = trimmed(rest.substr(start, at - start));
    if (c == ',' || !size.empty() || !sizes.empty()) sizes.emplace_back(size);
    start = at + 1;
    if (c == ']') {
      rest.remove_prefix(start);
      return sizes;
    }
  }
  return std::nullopt;
}

std::vector<std::string> formulasOf(const Exprs& expressions) { return mapped(expressions, formulaOf); }

Exprs parseAll(const std::vector<std::string>& formulas, const FormulaNames& names) {
  return mapped(formulas, [&](const std::string& formula) { return parseFormula(formula, names); });
}

}  // namespace

Declaration Declaration::of(const Operand& operand) {
  return {operand.name, operand.dtype, formulasOf(operand.shape), operand.layout};
}

Declaration Declaration::plainOf(const Operand& operand) {
  return operand.plain ? Declaration{operand.name, operand.plain->dtype, formulasOf(operand.plain->shape)}
                       : of(operand);
}

Declaration Declaration::parse(std::string_view written) {
  const size_t colon = written.find(':');
  const size_t bracket = written.find('[');
  std::string_view rest = written.substr(bracket + 1);
  const auto shape = colon < bracket && bracket != std::string_view::npos ? takeSizes(rest) : std::nullopt;
  if (!shape) throw UserError(quote(written) + " declares no buffer", "write one as \"in0: float32[batch, 10]\"");

  const std::string_view typeName = trimmed(written.substr(colon + 1, bracket - colon - 1));
  const std::optional<DType> dtype = dtypeNamed(typeName);
  if (!dtype) throw UserError("unknown element type " + quote(typeName), "use NumPy's names, such as float32");

  Declaration declaration{std::string(trimmed(written.substr(0, colon))), *dtype, *shape, std::string(trimmed(rest))};
  if (rest = trimmed(rest); rest.starts_with("axes") && trimmed(rest.substr(4)).starts_with('[')) {
    rest = trimmed(rest.substr(4)).substr(1);
    if (const auto axes = takeSizes(rest)) declaration.layout = text("axes [", join(*axes), ']', rest);
  }
  if (static_cast<size_t>(declaration.role()) == kPrefixes.size()) {
    throw UserError(text("no buffer is named ", quote(declaration.name)),
                    text("a name is one of ", join(kPrefixes), ", and a number"));
  }
  return declaration;
}

Operand::Role Declaration::role() const {
  const size_t digits = name.find_last_not_of("0123456789") + 1;
  return static_cast<Operand::Role>(digits < name.size() ? positionOf(kPrefixes, name.substr(0, digits))
                                                         : kPrefixes.size());
}

Shape Declaration::shapeWith(const FormulaNames& names) const { return parseAll(shape, names); }

bool Declaration::bind(DType actualType, const Shape& actual, FormulaNames& names) const {
  if (dtype != actualType || shape.size() != actual.size()) return false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (const auto size = loneNameIn(shape[axis])) names.emplace(*size, actual[axis]);
  }
  return true;
}

std::ostream& operator<<(std::ostream& out, const Declaration& declaration) {
  return out << declaration.name << ": " << declaration.dtype << '[' << join(declaration.shape) << ']'
             << (declaration.layout.empty() ? "" : " ") << declaration.layout;
}

Signature Signature::of(const step::Launch& launch) {
  const auto describeMap = [](const ingot::TensorMap& map) {
    return TensorMap{map.buffer, map.elementBytes, formulasOf(map.sizes), formulasOf(map.strides), map.box};
  };
  return {.buffers = mapped(launch.operands, Declaration::of),
          .scalars = formulasOf(launch.scalars),
          .tasks = formulaOf(launch.tasks),
          .grain = formulaOf(launch.grain),
          .threads = launch.threads,
          .localBytes = formulaOf(launch.scratchBytes),
          .faults = launch.faults,
          .tensorMaps = mapped(launch.tensorMaps, describeMap)};
}

step::Launch Signature::launchWith(const FormulaNames& names) const {
  const auto parseMap = [&](const TensorMap& map) {
    return ingot::TensorMap{map.buffer, map.elementBytes, parseAll(map.sizes, names), parseAll(map.strides, names),
                            map.box};
  };
  return {.scalars = parseAll(scalars, names),
          .tasks = parseFormula(tasks, names),
          .grain = max(parseFormula(grain, names), 1),
          .scratchBytes = parseFormula(localBytes, names),
          .faults = faults,
          .threads = threads,
          .tensorMaps = mapped(tensorMaps, parseMap)};
}

std::vector<std::string> Signature::formulas() const {
  std::vector<std::string> all = concatenated(scalars, {tasks, grain, localBytes});
  for (const Declaration& buffer : buffers) all = concatenated(all, buffer.shape);
  return all;
}

void nameOperands(std::vector<Operand>& operands) {
  std::map<Operand::Role, std::set<Operand::Source>> sources;
  for (const Operand& operand : operands) sources[operand.role].insert(operand.source);
  for (Operand& operand : operands) {
    const auto& alike = sources[operand.role];
    operand.name =
        text(kPrefixes[static_cast<size_t>(operand.role)], std::distance(alike.begin(), alike.find(operand.source)));
  }
}

}  // namespace ingot
