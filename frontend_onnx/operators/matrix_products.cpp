#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

Data gemm(const Call& call) {
  const auto matrix = [&](size_t k, const char* transposed) {
    return call.flag(transposed) ? call.input(k, 2).transpose({1, 0}) : call.input(k, 2);
  };
  const Array a = matrix(0, "transA");
  const Array y = matmul(a, matrix(1, "transB")) * call.real("alpha", 1);
  const double beta = call.real("beta", 1);
  return call.hasInput(2) && beta != 0 ? y + (call[2] * beta).broadcastTo(y.shape()) : y;
}

}  // namespace

void addMatrixProducts(OperatorTable& table) {
  table.addArithmetic({
      {"Gemm", gemm},
      {"MatMul", [](const Call& call) -> Data { return matmul(call[0], call[1]); }},
  });
}

}  // namespace ingot::frontend
