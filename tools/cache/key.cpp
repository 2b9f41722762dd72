#include "tools/cache/key.hpp"

#include <link.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>

#include <set>

#include "frontend_onnx/external_data.hpp"
#include "frontend_onnx/mapped_file.hpp"
#include "tools/cache/digest.hpp"

// The linker defines it: the start of the library or program that holds this code.
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

namespace ingot {
namespace {

/// One of its notes is the linker's hash of its contents.
void addCompiler(Digest& digest) {
  const auto* const start = reinterpret_cast<const char*>(&__ehdr_start);
  for (const auto& segment :
       std::span(reinterpret_cast<const ElfW(Phdr)*>(start + __ehdr_start.e_phoff), __ehdr_start.e_phnum)) {
    if (segment.p_type == PT_NOTE) digest.addField({start + segment.p_vaddr, segment.p_memsz});
  }
}

void addProcessor(Digest& digest) {
  digest.addField(llvm::sys::getHostCPUName());
  std::set<std::string> features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    if (feature.getValue()) features.emplace(feature.getKey());
  }
  for (const std::string& feature : features) digest.addField(feature);
}

}  // namespace

std::string cacheKeyOf(const ModelSource& model, const std::vector<std::string>& flags) {
  Digest digest;
  addCompiler(digest);
  addProcessor(digest);
  for (const std::string& flag : flags) digest.addField(flag);
  // This comes first because its errors name the file.
  forEachExternalTensor(model, [&](const Tensor& tensor) {
    digest.addField({reinterpret_cast<const char*>(tensor.data()), tensor.bytes()});
  });
  digest.addField(frontend::MappedFile::of(model).text());
  return digest.hexadecimal();
}

}  // namespace ingot
