// Reads handwritten digits with the package that `ingot compile digits.onnx` writes.
#include <algorithm>
#include <cstdio>
#include <digits.hpp>
#include <fstream>
#include <vector>

namespace {

constexpr int kSide = 8;
constexpr int kClasses = 10;
constexpr float kFullInk = 16;

struct Samples {
  std::vector<int> labels;
  std::vector<float> pixels;
};

/// None if the file is missing or malformed.
Samples readSamples(const char* path) {
  Samples samples;
  std::ifstream file(path);
  for (int label = 0; file >> label;) {
    samples.labels.push_back(label);
    for (int k = 0; k < kSide * kSide; ++k) {
      float ink = 0;
      if (!(file >> ink)) return {};
      samples.pixels.push_back(ink / kFullInk);
    }
  }
  return samples;
}

int fail(const char* message) {
  std::fprintf(stderr, "%s\n", message);
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return fail("usage: read_digits PACKAGE SAMPLES");
  const Samples samples = readSamples(argv[2]);
  const auto count = static_cast<int>(samples.labels.size());
  if (count == 0) return fail("cannot read the samples: each is a label and 64 pixels");

  const ingot::digits::Model model(argv[1]);
  ingot::digits::Session session(model);
  ingot::digits::Inputs inputs;
  inputs.image = {samples.pixels.data(), {count, 1, kSide, kSide}};
  ingot::digits::Outputs outputs;
  if (const ingot::Status status = session.run(inputs, outputs); !status.ok()) return fail(status.message());

  int right = 0;
  for (int k = 0; k < count; ++k) {
    const float* probabilities = outputs.probabilities.data + (k * kClasses);
    const auto digit = static_cast<int>(std::max_element(probabilities, probabilities + kClasses) - probabilities);
    std::printf("written %d, read as %d (%.1f%%)\n", samples.labels[k], digit, 100 * probabilities[digit]);
    if (digit == samples.labels[k]) ++right;
  }
  std::printf("%d of %d right\n", right, count);
}
