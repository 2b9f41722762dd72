// The generator's C++ class, with linked-in files. The model's context is 96 tokens.
#include <decoder.hpp>

#include "require.h"

namespace {

using ingot::Completion, ingot::Sampling, ingot::Tokens;
using ingot::decoder::Generator;

Sampling atMost(int64_t count) {
  Sampling sampling;
  sampling.maxNewTokens = count;
  return sampling;
}

Tokens alone(const char* package, const Tokens& prompt, const Sampling& sampling) {
  std::vector<Completion> completions;
  REQUIRE(Generator(package).generate({prompt}, sampling, completions).ok());
  return completions[0].tokens;
}

void badPromptsLoseNoOther(Generator& generator, const char* package) {
  std::vector<Completion> rows;
  REQUIRE(generator.generate({{1, 2, 3}, {}, {300}, Tokens(94, 7), {9}}, atMost(6), rows).ok());
  REQUIRE(rows[0].error.empty() && rows[0].tokens.size() == 6 &&
          rows[0].tokens == alone(package, {1, 2, 3}, atMost(6)));
  REQUIRE(rows[1].error == "the prompt is empty");
  REQUIRE(rows[2].error.find("outside the vocabulary") != std::string::npos);
  REQUIRE(rows[3].error.find("the context is full") == 0 && rows[3].tokens.size() == 3);
  REQUIRE(rows[4].tokens == alone(package, {9}, atMost(6)));
}

void aListenerEndsOnePrompt(Generator& generator, const char* package) {
  Sampling sampling = atMost(8);
  sampling.temperature = 2;
  sampling.seed = 3;
  std::vector<Completion> rows;
  REQUIRE(generator.generate({{5}, {6}}, sampling, rows, [](size_t prompt, int64_t) { return prompt == 1; }).ok());
  REQUIRE(rows[0].tokens.size() == 1 && rows[1].tokens == alone(package, {6}, sampling));
  REQUIRE(rows[1].tokens != alone(package, {6}, atMost(8)));
}

void failuresAreStatuses(Generator& generator) {
  Sampling sampling;
  sampling.topP = 2;
  std::vector<Completion> rows;
  REQUIRE(generator.generate({{5}}, sampling, rows).code() == INGOT_INVALID_ARGUMENT);
  REQUIRE(ingot_generator_describe(generator.handle())->pending == 0);
  const auto cancels = [&](size_t, int64_t) {
    generator.cancel();
    return true;
  };
  REQUIRE(generator.generate({{5}}, atMost(50), rows, cancels).code() == INGOT_CANCELLED && rows[0].tokens.size() == 1);
  Generator missing("no such folder");
  REQUIRE(!missing.status().ok() && missing.generate({{5}}, {}, rows).code() == missing.status().code());
}

}  // namespace

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  ingot::GeneratorOptions options;
  options.slots = 2;
  Generator generator(options);
  badPromptsLoseNoOther(generator, argv[1]);
  aListenerEndsOnePrompt(generator, argv[1]);
  failuresAreStatuses(generator);
}
