#include "tools/provider/spare_model.hpp"

#include <set>

#include "backends/package/files.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::provider {

std::shared_ptr<SpareModel> SpareModel::of(const Part& part, const ModelSource& model) {
  auto spare = std::make_shared<SpareModel>();
  bool mayBeWrong = false;
  std::set<std::string> seen;
  for (const Ort::ConstValueInfo input : part.inputs) {
    const Ort::ConstTensorTypeAndShapeInfo type = tensorTypeOf(input).value();
    const std::vector<const char*> names = type.GetSymbolicDimensions();
    Declared& shape = spare->declared_[input.GetName()];
    for (const int64_t size : type.GetShape()) {
      const std::string name = names[shape.size()];
      mayBeWrong |= size < 0 && !name.empty() && !seen.insert(name).second;
      size >= 0 ? shape.emplace_back(size) : shape.emplace_back(name);
    }
    mayBeWrong |= shape.empty() || input.GetProducerNode().node != nullptr;
  }
  std::FILE* const file = mayBeWrong ? std::tmpfile() : nullptr;
  if (file == nullptr) return nullptr;
  spare->path_ = model.path;
  spare->bytes_ = {file, [](std::FILE* open) { std::fclose(open); }};
  const std::string& bytes = *model.bytes;
  const bool isWritten = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() && std::fflush(file) == 0;
  return isWritten ? spare : nullptr;
}

std::vector<std::string> SpareModel::flagsFor(const Shapes& shapes) const {
  std::vector<std::string> flags;
  std::map<std::string, int64_t> firstSizes;
  bool isContradicted = false;
  for (const auto& [input, declared] : declared_) {
    const std::vector<int64_t>& given = shapes.at(input);
    isContradicted |= given.size() != declared.size();
    const auto sizeOf = [&](size_t axis) {
      std::string free = text("size ", flags.size(), '.', axis);
      if (given.size() != declared.size()) return free;
      const auto* name = std::get_if<std::string>(&declared[axis]);
      const int64_t expected = name == nullptr ? std::get<int64_t>(declared[axis])
                               : name->empty() ? given[axis]
                                               : firstSizes.emplace(*name, given[axis]).first->second;
      isContradicted |= expected != given[axis];
      return name == nullptr && expected == given[axis] ? text(expected) : free;
    };
    flags.push_back(text("--shape=", input, '=', join(mapped(counting(given.size()), sizeOf), ",")));
  }
  return isContradicted ? flags : std::vector<std::string>();
}

ModelSource SpareModel::model() const {
  return ModelSource::ofBytes(readFile(text("/proc/self/fd/", fileno(bytes_.get()))), path_);
}

}  // namespace ingot::provider
