#include <map>

#include "backends/hand_written/adapt.hpp"
#include "backends/hand_written/tokens.hpp"
#include "codegen/ir/kernel.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::hand_written {
namespace {

/// A file of C or OpenCL C, and what it defines outside functions.
class Unit {
 public:
  explicit Unit(const Source& source) : tokens(tokenize(source.text, Dialect::C)), source_(source) {
    bool inInitializer = false;
    for (size_t at = next(0); at < tokens.size(); at = next(at + 1)) {
      const Token& token = tokens[at];
      const bool opensLinkage = token == "{" && at >= 2 && tokens[at - 2] == "extern" && tokens[at - 1] == "\"C\"";
      if (token == "(" || token == "[" || (token == "{" && !opensLinkage)) at = closerOf(tokens, at);
      inInitializer = token == "=" || (inInitializer && token != "," && token != ";");
      if (token.isWord() && !inInitializer) noteWord(at);
    }
    if (!functions_.contains(source.function)) {
      throw UserError(text("it defines no function ", quote(source.function)),
                      "name the kernel under \"function\"; a macro cannot define it");
    }
  }

  size_t parametersAt() const { return functions_.at(source_.function); }
  /// The position of the token at or after `at` that is neither the preprocessor's nor part of an attribute.
  size_t next(size_t at) const {
    for (; at < tokens.size() && (!tokens[at].directive.empty() || tokens[at] == "__attribute__"); ++at) {
      if (tokens[at].directive.empty()) at = closerOf(tokens, at);
    }
    return at;
  }

  /// Its names and macros reach no other kernel, and compilers report its own lines.
  std::string isolated(const std::string& entry) {
    std::string ending = "\n";
    for (size_t at = 2; at < tokens.size(); ++at) {
      if (tokens[at - 2] == "#" && tokens[at - 1] == "define") ending += "#undef " + tokens[at].text + '\n';
    }
    keepComponents();
    isolate(tokens, names_, entry);
    std::string file = source_.file;
    std::erase_if(file, [](char c) { return c == '"' || c == '\\' || (c >= 0 && c < ' '); });
    return text("\n#line 1 \"", file, "\"\n", textOf(tokens), ending);
  }

  Tokens tokens;

 private:
  bool isAt(size_t at, std::string_view sign) const { return at < tokens.size() && tokens[at] == sign; }

  /// The w of `vector.w` is not a global of that name. A member of the file's own structure is renamed with it.
  void keepComponents() {
    std::set<std::string> members;
    for (size_t at = 0; at < tokens.size(); ++at) {
      const size_t brace = isAt(at + 1, "{") ? at + 1 : at + 2;
      if ((tokens[at] != "struct" && tokens[at] != "union") || !isAt(brace, "{") || !tokens[at].directive.empty())
        continue;
      for (size_t inside = brace, end = closerOf(tokens, brace); inside < end; ++inside)
        members.insert(tokens[inside].text);
    }
    for (size_t at = 1; at < tokens.size(); ++at) {
      if (tokens[at - 1] == "." && !members.contains(tokens[at].text)) tokens[at].kind = Token::Kind::Sign;
    }
  }

  void noteWord(size_t at) {
    const std::string& word = tokens[at].text;
    const size_t after = next(at + 1);
    if (word == "enum") {
      const size_t brace = isAt(after, "{") ? after : next(after + 1);
      if (!isAt(brace, "{")) return;
      for (const auto& enumerator : listAt(tokens, brace)) {
        if (!enumerator.empty()) names_.insert(tokens[enumerator[0]].text);
      }
    } else if (isAt(after, "(")) {
      if (!isAt(next(closerOf(tokens, after) + 1), "{")) return;
      functions_.emplace(word, after);
      names_.insert(word);
    } else if (word != "struct" && word != "union") {
      for (const char* sign : {"{", "[", "=", ",", ";"}) {
        if (isAt(after, sign)) names_.insert(word);
      }
    }
  }

  const Source& source_;
  std::set<std::string> names_;
  /// Where each one's parameters start.
  std::map<std::string, size_t> functions_;
};

/// OpenCL's types of elements. Those of bytes may point at anything.
const std::map<std::string, std::vector<DType>> kElements = {
    {"float", {DType::F32}},
    {"double", {DType::F64}},
    {"half", {DType::F16}},
    {"short", {DType::I16, DType::U16, DType::F16, DType::BF16}},
    {"ushort", {DType::U16, DType::F16, DType::BF16}},
    {"int", {DType::I32, DType::U32}},
    {"uint", {DType::U32}},
    {"long", {DType::I64, DType::U64}},
    {"ulong", {DType::U64}}};

/// One parameter of an OpenCL kernel.
struct Parameter {
  std::vector<std::string> words;

  bool has(const std::string& word) const { return contains(words, word); }
  std::string declaration() const { return join(words, " "); }
  /// The types that it may stand for; none if they are not known.
  std::vector<DType> types() const {
    for (const std::string& word : std::span(words).first(words.size() - 1)) {
      const auto found = kElements.find(word.substr(0, word.find_last_not_of("0123456789") + 1));
      if (found != kElements.end()) return found->second;
    }
    return {};
  }

  void requireBuffer(const std::string& name, DType type) const {
    if (!has("*") || !(has("__global") || has("global")))
      throw UserError(
          text("its parameter ", quote(declaration()), " gets ", name, ", so it must be a __global pointer"));
    if (!types().empty() && !contains(types(), type))
      throw UserError(text("its parameter ", quote(declaration()), " gets ", name, ", which holds ", type));
  }

  void requireScalar() const {
    if (!has("*") && (types().empty() || isInteger(types()[0]))) return;
    throw UserError(text("its parameter ", quote(declaration()), " gets a scalar, so it must be an integer"),
                    "a float attribute comes as an int, for as_float");
  }
};

}  // namespace

std::string adaptC(const Source& source) {
  const std::string function = text(kernel::kOwnName, '_', source.function);
  constexpr std::string_view kParameters =
      "(void* const* buffers, const int64_t* scalars, int64_t first, int64_t last, void* scratch)";
  Unit unit(source);
  if (const size_t count = listAt(unit.tokens, unit.parametersAt()).size(); count != 5) {
    throw UserError(text(quote(source.function), " takes ", count, " parameters, not 5"),
                    text("declare it as int32_t ", source.function, kParameters));
  }
  return text(unit.isolated(""), "#include <stdint.h>\n_Static_assert(__builtin_types_compatible_p(__typeof__(",
              function, "), int32_t", kParameters, "), \"the kernel must be int32_t ", source.function, kParameters,
              "\");\nint32_t ", kernel::kOwnName, kParameters, " { return ", function,
              "(buffers, scalars, first, last, scratch); }\n");
}

// The runtime passes a buffer as a memory object and an offset, so the kernel's own parameters become variables.
std::string adaptOpenCl(const Source& source, const step::Launch& launch) {
  Unit unit(source);
  Tokens& tokens = unit.tokens;
  const size_t opening = unit.parametersAt();
  const auto parameters = mapped(listAt(tokens, opening), [&](const std::vector<size_t>& positions) {
    if (positions.empty()) throw UserError(quote(source.function) + " has an empty parameter");
    return Parameter{mapped(positions, [&](size_t at) { return tokens[at].text; })};
  });
  const size_t buffers = launch.buffers.size();
  const size_t operands = buffers + launch.scalars.size();
  const size_t expected = operands + (launch.faults.empty() ? 0 : 2);
  if (parameters.size() != expected) {
    throw UserError(text(quote(source.function), " takes ", parameters.size(), " parameters, not ", expected),
                    text("it gets ", buffers, " buffers, then ", launch.scalars.size(), " scalars",
                         launch.faults.empty() ? "" : ", then \"__global long* status, long launch\""));
  }

  std::vector<std::string> passed;
  std::string variables;
  for (size_t k = 0; k < expected; ++k) {
    const std::string argument = text("ingot_argument", k);
    if (k < buffers) {
      parameters[k].requireBuffer(launch.operands[k].name, launch.operands[k].dtype);
      passed.push_back(text("__global uchar* restrict ", argument, ", long ingot_start", k));
      variables += text(' ', parameters[k].declaration(), " = (__global void*)(", argument, " + ingot_start", k, ");");
    } else {
      k == operands ? parameters[k].requireBuffer("the status", DType::I64) : parameters[k].requireScalar();
      passed.push_back((k == operands ? "__global long* " : "long ") + argument);
      variables += text(' ', parameters[k].declaration(), " = ", argument, ';');
    }
  }
  const size_t closing = closerOf(tokens, opening);
  const Tokens declared = tokenize(variables, Dialect::C);
  tokens.insert(tokens.begin() + unit.next(closing + 1) + 1, declared.begin(), declared.end());
  for (size_t at = opening + 1; at < closing; ++at) tokens[at].text.clear();
  tokens[opening].text += join(passed);
  return unit.isolated(source.function);
}

}  // namespace ingot::hand_written
