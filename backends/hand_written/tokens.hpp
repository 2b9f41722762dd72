// Just enough of the syntax that C, OpenCL C and PTX share to find a function and to rename what a file declares.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace ingot::hand_written {

struct Token {
  enum class Kind : uint8_t { Word, Number, Quoted, Sign };

  Kind kind = Kind::Sign;
  std::string text;
  /// The spaces and comments before it.
  std::string gap;
  /// The directive's name, if it lies on a line of the preprocessor.
  std::string directive;

  bool operator==(std::string_view other) const { return text == other; }
  bool isWord() const { return kind == Kind::Word; }
};

using Tokens = std::vector<Token>;

/// In PTX a word may hold dots, dollars and per cent signs, so that an instruction is one.
enum class Dialect : uint8_t { C, Ptx };

Tokens tokenize(std::string_view source, Dialect dialect);
std::string textOf(std::span<const Token> tokens);
/// The position of the bracket that closes the one at `opening`.
size_t closerOf(const Tokens& tokens, size_t opening);
/// The positions of the tokens in each of the parts that commas divide that bracket's contents into.
std::vector<std::vector<size_t>> listAt(const Tokens& tokens, size_t opening);
/// Gives these names a prefix of the kernel's own, so that several files can share a module. `entry` gets that alone.
void isolate(Tokens& tokens, const std::set<std::string>& names, const std::string& entry = {});

}  // namespace ingot::hand_written
