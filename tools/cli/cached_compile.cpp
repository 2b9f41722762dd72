#include "tools/cli/cached_compile.hpp"

#include "compiler/support/sequences.hpp"
#include "tools/cache/key.hpp"
#include "tools/cli/command_line.hpp"
#include "tools/cli/compile_flags.hpp"

namespace ingot::cli {

CachedCompiler::CachedCompiler(std::vector<std::string> flags)
    : flags_(std::move(flags)), arguments_(parseCachedArguments(flags_)) {
  // So that a file's name is no part of the key.
  arguments_.model.path = "model.onnx";
}

CachedCompiler CachedCompiler::with(const std::vector<std::string>& moreFlags) const {
  CachedCompiler compiler(concatenated(flags_, moreFlags));
  compiler.options().note = arguments_.model.options.note;
  return compiler;
}

CompileOptions CachedCompiler::fullOptions() const { return compileOptionsOf(arguments_.model); }

PackageCache CachedCompiler::cache() const {
  const auto namesFiles = [](const std::string& flag) {
    return contains(std::array{"--const", "--plan", "--data", "--dump"}, flag);
  };
  return PackageCache(std::ranges::any_of(arguments_.model.givenFlags, namesFiles) ? 0 : arguments_.cacheBytes);
}

std::optional<Bundle> CachedCompiler::find(const ModelSource& model) const {
  return cache().find(cacheKeyOf(model, flags_));
}

Bundle CachedCompiler::compile(const ModelSource& model) const {
  const auto afresh = [&] {
    CompileArguments arguments = arguments_;
    arguments.model.contents = model;
    return compileInView(model, hintedOptionsOf(arguments));
  };
  return cache().findOrCompile(
      {[&] { return cacheKeyOf(model, flags_); }, afresh, [&] { arguments_.model.options.progress("wait"); }});
}

}  // namespace ingot::cli
