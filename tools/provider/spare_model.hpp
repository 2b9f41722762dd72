#pragma once

#include <cstdio>
#include <map>
#include <variant>

#include "tools/provider/model_bytes.hpp"

namespace ingot::provider {

/// ONNX Runtime checks only the fixed sizes of a model's inputs. Calls may give different sizes under one name, and
/// what a model declares of its inner values may be stale. This keeps a part's model, to compile it again for such a
/// call.
class SpareModel {
 public:
  using Shapes = std::map<std::string, std::vector<int64_t>>;

  /// Null if the part declares nothing that could be wrong.
  static std::shared_ptr<SpareModel> of(const Part& part, const ModelSource& model);

  /// The flags that free what these shapes contradict. Empty if that is nothing.
  std::vector<std::string> flagsFor(const Shapes& shapes) const;
  ModelSource model() const;

 private:
  using Declared = std::vector<std::variant<int64_t, std::string>>;

  std::map<std::string, Declared> declared_;
  std::filesystem::path path_;
  /// In a file without a name, since it has a copy of the weights.
  std::shared_ptr<std::FILE> bytes_;
};

}  // namespace ingot::provider
