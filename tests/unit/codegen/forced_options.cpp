#include "tests/unit/codegen/forced_options.hpp"

#include <catch2/catch_test_macros.hpp>

#include "compiler/support/sequences.hpp"

namespace ingot::test {

void checkOptionsTookEffect(const Schedule& schedule, const CompileOptions& options) {
  std::vector<std::pair<std::string, int64_t>> taken;
  forEachStep(schedule.steps, [&](const Step& step) {
    if (const auto* launch = std::get_if<step::Launch>(&step.action)) taken = concatenated(taken, launch->options);
  });
  for (const std::pair<std::string, int64_t> option : options.forcedOptions) {
    INFO("--option " << option.first << '=' << option.second);
    CHECK(contains(taken, option));
  }
}

LoweredModel lowerForcing(const Graph& graph, const CompileOptions& options) {
  CompileOptions tiled = options;
  // Only tiles have an engine.
  if (options.forcedOptions.contains("engine")) tiled.forcedOptions.emplace("by rows", 0);
  LoweredModel model = lowerGraph(graph, tiled);
  checkOptionsTookEffect(model.schedule, options);
  return model;
}

}  // namespace ingot::test
