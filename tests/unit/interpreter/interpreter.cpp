#include "tests/unit/interpreter/interpreter.hpp"

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "tests/unit/interpreter/work_group.hpp"

namespace ingot::test {
namespace {

class Interpreter {
 public:
  Interpreter(const LoweredModel& model, size_t processor)
      : schedule_(model.schedule), kernels_(model.kernels[processor]), processor_(processor) {}

  std::vector<Tensor> run(const std::vector<Tensor>& inputs) {
    for (size_t k = 0; k < inputs.size(); ++k) {
      const Shape& shape = schedule_.inputs[k].shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) sizes_[shape[axis].atom()] = inputs[k].shape()[axis];
    }
    outputs_ = mapped(schedule_.outputs, [&](const Port& port) { return Tensor(port.dtype, valuesOf(port.shape)); });
    memory_ = mapped(schedule_.buffers, [&](const Buffer& buffer) { return contentsOf(buffer, inputs); });
    for (const Step& step : schedule_.steps) std::visit([&](const auto& action) { execute(action); }, step.action);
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

  void execute(const step::Launch& first) {
    const step::Launch& launch = processor_ == 0 ? first : first.fallbacks[processor_ - 1];
    const KernelArguments arguments{mapped(launch.buffers, [&](BufferId buffer) { return std::span(memory_[buffer]); }),
                                    valuesOf(launch.scalars), mapped(launch.tensorMaps, [&](const TensorMap& map) {
                                      return KernelArguments::Map{map.buffer, map.elementBytes, valuesOf(map.sizes),
                                                                  valuesOf(map.strides), map.box};
                                    })};
    for (int64_t task = valueOf(launch.tasks); task-- > 0;) {
      const int64_t status = WorkGroup(kernels_[launch.kernel], arguments, task).run();
      if (status != 0) throw UserError(launch.faults[status - 1]);
    }
  }

  void execute(const step::Copy& copy) {
    std::copy_n(memory_[copy.from].begin(), valueOf(copy.bytes), memory_[copy.to].begin() + valueOf(copy.toOffset));
  }

  void execute(const step::Check& check) const {
    if (valueOf(check.condition) == 0) throw UserError(check.message);
  }

  static void execute(const auto& /*step*/) { internalError("the interpreter has no control flow"); }

  const Schedule& schedule_;
  const kernel::Kernels& kernels_;
  size_t processor_;
  std::map<const Atom*, int64_t> sizes_;
  std::vector<Tensor> outputs_;
  std::vector<Bytes> memory_;
};

}  // namespace

std::vector<Tensor> interpret(const LoweredModel& model, size_t processor, const std::vector<Tensor>& inputs) {
  return Interpreter(model, processor).run(inputs);
}

}  // namespace ingot::test
