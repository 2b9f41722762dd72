// Continues a sequence of token numbers, and prints each new one as it comes.
#include <cstdio>
#include <cstdlib>
#include <decoder.hpp>

int main(int argc, char** argv) {
  if (argc < 4) {
    std::fputs("usage: generate PACKAGE COUNT TOKEN...\n", stderr);
    return 2;
  }
  ingot::Sampling sampling;
  sampling.maxNewTokens = std::strtoll(argv[2], nullptr, 10);
  ingot::Tokens prompt;
  for (int k = 3; k < argc; ++k) prompt.push_back(std::strtoll(argv[k], nullptr, 10));

  ingot::decoder::Generator generator(argv[1]);
  std::vector<ingot::Completion> completions;
  const ingot::Status status = generator.generate({prompt}, sampling, completions, [](size_t, int64_t token) {
    return std::printf("%lld\n", static_cast<long long>(token)) > 0;
  });
  if (status.ok() && completions[0].error.empty()) return 0;
  std::fprintf(stderr, "%s\n", status.ok() ? completions[0].error.c_str() : status.message());
  return 1;
}
