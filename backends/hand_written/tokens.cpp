#include "backends/hand_written/tokens.hpp"

#include <cctype>

#include "codegen/ir/kernel.hpp"
#include "compiler/support/error.hpp"

namespace ingot::hand_written {
namespace {

/// Takes spaces and comments. Notes whether a line ends among them.
std::string_view takeGap(std::string_view& rest, bool& endsLine) {
  const std::string_view whole = rest;
  while (!rest.empty()) {
    size_t length = 1;
    if (rest.starts_with("//")) {
      length = std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      if (rest.find("*/", 2) == std::string_view::npos) throw UserError("a comment is never closed");
      length = rest.find("*/", 2) + 2;
    } else if (rest.starts_with("\\\n")) {
      length = 2;
    } else if (std::isspace(static_cast<unsigned char>(rest[0])) == 0) {
      break;
    }
    endsLine |= rest[0] == '\n';
    rest.remove_prefix(length);
  }
  return whole.substr(0, whole.size() - rest.size());
}

Token takeToken(std::string_view& rest, Dialect dialect) {
  const auto inWord = [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$' ||
           (dialect == Dialect::Ptx && (c == '.' || c == '%'));
  };
  Token token;
  size_t length = 1;
  if (inWord(rest[0])) {
    token.kind = std::isdigit(static_cast<unsigned char>(rest[0])) != 0 ? Token::Kind::Number : Token::Kind::Word;
    while (length < rest.size() && (inWord(rest[length]) || (!token.isWord() && rest[length] == '.'))) ++length;
  } else if (rest[0] == '"' || rest[0] == '\'') {
    token.kind = Token::Kind::Quoted;
    while (length < rest.size() && rest[length] != rest[0] && rest[length] != '\n')
      length += rest[length] == '\\' ? 2 : 1;
    if (length < rest.size() && rest[length] == rest[0]) ++length;
  }
  token.text = rest.substr(0, length);
  rest.remove_prefix(token.text.size());
  return token;
}

bool opens(const Token& token) { return token.directive.empty() && (token == "(" || token == "[" || token == "{"); }

}  // namespace

Tokens tokenize(std::string_view source, Dialect dialect) {
  Tokens tokens;
  for (bool startsLine = true;; startsLine = false) {
    const std::string_view gap = takeGap(source, startsLine);
    if (source.empty()) return tokens;
    Token token = takeToken(source, dialect);
    token.gap = gap;
    if (startsLine) {
      token.directive = token == "#" ? "#" : "";
    } else {
      token.directive = tokens.back().directive == "#" ? token.text : tokens.back().directive;
    }
    tokens.push_back(std::move(token));
  }
}

std::string textOf(std::span<const Token> tokens) {
  std::string whole;
  for (const Token& token : tokens) whole.append(token.gap).append(token.text);
  return whole;
}

size_t closerOf(const Tokens& tokens, size_t opening) {
  for (size_t depth = 0, at = opening; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    if (opens(token)) ++depth;
    if (token.directive.empty() && (token == ")" || token == "]" || token == "}") && --depth == 0) return at;
  }
  const std::string before = textOf(std::span(tokens).first(opening + 1));
  throw UserError(
      text("the ", tokens[opening].text, " on line ", 1 + std::ranges::count(before, '\n'), " is never closed"),
      "if #if and #else each open one, put it after the #endif");
}

std::vector<std::vector<size_t>> listAt(const Tokens& tokens, size_t opening) {
  std::vector<std::vector<size_t>> parts(1);
  for (size_t at = opening + 1, nestedEnd = 0, end = closerOf(tokens, opening); at < end; ++at) {
    if (!tokens[at].directive.empty()) continue;
    if (at > nestedEnd && opens(tokens[at])) nestedEnd = closerOf(tokens, at);
    if (at > nestedEnd && tokens[at] == ",") {
      parts.emplace_back();
    } else {
      parts.back().push_back(at);
    }
  }
  if (parts.back().empty()) parts.pop_back();
  return parts;
}

void isolate(Tokens& tokens, const std::set<std::string>& names, const std::string& entry) {
  for (Token& token : tokens) {
    if (!token.isWord() || token.directive == "include" || !names.contains(token.text)) continue;
    token.text = token == entry ? kernel::kOwnName : text(kernel::kOwnName, '_', token.text);
  }
}

}  // namespace ingot::hand_written
