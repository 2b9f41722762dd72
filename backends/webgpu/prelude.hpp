#pragma once

#include <string_view>

namespace ingot::wgsl {

/// What WGSL lacks: 64-bit integers, as a low and a high word, and arithmetic that is rounded as IEEE 754 says.
inline constexpr std::string_view kPrelude = R"(// A model's kernels. Generated: do not edit.
alias wide = vec2<u32>;
var<workgroup> agreed: i32;

// A compiler may take every float for a number, so this looks at its bits.
fn is_nan(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u; }
fn exponent_of(x: f32) -> u32 { return (bitcast<u32>(x) >> 23u) & 255u; }
fn digits_of(x: f32) -> u32 { return (bitcast<u32>(x) & 0x7fffffu) | 0x800000u; }
fn last_place_of(x: f32) -> f32 { return bitcast<f32>((bitcast<u32>(x) & 0xff800000u) - (23u << 23u)); }

// The hardware's result is a few units off, so the low words of the significands' products give the exact remainder.
fn divide(a: f32, b: f32) -> f32 {
  let scale = select(1.0, 0.25, exponent_of(b) > 250u);
  let q = a * scale / (b * scale);
  let rest = (digits_of(a) << (exponent_of(a) + 150u - exponent_of(b) - exponent_of(q))) - digits_of(q) * digits_of(b);
  let better = q + f32(bitcast<i32>(rest)) / f32(digits_of(b)) * last_place_of(q);
  return select(q, better, exponent_of(q) - 48u < 207u && min(exponent_of(a), exponent_of(b)) > 0u);
}
fn square_root(x: f32) -> f32 {
  let s = sqrt(x);
  let rest = (digits_of(x) << (exponent_of(x) + 150u - 2u * exponent_of(s))) - digits_of(s) * digits_of(s);
  let better = s + f32(bitcast<i32>(rest)) / f32(2u * digits_of(s)) * last_place_of(s);
  return select(s, better, exponent_of(x) - 1u < 254u && x > 0.0);
}

fn widen_half(bits: u32) -> f32 { return unpack2x16float(bits).x; }
// pack2x16float may round either way, and gives anything at all for a large number.
fn narrow_half(x: f32) -> u32 {
  let size = bitcast<u32>(x) & 0x7fffffffu;
  let normal = (size - (112u << 23u) + 0xfffu + ((size >> 13u) & 1u)) >> 13u;
  let finite = select(normal, u32(round(abs(x) * 16777216.0)), size < (113u << 23u));
  let bits = select(min(finite, 0x7c00u), 0x7e00u, size > 0x7f800000u);
  return bits | ((bitcast<u32>(x) >> 16u) & 0x8000u);
}

fn saturate_i32(x: f32) -> i32 { return select(select(i32(x), 2147483647i, x >= 2147483648.0), 0i, is_nan(x)); }
fn saturate_u32(x: f32) -> u32 { return select(select(u32(max(x, 0.0)), 4294967295u, x >= 4294967296.0), 0u, is_nan(x)); }

fn widen_i32(x: i32) -> wide { return wide(u32(x), u32(x >> 31u)); }
fn is_negative(a: wide) -> bool { return i32(a.y) < 0; }
fn add64(a: wide, b: wide) -> wide { return wide(a.x + b.x, a.y + b.y + u32(a.x + b.x < a.x)); }
fn sub64(a: wide, b: wide) -> wide { return wide(a.x - b.x, a.y - b.y - u32(a.x < b.x)); }
fn neg64(a: wide) -> wide { return sub64(wide(), a); }
fn abs_i64(a: wide) -> wide { return select(a, neg64(a), is_negative(a)); }
fn mul64(a: wide, b: wide) -> wide {
  let low = wide(a.x, b.x) & wide(0xffffu);
  let high = wide(a.x, b.x) >> wide(16u);
  let first = high.x * low.y + ((low.x * low.y) >> 16u);
  let second = low.x * high.y + (first & 0xffffu);
  return wide(a.x * b.x, high.x * high.y + (first >> 16u) + (second >> 16u) + a.x * b.y + a.y * b.x);
}
fn less_u64(a: wide, b: wide) -> bool { return select(a.y < b.y, a.x < b.x, a.y == b.y); }
fn less_i64(a: wide, b: wide) -> bool { return select(i32(a.y) < i32(b.y), a.x < b.x, a.y == b.y); }
// A shift counts modulo 32.
fn shift_left64(a: wide, n: u32) -> wide {
  return select(wide(a.x << n, (a.y << n) | ((a.x >> 1u) >> ~n)), wide(0u, a.x << n), n >= 32u);
}
fn shift_right_u64(a: wide, n: u32) -> wide {
  return select(wide((a.x >> n) | ((a.y << 1u) << ~n), a.y >> n), wide(a.y >> n, 0u), n >= 32u);
}
fn shift_right_i64(a: wide, n: u32) -> wide {
  let signs = wide(u32(i32(a.y) >> 31u));
  return shift_right_u64(a ^ signs, n) ^ signs;
}
fn length_of(a: wide) -> u32 { return select(64u - countLeadingZeros(a.y), 32u - countLeadingZeros(a.x), a.y == 0u); }
// The quotient, and then the remainder.
fn divide_u64(a: wide, b: wide) -> vec4<u32> {
  if (a.y | b.y) == 0u { return vec4(a.x / b.x, 0u, a.x % b.x, 0u); }
  var quotient = wide();
  var rest = a;
  for (var n = i32(length_of(a)) - i32(length_of(b)); n >= 0; n--) {
    let part = shift_left64(b, u32(n));
    let fits = !less_u64(rest, part);
    rest = select(rest, sub64(rest, part), fits);
    quotient = shift_left64(quotient, 1u) | wide(u32(fits), 0u);
  }
  return vec4(quotient, rest);
}
fn divide_i64(a: wide, b: wide) -> vec4<u32> {
  let both = divide_u64(abs_i64(a), abs_i64(b));
  return vec4(select(both.xy, neg64(both.xy), is_negative(a ^ b)), select(both.zw, neg64(both.zw), is_negative(a)));
}
// The bits that are dropped leave a trace in the last one, so that the rest round as the whole would.
fn float_of_u64(a: wide) -> f32 {
  let dropped = 32u - countLeadingZeros(a.y);
  let top = shift_right_u64(a, dropped);
  return f32(top.x | u32(any(shift_left64(top, dropped) != a))) * bitcast<f32>((127u + dropped) << 23u);
}
fn float_of_i64(a: wide) -> f32 { return select(1.0, -1.0, is_negative(a)) * float_of_u64(abs_i64(a)); }
fn saturate_u64(x: f32) -> wide {
  let large = shift_left64(wide(digits_of(x), 0u), exponent_of(x) - 150u);
  let whole = select(select(large, wide(saturate_u32(x), 0u), x < 4294967296.0), wide(4294967295u), x >= 0x1p64f);
  return select(whole, wide(), is_nan(x));
}
fn saturate_i64(x: f32) -> wide {
  let size = saturate_u64(abs(x));
  let limit = select(wide(4294967295u, 2147483647u), wide(0u, 2147483648u), x < 0.0);
  return select(select(size, neg64(size), x < 0.0), limit, is_negative(size));
}
// No buffer has more elements, and no device would finish.
fn turns_of(count: wide) -> i32 {
  return select(i32(select(min(count.x, 2147483647u), 2147483647u, count.y != 0u)), 0i, is_negative(count));
}
)";

/// A warp is 32 threads, and a subgroup may have fewer.
inline constexpr std::string_view kExchange = R"(
var<workgroup> board: array<u32, 256>;
fn exchange(word: u32, distance: u32, thread: u32, subgroup_size: u32) -> u32 {
  if distance < subgroup_size { return subgroupShuffleXor(word, distance); }
  workgroupBarrier();
  board[thread] = word;
  workgroupBarrier();
  return board[thread ^ distance];
}
)";

}  // namespace ingot::wgsl
