// A generator's steps are one more model, made from the decoder's graph so that the two share their weights.
#include "tools/driver/decoding/steps.hpp"

#include "backends/package/manifest.hpp"
#include "compiler/passes/ragged_rows.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/sym/memo.hpp"
#include "tools/driver/backend.hpp"
#include "tools/driver/decoding/decoder.hpp"
#include "tools/driver/decoding/limits.hpp"
#include "tools/driver/decoding/model_folder.hpp"
#include "tools/driver/decoding/sampling.hpp"

namespace ingot::decoding {
namespace {

namespace format = runtime_v1::format;
using Step = Decoder::Step;

CompileOptions optionsOfSteps(CompileOptions options, const StepSizes& sizes) {
  options.name = nameOfSteps(options.name);
  options.isExcerpt = true;
  options.openClImages = false;
  if (options.dumpFolder) *options.dumpFolder /= "steps";
  options.sizeHints = {{text(sizes.rows), {8, 2, 4, 16, 32, 128}},
                       {text(sizes.sequence), {128, 16, 32, 64, 512, 2048}},
                       {text(sizes.past), {128, 2048}},
                       {text(sizes.frames), {128}},
                       {text(sizes.seenWords), {1}}};
  return options;
}

/// The first stands for all the calls that the others do not take.
std::vector<GraphCopy> copiesOf(const Decoder& decoder, const Graph& oneToken, format::Generation& settings) {
  const StepSizes& sizes = decoder.sizes();
  const auto copyFor = [&](Expr condition, const Graph& graph, bool hasRows = false) {
    return GraphCopy{condition, withSampling(graph, sizes), decoder.cachesOf(hasRows)};
  };
  std::vector<GraphCopy> copies;
  const std::vector<RaggedSize> lengths = {{sizes.past, format::kPast}, {sizes.frames, format::kFrames}};
  if (const std::optional<Graph> rows = acrossRaggedRows(oneToken, sizes.rows, lengths))
    copies.push_back(copyFor(1, *rows, true));
  settings.takesRows = copies.empty() ? 0 : 1;
  if (decoder.isMerged()) copies.push_back(copyFor(equal(sizes.past, 0), decoder.graphOf(Step::First)));
  if (!decoder.isMerged() && sizes.sequence != 1)
    copies.push_back(copyFor(notEqual(sizes.sequence, 1), decoder.graphOf(Step::Chunk)));
  copies.push_back(copyFor(equal(sizes.rows, 1), oneToken));
  if (settings.takesRows == 0) std::rotate(copies.begin(), copies.end() - 1, copies.end());
  return copies;
}

void addSteps(CompiledSteps& steps, format::Generation& settings, const PreparedModel& model, const ModelSource& file,
              const CompileOptions& given) {
  if (given.plan.migration || !given.plan.replacements.empty())
    throw UserError("its plan has kernels of its own, or an earlier format", "compile it without that plan");
  const Memo memo;
  const Decoder decoder(model.copies[0].graph, model.states);
  const StepSizes& sizes = decoder.sizes();
  const Graph oneToken = decoder.graphOf(Step::OneToken);
  settings.rewinds = decoder.rewinds() ? 1 : 0;
  settings.takesEncoding = decoder.takesEncoding() ? 1 : 0;
  settings.vocabulary = vocabularyOf(oneToken);
  settings.context = contextOf(oneToken, sizes.past);
  settings.longestChunk = sizes.sequence.bounds().hi;
  settings.longestSplit = decoder.isMerged() ? 0 : lengthBeforeBranching(oneToken, sizes.past);
  readConfiguration(file.path, settings);
  steps.files = tokenizerFilesOf(file.path);

  const CompileOptions options = optionsOfSteps(given, sizes);
  LoweredModel lowered = lowerCopies(copiesOf(decoder, oneToken, settings), options);
  // The caches stay among the inputs, where kernels update them.
  lowered.schedule.outputs.resize(1);
  options.progress("compile-kernels");
  steps.code = backendFor(options).compile(lowered.kernels);
  steps.schedule = std::move(lowered.schedule);
}

}  // namespace

CompiledSteps compileSteps(const PreparedModel& decoder, const ModelSource& file, const CompileOptions& options) {
  constexpr int64_t kUsualNewTokens = 256;
  format::Generation settings{.magic = format::kGenerationMagic,
                              .version = format::kGenerationVersion,
                              .maxNewTokens = kUsualNewTokens,
                              .topP = 1,
                              .repetitionPenalty = 1};
  CompiledSteps steps;
  try {
    addSteps(steps, settings, decoder, file, options);
  } catch (const UserError& error) {
    // The package still serves a session, so only a generator gets to hear this.
    const std::string refusal = text(error.what(), error.fix().empty() ? "" : "; ", error.fix());
    refusal.copy(settings.refusal, sizeof settings.refusal - 1);
    CompileOptions renamed = options;
    renamed.name = nameOfSteps(options.name);
    const Backend backend = backendFor(renamed);
    steps = {.code = backend.compile(std::vector<kernel::Kernels>(backend.targets.size()))};
  }
  settings.checksum = checksumOf(settings);
  steps.settings.assign(reinterpret_cast<const char*>(&settings), sizeof settings);
  return steps;
}

}  // namespace ingot::decoding
