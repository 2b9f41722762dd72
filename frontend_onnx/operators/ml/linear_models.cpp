// Linear models and support vector machines.
#include <numeric>

#include "frontend_onnx/loops.hpp"
#include "frontend_onnx/operators/ml/scores.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

/// An attribute that lists a matrix of this many rows, with the type of `like`.
Array matrixIn(const Call& call, const char* name, int64_t rows, const Array& like) {
  return call.listOf(call.get<Reals>(name)).splitAxis(0, rows).cast(like.dtype());
}

Array linearScores(const Call& call, int64_t count) {
  const Array x = featuresOf(call);
  const Array scores = matmul(x, matrixIn(call, "coefficients", count, x).transpose({1, 0}));
  if (call.reals("intercepts").empty()) return scores;
  return scores + call.listOf(call.reals("intercepts")).requireShape({count}, "its intercepts").cast(x.dtype());
}

Data linearRegressor(const Call& call) {
  return transformed(linearScores(call, call.count("targets", 1)), transformOf(call)).cast(DType::F32);
}

Data linearClassifier(const Call& call) {
  // It only says how the model was trained.
  call.disregard({"multi_class"});
  const Classes classes(call, "classlabels_ints");
  const Transform transform = transformOf(call);
  const bool hasOneScore = classes.count() == 2 && call.reals("intercepts").size() == 1;
  const Array scores = linearScores(call, hasOneScore ? 1 : classes.count());
  if (!hasOneScore) return {classes.best(scores), transformed(scores, transform).cast(DType::F32)};
  const Array both = transform == Transform::Probit     ? transformed(scores, transform)
                     : transform == Transform::Logistic ? transformed(concat({-scores, scores}, 1), transform)
                                                        : concat({1 - scores, scores}, 1);
  return {classes.at((scores > 0).cast(DType::I64).without({1})), both.cast(DType::F32)};
}

/// [rows, vectors]. Writing the square out would cancel for features that are not centred.
Array squaredDistances(const Array& x, const Array& vectors) {
  const Array gaps = stack({x.requireShape({x.size(0), vectors.size(1)}, "its input")}, 2) - vectors.transpose({1, 0});
  return (gaps * gaps).sum({1}).without({1});
}

/// [rows, vectors].
Array kernelOf(const Call& call, const Array& x, const Array& vectors) {
  Reals parameters = call.reals("kernel_params");
  if (!parameters.empty()) expectLength(parameters.size(), 3, "kernel parameters");
  parameters.resize(3);
  const auto [gamma, offset, degree] = std::tuple(parameters[0], parameters[1], parameters[2]);
  const std::string_view kind = call.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  if (kind == "RBF") return exp(squaredDistances(x, vectors) * -gamma);
  const Array products = matmul(x, vectors.transpose({1, 0}));
  if (kind == "LINEAR") return products;
  return kind == "POLY" ? pow(products * gamma + offset, degree) : tanh(products * gamma + offset);
}

/// Without support vectors, the coefficients are those of a linear model.
Array plainScores(const Call& call, const Array& x, int64_t count) {
  call.disregard({"kernel_type", "kernel_params", "support_vectors"});
  return matmul(x, matrixIn(call, "coefficients", count, x).transpose({1, 0})) + matrixIn(call, "rho", 1, x).at(1, 0);
}

Data supportVectorRegressor(const Call& call) {
  const Array x = featuresOf(call);
  const int64_t count = call.integer("n_supports", 0);
  const Array scores = count == 0 ? plainScores(call, x, 1)
                                  : matmul(kernelOf(call, x, matrixIn(call, "support_vectors", count, x)),
                                           matrixIn(call, "coefficients", count, x)) +
                                        matrixIn(call, "rho", 1, x).at(1, 0);
  // No exporter sets it, and ONNX Runtime would pass it over.
  if (transformOf(call) != Transform::None) refuseUnsupported("a post_transform");
  return (call.flag("one_class") ? where(scores > 0, scores.like(1), -1) : scores).cast(DType::F32);
}

/// There is a contest between each two classes.
class Contests {
 public:
  Contests(const Call& call, int64_t classes) : call_(call), classes_(classes) {
    constexpr int64_t kMostClasses = 1024;
    if (classes < 2 || classes > kMostClasses)
      throw UserError(text("it must have from 2 to ", kMostClasses, " classes"));
    numbers_.resize(classes * classes);
    for (int64_t i = 0; i < classes; ++i) {
      for (int64_t j = i + 1; j < classes; ++j) numbers_[(i * classes) + j] = numbers_[(j * classes) + i] = count_++;
    }
  }

  /// [rows, contests]. A positive score is for the earlier class.
  Array scores(const Array& x, const Integers& sizes) const {
    expectLength(sizes.size(), classes_, "counts of vectors");
    if (!std::ranges::all_of(sizes, [](int64_t size) { return Interval{0, kMaxDimension}.contains(size); }))
      throw UserError("a count of vectors is out of range");
    const int64_t total = std::reduce(sizes.begin(), sizes.end());
    const Array kernel = kernelOf(call_, x, matrixIn(call_, "support_vectors", total, x));
    const Array coefficients =
        matrixIn(call_, "coefficients", classes_ - 1, x).requireShape({classes_ - 1, total}, "its coefficients");
    // Each class's vectors have a coefficient for each of the other classes.
    Arrays shares;
    Integers earlier;
    Integers later;
    for (int64_t i = 0, start = 0; i < classes_; start += sizes[i++]) {
      shares.push_back(
          matmul(kernel.slice(1, start, sizes[i]), coefficients.slice(1, start, sizes[i]).transpose({1, 0})));
      for (int64_t j = i + 1; j < classes_; ++j) {
        earlier.push_back((i * (classes_ - 1)) + j - 1);
        later.push_back((j * (classes_ - 1)) + i);
      }
    }
    const Array all = concat(shares, 1);
    return all.take(1, call_.listOf(earlier)) + all.take(1, call_.listOf(later)) + perContest("rho", x);
  }

  /// [rows, classes].
  Array votes(const Array& scores) const { return table((scores > 0).cast(scores.dtype())).sum({2}).without({2}); }

  /// By the second method of Wu, Lin and Weng (2004). It stops early where LIBSVM does, which shows in the third digit.
  Array probabilities(const Array& scores) const {
    constexpr int64_t kMostRounds = 100;
    const Array wins =
        table(clip(sigmoid(-(scores * perContest("prob_a", scores) + perContest("prob_b", scores))), 1e-7, 1 - 1e-7));
    const Array losses = wins.transpose({0, 2, 1});
    const Array q = where(equals(wins.positions(1), wins.positions(2)), (losses * losses).sum({2}), -(wins * losses));
    const auto round = [&](Expr, const Arrays& carried) {
      const Array& p = carried[0];
      const Array qp = (q * stack({p}, 1)).sum({2}).without({2});
      const Array pqp = (p * qp).sum({1});
      const Array goesOn = abs(qp - pqp).reduce(ScalarOp::Max, {1}) >= 0.005 / static_cast<double>(classes_);
      const Array next =
          buildLoop(call_.builder(), classes_, 1, {p, qp, pqp}, std::bind_front(&Contests::improve, q))[0];
      return Turn{{where(goesOn, next, p)}, {}, conditionOf(goesOn.cast(DType::I32).sum({0}))};
    };
    const Array even = scores.like(1.0 / static_cast<double>(classes_)).broadcastTo(wins.sizes(0, 2));
    return buildLoop(call_.builder(), std::max(kMostRounds, classes_), 1, {even}, round)[0];
  }

 private:
  Array perContest(const char* name, const Array& like) const {
    return call_.listOf(call_.get<Reals>(name)).requireShape({count_}, text("its ", name)).cast(like.dtype());
  }

  /// [rows, classes, classes]: each class's share of its contest with each other, from that of the earlier one.
  Array table(const Array& shares) const {
    const Array spread = shares.take(1, call_.listOf(numbers_).reshape({classes_, classes_}));
    const Array own = spread.positions(1);
    return where(own < spread.positions(2), spread, where(own > spread.positions(2), 1 - spread, 0));
  }

  /// Settles the probability of class `t`. What it carries is p, Qp and p'Qp.
  static Turn improve(const Array& q, Expr t, const Arrays& carried) {
    const Array row = q.at(1, t);
    const Array own = carried[1].slice(1, t, 1);
    const Array step = (carried[2] - own) / row.slice(1, t, 1);
    const Array scale = 1 + step;
    return {{where(equals(row.positions(1), t), carried[0] + step, carried[0]) / scale,
             (carried[1] + step * row) / scale,
             (carried[2] + step * (step * row.slice(1, t, 1) + own * 2)) / (scale * scale)}};
  }

  const Call& call_;
  int64_t classes_;
  int64_t count_ = 0;
  /// For each two classes.
  Integers numbers_;
};

Data supportVectorClassifier(const Call& call) {
  const Array x = featuresOf(call);
  const Classes classes(call, "classlabels_ints");
  const Transform transform = transformOf(call);
  const auto results = [&](const Array& votes, const Array& scores) {
    return Data{classes.best(votes), transformed(scores, transform).cast(DType::F32)};
  };
  const Integers sizes = call.integers("vectors_per_class", {});
  const bool hasProbabilities = !call.reals("prob_a").empty() || !call.reals("prob_b").empty();
  if (sizes.empty()) {
    if (hasProbabilities) refuseUnsupported("prob_a without support vectors");
    const Array scores = plainScores(call, x, classes.count());
    return results(scores, scores);
  }
  const Contests contests(call, classes.count());
  const Array scores = contests.scores(x, sizes);
  if (hasProbabilities) return results(contests.votes(scores), contests.probabilities(scores));
  return results(contests.votes(scores), classes.count() == 2 ? concat({-scores, scores}, 1) : scores);
}

Data distances(const Call& call) {
  const Array squares = squaredDistances(call.input(0, 2), call.input(1, 2));
  return call.choice("metric", {"sqeuclidean", "euclidean"}) == "euclidean" ? sqrt(squares) : squares;
}

}  // namespace

void addLinearModels(OperatorTable& table) {
  table.add({
      {"ai.onnx.ml.LinearClassifier", linearClassifier},
      {"ai.onnx.ml.LinearRegressor", linearRegressor},
      {"ai.onnx.ml.SVMClassifier", supportVectorClassifier},
      {"ai.onnx.ml.SVMRegressor", supportVectorRegressor},
      {"com.microsoft.CDist", distances},
  });
}

}  // namespace ingot::frontend
