// The scalers, imputers and encoders of ai.onnx.ml.
#include <bit>
#include <cmath>

#include "frontend_onnx/operators/ml/scores.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

/// One value, or one for each feature.
Array perFeature(const Array& values, const Array& x, std::string_view what) {
  if (values.count() == 1) return values.scalar().cast(x.dtype());
  if (x.rank() == 0) throw UserError("its input has no features");
  return values.requireShape({x.shape().back()}, what).cast(x.dtype());
}

Array asReal(const Array& x) { return x.dtype() == DType::F64 ? x : x.cast(DType::F32); }

Data scaler(const Call& call) {
  Array x = asReal(call[0]);
  if (call.has("offset")) x = x - perFeature(call.listOf(call.reals("offset")), x, "its offsets");
  if (call.has("scale")) x = x * perFeature(call.listOf(call.reals("scale")), x, "its scales");
  return x.cast(DType::F32);
}

Data normalizer(const Call& call) {
  const Array x = call.input(0, {1, 2}).cast(DType::F32);
  const Axes row = {x.rank() - 1};
  const std::string_view norm = call.choice("norm", {"MAX", "L1", "L2"});
  const Array size = norm == "MAX"  ? x.reduce(ScalarOp::Max, row)
                     : norm == "L1" ? abs(x).sum(row)
                                    : sqrt((x * x).sum(row));
  return where(equals(size, 0), x, x / size);
}

Data binarizer(const Call& call) { return (asReal(call[0]) > call.real("threshold", 0)).cast(call[0].dtype()); }

Data imputer(const Call& call) {
  const Array x = call[0];
  const double real = call.real("replaced_value_float", 0);
  const Scalar integer = Scalar::ofInteger(DType::I64, call.integer("replaced_value_int64", 0));
  if (!isFloat(x.dtype()))
    return where(equals(x.cast(DType::I64), integer),
                 perFeature(call.listOf(call.integers("imputed_value_int64s")), x, "its values"), x);
  const Array values = perFeature(call.listOf(call.get<Reals>("imputed_value_floats")), x, "its values");
  return where(std::isnan(real) ? isNan(x) : equals(x, real), values, x);
}

Data featureExtractor(const Call& call) {
  const Array x = call.inputOfRankAtLeast(0, 1);
  const Array taken = x.take(x.rank() - 1, call[1].flattened());
  return x.rank() == 1 ? stack({taken}, 0) : taken;
}

Data featureVectorizer(const Call& call) {
  const Exprs widths = call.sizeList("inputdimensions").value_or(Exprs());
  expectLength(widths.size(), std::max<size_t>(call.inputCount(), 1), "input dimensions");
  const auto part = [&](size_t k) {
    const Array x = call.inputOfRankAtLeast(k, 1).cast(DType::F32);
    const Array rows = x.rank() == 1 ? stack({x}, 0) : x.mergeAxes(1, x.rank());
    call.builder().require(lessEqual(0, widths[k]), "an input dimension is negative");
    return rows.pad({0, 0}, {0, widths[k] - rows.size(1)}, Scalar{DType::F32});
  };
  return concat(mapped(counting(widths.size()), part), 1);
}

/// The keys or the values of an encoder.
using Entries = std::variant<Tensor, Names>;

int64_t countOf(const Entries& entries) {
  const auto* strings = std::get_if<Names>(&entries);
  return strings != nullptr ? std::ssize(*strings) : std::get<Tensor>(entries).count();
}

/// From the first of these attributes that it has.
std::optional<Entries> entriesIn(const Call& call, const Names& attributes) {
  for (const std::string& name : filtered(attributes, std::bind_front(&Call::has, &call))) {
    call.disregard({name});
    const auto read = Overloaded{[](const Names& strings) -> Entries { return strings; },
                                 [](const std::string& string) -> Entries { return Names{string}; },
                                 [](const Integers& integers) -> Entries { return tensorOf(integers); },
                                 [](int64_t integer) -> Entries { return tensorOf(Integers{integer}); },
                                 [](const Reals& reals) -> Entries { return tensorOf(reals); },
                                 [](float real) -> Entries { return tensorOf(Reals{real}); },
                                 [&](const auto&) -> Entries { return call.get<StoredTensor>(name)(); }};
    return std::visit(read, call.attributes().at(name).value);
  }
  return std::nullopt;
}

Entries requiredEntries(const Call& call, const Names& attributes) {
  if (std::optional<Entries> entries = entriesIn(call, attributes)) return *std::move(entries);
  throw UserError("it needs one of the attributes " + join(attributes));
}

/// The position of each element among the keys, or else their count. NaN is a key like any other, and the last of equal
/// keys counts.
Array positionsAmong(const Call& call, const Datum& input, const Entries& keys) {
  if (const auto* strings = std::get_if<Labelled>(&input); strings != nullptr && std::holds_alternative<Names>(keys)) {
    const auto positionOfName = [&](const std::string& name) {
      return static_cast<int64_t>(positionOf(std::get<Names>(keys), name));
    };
    return call.listOf(mapped(strings->labels.names, positionOfName)).take(0, strings->values);
  }
  if (std::holds_alternative<Names>(keys)) throw UserError("its keys are strings, and its input is not");
  const auto& listed = std::get<Tensor>(keys);
  Array x = Data{input}.tensors()[0];
  if (isFloat(listed.type())) {
    x = x.cast(listed.type());
    x = where(isNan(x), Scalar::highest(DType::I64), orderedKeys(x).cast(DType::I64));
  }
  std::map<int64_t, int64_t> positions = {{INT64_MAX, listed.count()}};
  for (int64_t k = 0; k < listed.count(); ++k) {
    const Scalar key = listed.get(k);
    positions[!isFloat(key.type) ? key.integer() : std::isnan(key.real()) ? INT64_MAX : orderedKey(key)] = k;
  }
  // A search without branches, in a table that is padded to a power of two.
  Integers sorted = mapped(positions, [](const auto& entry) { return entry.first; });
  sorted.resize(std::bit_ceil(sorted.size()), INT64_MAX);
  const Array table = call.listOf(sorted);
  x = x.cast(DType::I64);
  Array place = x.like(0.0).broadcastTo(x.shape());
  for (int64_t step = std::ssize(sorted) / 2; step > 0; step /= 2)
    place = where(table.take(0, place + Expr(step - 1)) < x, place + Expr(step), place);
  const Array found = call.listOf(mapped(positions, [](const auto& entry) { return entry.second; })).take(0, place);
  return where(equals(table.take(0, place), x), found, Expr(listed.count()));
}

Data encoded(const Call& call, const Entries& keys, const Entries& values) {
  expectLength(countOf(values), countOf(keys), "values");
  const Array positions = positionsAmong(call, call.datum(0), keys);
  const auto* numbers = std::get_if<Tensor>(&values);
  const bool isReal = numbers != nullptr && isFloat(numbers->type());
  const Entries usual = numbers == nullptr ? Entries(Names{"_Unused"})
                        : isReal           ? tensorOf(Reals{-0.0F})
                                           : tensorOf(Integers{-1});
  const Entries fallback = entriesIn(call, {"default_tensor", numbers == nullptr ? "default_string"
                                                              : isReal           ? "default_float"
                                                                                 : "default_int64"})
                               .value_or(usual);
  call.disregard({"default_string", "default_float", "default_int64"});
  if (fallback.index() != values.index() || countOf(fallback) != 1)
    throw UserError("its default is not one of its kind of value");
  if (numbers == nullptr)
    return {labelled(positions, concatenated(std::get<Names>(values), std::get<Names>(fallback)))};
  const auto listOf = [&](const Tensor& list) {
    return call.wrap(call.builder().constant(list)).flattened().cast(numbers->type());
  };
  return concat({listOf(*numbers), listOf(std::get<Tensor>(fallback))}, 0).take(0, positions);
}

/// From either list to the other, as the input's type says.
Data mappedEitherWay(const Call& call, const Entries& strings, const Entries& integers) {
  return std::holds_alternative<Labelled>(call.datum(0)) ? encoded(call, strings, integers)
                                                         : encoded(call, integers, strings);
}

Data labelEncoder(const Call& call) {
  if (call.has("classes_strings")) {
    const auto& classes = call.get<Names>("classes_strings");
    return mappedEitherWay(
        call, classes, tensorOf(mapped(counting(classes.size()), [](size_t k) { return static_cast<int64_t>(k); })));
  }
  const auto listed = [&](const std::string& role) {
    return requiredEntries(call, {role + "_tensor", role + "_strings", role + "_int64s", role + "_floats"});
  };
  return encoded(call, listed("keys"), listed("values"));
}

Data categoryMapper(const Call& call) {
  return mappedEitherWay(call, call.get<Names>("cats_strings"), tensorOf(call.integers("cats_int64s")));
}

Data oneHotEncoder(const Call& call) {
  const Entries categories = requiredEntries(call, {"cats_int64s", "cats_strings"});
  const Array positions = positionsAmong(call, call.datum(0), categories);
  const Expr count = countOf(categories);
  if (!call.flag("zeros", true)) {
    const Array greatest = positions.reduce(ScalarOp::Max, counting(positions.rank()));
    call.builder().require(conditionOf(greatest < count), "a value is in none of its categories");
  }
  return equals(stack({positions}, positions.rank()), arange(call.builder(), count)).cast(DType::F32);
}

Data zipMap(const Call& call) {
  const Entries keys = requiredEntries(call, {"classlabels_strings", "classlabels_int64s"});
  Labels labels{Labels::Role::IntegerKeys};
  if (const auto* strings = std::get_if<Names>(&keys)) labels = {Labels::Role::StringKeys, *strings};
  for (int64_t k = std::ssize(labels.names); k < countOf(keys); ++k)
    labels.names.push_back(text(std::get<Tensor>(keys).get(k).integer()));
  const Array rows = featuresOf(call);
  return {Labelled{rows.requireShape({rows.size(0), countOf(keys)}, "its input").cast(DType::F32), labels}};
}

}  // namespace

void addPreprocessing(OperatorTable& table) {
  table.add({
      {"ai.onnx.ml.ArrayFeatureExtractor", featureExtractor},
      {"ai.onnx.ml.Binarizer", binarizer},
      {"ai.onnx.ml.CategoryMapper", categoryMapper},
      {"ai.onnx.ml.FeatureVectorizer", featureVectorizer},
      {"ai.onnx.ml.Imputer", imputer},
      {"ai.onnx.ml.LabelEncoder", labelEncoder},
      {"ai.onnx.ml.Normalizer", normalizer},
      {"ai.onnx.ml.OneHotEncoder", oneHotEncoder},
      {"ai.onnx.ml.Scaler", scaler},
      {"ai.onnx.ml.ZipMap", zipMap},
  });
}

}  // namespace ingot::frontend
