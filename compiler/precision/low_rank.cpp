#include "compiler/precision/low_rank.hpp"

#include <Eigen/SVD>

#include "compiler/support/error.hpp"

namespace ingot {

LowRank LowRank::of(const Tensor& matrix, int64_t groups, int64_t rank) {
  using Rows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const int64_t channels = matrix.shape()[0] / groups;
  const int64_t depth = matrix.shape()[1];
  LowRank factors{Tensor(DType::F32, {groups * rank, depth}), Tensor(DType::F32, {groups * channels, rank})};
  const Eigen::Map<const Rows> weights(reinterpret_cast<const float*>(matrix.data()), groups * channels, depth);
  Eigen::Map<Rows> projection(reinterpret_cast<float*>(factors.projection.data()), groups * rank, depth);
  Eigen::Map<Rows> expansion(reinterpret_cast<float*>(factors.expansion.data()), groups * channels, rank);
  for (int64_t group = 0; group < groups; ++group) {
    const Eigen::BDCSVD<Eigen::MatrixXf, Eigen::ComputeThinU | Eigen::ComputeThinV | Eigen::DisableQRDecomposition> svd(
        Eigen::MatrixXf(weights.middleRows(group * channels, channels)));
    if (svd.info() != Eigen::Success)
      throw UserError("its weights have no singular value decomposition", "give it another form in a plan");
    projection.middleRows(group * rank, rank) = svd.matrixV().leftCols(rank).transpose();
    expansion.middleRows(group * channels, channels) =
        svd.matrixU().leftCols(rank) * svd.singularValues().head(rank).asDiagonal();
  }
  return factors;
}

}  // namespace ingot
