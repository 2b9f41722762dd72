#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>

namespace ingot {

/// XXH3 with 128 bits, of bytes that come piece by piece.
class Digest {
 public:
  using Value = std::array<std::byte, 16>;

  Digest();
  ~Digest();

  void add(std::span<const std::byte> piece);
  /// With its length, so that two lists of fields cannot run into the same bytes.
  void addField(std::string_view field);
  Value value() const;
  std::string hexadecimal() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot
