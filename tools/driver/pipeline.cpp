// The whole compiler, in order.
#include "tools/driver/pipeline.hpp"

#include <fstream>
#include <iomanip>
#include <map>
#include <random>

#include "backends/cpu/machine_code.hpp"
#include "compiler/graph/printer.hpp"
#include "compiler/graph/verifier.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// Shows what each stage made to --dump and --verify.
class Observer {
 public:
  explicit Observer(const CompileOptions& options) : options_(options) {}

  template <typename Result>
  Result after(std::string_view stage, Result result) {
    if (options_.dumpFolder) {
      std::filesystem::create_directories(*options_.dumpFolder);
      std::ofstream(*options_.dumpFolder / text(std::setw(2), std::setfill('0'), count_++, '-', stage, ".txt"))
          << result;
    }
    if constexpr (requires { verify(result, stage); }) {
      if (options_.verify) verify(result, stage);
    }
    return result;
  }

 private:
  const CompileOptions& options_;
  int count_ = 0;
};

/// The distinct kernels of a model. Layers that differ only in their buffers and sizes share one.
struct KernelSet {
  size_t add(kernel::Kernel kernel) {
    const auto [entry, isNew] = numbers.emplace(kernel, kernels.size());
    if (isNew) kernels.push_back(std::move(kernel));
    return entry->second;
  }

  friend std::ostream& operator<<(std::ostream& out, const KernelSet& set) {
    for (size_t k = 0; k < set.kernels.size(); ++k) out << "kernel " << k << '\n' << set.kernels[k] << '\n';
    return out;
  }

  std::vector<kernel::Kernel> kernels;
  std::map<kernel::Kernel, size_t> numbers;
};

kernel::Chooser chooserFor(const CompileOptions& options) {
  if (!options.randomOptionsSeed) return [](int64_t preferred, const auto&) { return preferred; };
  return [random = std::make_shared<std::mt19937_64>(*options.randomOptionsSeed)](int64_t, const auto& legal) {
    return legal[(*random)() % legal.size()];
  };
}

}  // namespace

CompiledModel compileGraph(const Graph& imported, const CompileOptions& options) {
  const CpuTarget target = CpuTarget::named(options.triple, options.cpu);
  Observer observer(options);
  Graph graph = observer.after("import", imported);
  // Attention is matched while its matmuls are still as the model wrote them.
  graph = observer.after("recognise-attention", recogniseAttention(graph));
  graph = observer.after("orient-contractions", orientContractions(graph));

  // Only values that reach memory need a layout, and fusion decides which do.
  FusedGraph fused = fuse(graph);
  chooseLayouts(fused);
  fused = observer.after("fuse", std::move(fused));

  KernelSet kernels;
  const kernel::Chooser chooser = chooserFor(options);
  Schedule schedule = lowerToSchedule(fused, [&](const Group& group) {
    auto [kernel, planned] = kernel::cpu::generate(group, fused, target.processor, chooser);
    planned.launch.kernel = kernels.add(std::move(kernel));
    return planned;
  });
  kernels = observer.after("kernels", std::move(kernels));

  // Memory comes last: any change to the launches changes what is live.
  planMemory(schedule);
  return {options.name, std::move(schedule), compileForCpu(kernels.kernels, target, options.name)};
}

}  // namespace ingot
