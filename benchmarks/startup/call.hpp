// What the two programs share. Each is run as PROGRAM PATH THREADS NAME=SIZE..., makes one call and reports.
#pragma once

#include <cstdint>
#include <fstream>
#include <iostream>
#include <numeric>
#include <span>
#include <string>
#include <vector>

inline int64_t sizeNamed(const std::string& name, std::span<char*> arguments) {
  for (const std::string argument : arguments) {
    if (argument.starts_with(name + '=')) return std::stoll(argument.substr(name.size() + 1));
  }
  throw std::invalid_argument("no size is given for " + name);
}

/// Ones if it is of int64, as masks and tokens are, and otherwise zeros of float32.
inline std::vector<int64_t> contentsOf(std::span<const int64_t> shape, bool isInteger) {
  const int64_t count = std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  return isInteger ? std::vector<int64_t>(count, 1) : std::vector<int64_t>((count + 1) / 2);
}

/// Prints the process's peak memory and the size of the call's tensors, in bytes.
inline void report(size_t tensorBytes) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) continue;
  size_t kilobytes = 0;
  status >> kilobytes;
  std::cout << kilobytes * 1024 << ' ' << tensorBytes << '\n' << std::flush;
}
