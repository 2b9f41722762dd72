#include <catch2/catch_test_macros.hpp>
#include <fstream>

#include "compiler/graph/evaluator.hpp"
#include "compiler/graph/printer.hpp"
#include "compiler/graph/verifier.hpp"
#include "compiler/support/text.hpp"
#include "frontend_onnx/importer.hpp"

namespace ingot {

TEST_CASE("the digits example imports with a free batch and reads its samples") {
  const Graph graph = importModel(INGOT_SOURCE_DIR "/examples/digits/digits.onnx");
  verify(graph, "import");
  CHECK(text(graph.body.results[0].type()) == "float32[batch, 10]");

  constexpr int64_t kSamples = 10;
  constexpr int64_t kPixels = 64;
  std::ifstream samples(INGOT_SOURCE_DIR "/examples/digits/samples.txt");
  std::vector<int64_t> labels(kSamples);
  Tensor images(DType::F32, {kSamples, 1, 8, 8});
  for (int64_t sample = 0; sample < kSamples; ++sample) {
    samples >> labels[sample];
    for (int64_t k = 0; k < kPixels; ++k) {
      double pixel = 0;
      samples >> pixel;
      images.set((sample * kPixels) + k, Scalar::ofReal(DType::F32, pixel / 16));
    }
  }
  REQUIRE(samples.good());
  const Tensor probabilities = evaluate(graph, {images})[0];
  for (int64_t sample = 0; sample < kSamples; ++sample) {
    CHECK(probabilities.get((sample * 10) + labels[sample]).real() > 0.5);
  }
}

}  // namespace ingot
