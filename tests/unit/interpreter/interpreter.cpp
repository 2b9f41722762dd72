#include "tests/unit/interpreter/interpreter.hpp"

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "tests/unit/interpreter/work_group.hpp"

namespace ingot::test {
namespace {

class Interpreter {
 public:
  Interpreter(const LoweredModel& model, size_t processor, Census* census)
      : census_(census), schedule_(model.schedule), kernels_(model.kernels[processor]), processor_(processor) {}

  std::vector<Tensor> run(const std::vector<Tensor>& inputs) {
    for (size_t k = 0; k < inputs.size(); ++k) {
      const Shape& shape = schedule_.inputs[k].shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) sizes_[shape[axis].atom()] = inputs[k].shape()[axis];
    }
    sizes_[multiprocessors_.atom()] = 2;
    outputs_ = mapped(schedule_.outputs, [&](const Port& port) { return Tensor(port.dtype, valuesOf(port.shape)); });
    memory_ = mapped(schedule_.buffers, [&](const Buffer& buffer) { return contentsOf(buffer, inputs); });
    execute(schedule_.steps);
    for (size_t k = 0; k < outputs_.size(); ++k)
      std::ranges::copy(memory_[schedule_.outputs[k].buffer], outputs_[k].data());
    return outputs_;
  }

 private:
  using Bytes = std::vector<std::byte>;

  int64_t valueOf(Expr a) const {
    return substitute(a, [&](const Atom& symbol) { return std::optional<Expr>(sizes_.at(&symbol)); }).value();
  }
  std::vector<int64_t> valuesOf(const Exprs& all) const {
    return mapped(all, [&](Expr a) { return valueOf(a); });
  }

  Bytes contentsOf(const Buffer& buffer, const std::vector<Tensor>& inputs) const {
    // What no kernel has written reads as NaN.
    constexpr std::byte kUnwritten{0xff};
    const size_t position = buffer.position;
    if (buffer.region == Region::Input)
      return {inputs[position].data(), inputs[position].data() + inputs[position].bytes()};
    if (buffer.region != Region::Weight) {
      Bytes unwritten(buffer.region == Region::Output ? outputs_[position].bytes() : valueOf(buffer.bytes), kUnwritten);
      return unwritten;
    }
    Bytes packed(schedule_.weights[position].bytes);
    schedule_.weights[position].pack(packed);
    return packed;
  }

  void execute(const Steps& steps) {
    for (const Step& step : steps) std::visit([&](const auto& action) { execute(action); }, step.action);
  }

  void execute(const step::If& branch) { execute(valueOf(branch.condition) != 0 ? branch.then : branch.otherwise); }

  void execute(const step::Launch& first) {
    const step::Launch& launch = first.forModule(processor_);
    const KernelArguments arguments{mapped(launch.buffers, [&](BufferId buffer) { return std::span(memory_[buffer]); }),
                                    valuesOf(launch.scalars), mapped(launch.tensorMaps, [&](const TensorMap& map) {
                                      return KernelArguments::Map{
                                          map.buffer, map.elementBytes, valuesOf(map.sizes), valuesOf(map.strides),
                                          map.box,    map.windows};
                                    })};
    for (int64_t task = valueOf(launch.tasks); task-- > 0;) {
      const int64_t status = WorkGroup(kernels_[launch.kernel], arguments, task).run(census_);
      if (status != 0) throw UserError(launch.faults[status - 1]);
    }
  }

  void execute(const step::Copy& copy) {
    std::copy_n(memory_[copy.from].begin(), valueOf(copy.bytes), memory_[copy.to].begin() + valueOf(copy.toOffset));
  }

  void execute(const step::Check& check) const {
    if (valueOf(check.condition) == 0) throw UserError(check.message);
  }

  static void execute(const auto& /*step*/) {
    internalError("the interpreter has no loops, and learns no sizes during a call");
  }

  Census* census_;
  const Schedule& schedule_;
  const kernel::Kernels& kernels_;
  size_t processor_;
  /// So few that a work-group takes several tiles even of a small product.
  Expr multiprocessors_ = threadCount();
  std::map<const Atom*, int64_t> sizes_;
  std::vector<Tensor> outputs_;
  std::vector<Bytes> memory_;
};

}  // namespace

std::vector<Tensor> interpret(const LoweredModel& model, size_t processor, const std::vector<Tensor>& inputs,
                              Census* census) {
  return Interpreter(model, processor, census).run(inputs);
}

}  // namespace ingot::test
