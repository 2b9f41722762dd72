#include "frontend_onnx/loops.hpp"
#include "frontend_onnx/operators/activations.hpp"
#include "frontend_onnx/operators/quantized.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

Data gemm(const Call& call) {
  // Without it the last input has the result's shape.
  if (call.opset() < 7) call.disregard({"broadcast"});
  const bool transposesA = call.integer("transA", 0) != 0;
  const bool transposesB = call.integer("transB", 0) != 0;
  const auto matrix = [&](size_t k, bool transposed) {
    return transposed ? call.input(k, 2).transpose({1, 0}) : call.input(k, 2);
  };
  const Array a = matrix(0, transposesA);
  const Array b = matrix(1, transposesB);
  const std::optional<Array> exact = multiplyDequantized(call, transposesA, transposesB);
  const Array y = (exact ? *exact : matmul(a, b)) * call.real("alpha", 1);
  const double beta = call.real("beta", 1);
  if (beta == 0) call.disregardInput(2);
  return call.hasInput(2) && beta != 0 ? y + (call[2] * beta).broadcastTo(y.shape()) : y;
}

Data fusedGemm(const Call& call) {
  const auto given = [&](const char* name) { return call.has(name) ? Reals{call.get<float>(name)} : Reals(); };
  Coefficients alphas(given("activation_alpha"));
  Coefficients betas(concatenated(given("activation_gamma"), given("activation_beta")));
  return activationNamed(call.get<std::string>("activation"), alphas, betas)(gemm(call).tensors()[0]);
}

Data matrixProduct(const Call& call) {
  const std::optional<Array> exact = multiplyDequantized(call);
  return exact ? *exact : matmul(call[0], call[1]);
}

Data fusedProduct(const Call& call) {
  const auto matrices = [](Array x, bool rowsFirst, bool transposed) {
    if (x.rank() < 2) return x;
    if (rowsFirst) x = x.moveAxis(0, x.rank() - 2);
    return transposed ? x.moveAxis(x.rank() - 1, x.rank() - 2) : x;
  };
  const Array a = matrices(call[0], call.flag("transBatchA"), call.flag("transA"));
  return matmul(a, matrices(call[1], call.flag("transBatchB"), call.flag("transB"))) * call.real("alpha", 1);
}

/// Input 0, whose last two axes must be a square.
Array squaresOf(const Call& call) {
  const Array x = call.inputOfRankAtLeast(0, 2);
  return x.requireShape(placed(x.shape(), {x.rank() - 1}, {x.size(x.rank() - 2)}), "its input");
}

/// Partial pivoting: the matrix with the row that has the largest entry of column `turn` moved up to there, and which
/// row that was.
std::pair<Array, Array> pivoted(const Array& matrix, const Array& rows, Expr turn) {
  const size_t row = matrix.rank() - 2;
  const Array pivotRow = where(rows < turn, -1, abs(matrix.slice(row + 1, turn, 1))).positionOf(ScalarOp::Max, row);
  const Array swap = where(equals(rows, turn), pivotRow, where(equals(rows, pivotRow), turn, rows));
  return {matrix.takeAlong(row, swap.broadcastTo(matrix.shape())), pivotRow};
}

/// Gaussian elimination, a column each turn.
Data determinant(const Call& call) {
  const Array x = squaresOf(call);
  const size_t row = x.rank() - 2;
  const size_t column = row + 1;
  const Shape batch = x.sizes(0, row);
  const auto eliminate = [&](Expr turn, const Arrays& carried) {
    const Array rows = x.positions(row);
    const auto [matrix, pivotRow] = pivoted(carried[0], rows, turn);
    const Array pivot = matrix.slice(row, turn, 1).slice(column, turn, 1);
    const Array factors = where((rows <= turn) | equals(pivot, 0), 0, matrix.slice(column, turn, 1) / pivot);
    return Turn{{matrix - factors * matrix.slice(row, turn, 1),
                 carried[1] * where(equals(pivotRow, turn), pivot, -pivot).reshape(batch)}};
  };
  return buildLoop(call.builder(), x.size(row), 1, {x, x.like(1.0).broadcastTo(batch)}, eliminate)[1];
}

/// Gauss-Jordan elimination of the matrix beside an identity.
Data inverse(const Call& call) {
  const Array x = squaresOf(call);
  const size_t row = x.rank() - 2;
  const size_t column = row + 1;
  const Array rows = x.positions(row);
  const auto eliminate = [&](Expr turn, const Arrays& carried) {
    const Array matrix = pivoted(carried[0], rows, turn).first;
    const Array scaled = matrix.slice(row, turn, 1) / matrix.slice(row, turn, 1).slice(column, turn, 1);
    return Turn{{where(equals(rows, turn), scaled, matrix - matrix.slice(column, turn, 1) * scaled)}};
  };
  const Array identity = equals(rows, x.positions(column)).cast(x.dtype()).broadcastTo(x.shape());
  return buildLoop(call.builder(), x.size(row), 1, {concat({x, identity}, column)}, eliminate)[0].slice(
      column, x.size(row), x.size(row));
}

}  // namespace

void addMatrixProducts(OperatorTable& table) {
  table.addArithmetic({
      {"Det", determinant},
      {"Gemm", gemm},
      {"MatMul", matrixProduct},
      {"com.microsoft.FusedGemm", fusedGemm},
      {"com.microsoft.FusedMatMul", fusedProduct},
      {"com.microsoft.Inverse", inverse},
      {"com.microsoft.TransposeMatMul", fusedProduct},
  });
}

}  // namespace ingot::frontend
