#include "tools/cache/digest.hpp"

#define XXH_INLINE_ALL
#ifdef __clang__
// clang-tidy cannot read gcc's intrinsics.
#undef __SSE2__
#define XXH_VECTOR 0
#endif
#include <xxhash.h>

#include <bit>
#include <format>

namespace ingot {

struct Digest::State {
  XXH3_state_t hash;
};

Digest::Digest() : state_(std::make_unique<State>()) { XXH3_128bits_reset(&state_->hash); }
Digest::~Digest() = default;

void Digest::add(std::span<const std::byte> piece) { XXH3_128bits_update(&state_->hash, piece.data(), piece.size()); }

void Digest::addField(std::string_view field) {
  const uint64_t length = field.size();
  add(std::as_bytes(std::span(&length, 1)));
  add(std::as_bytes(std::span(field)));
}

Digest::Value Digest::value() const { return std::bit_cast<Value>(XXH3_128bits_digest(&state_->hash)); }

std::string Digest::hexadecimal() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(&state_->hash);
  return std::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace ingot
