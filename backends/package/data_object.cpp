// LLVM writes the object with zeros in the files' places. The files go in only as it is read, so they are never whole.
#include "backends/package/data_object.hpp"

#include <llvm/ADT/SmallString.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Mangler.h>
#include <llvm/IR/Module.h>
#include <llvm/Object/ObjectFile.h>

#include <map>

#include "backends/llvm/machine.hpp"
#include "backends/llvm/triple.hpp"
#include "compiler/schedule/schedule.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// Code reaches a program's data by 32-bit offsets, and the rest of the program needs some of that range.
constexpr uint64_t kMostBytes = uint64_t{15} << 27;

/// Gives the name that the object file has for it.
std::string define(llvm::Module& module, const std::string& symbol, llvm::Constant* value) {
  llvm::GlobalVariable* const variable = module.getOrInsertGlobal(symbol, value->getType());
  variable->setInitializer(value);
  variable->setConstant(true);
  variable->setAlignment(llvm::Align(kBufferAlignment));
  llvm::SmallString<64> name;
  llvm::Mangler().getNameWithPrefix(name, variable, false);
  return name.str().str();
}

/// By where they start in the object.
std::map<uint64_t, Contents> placesIn(const std::string& object, const std::map<std::string, Contents>& files) {
  const auto parsed = llvm::cantFail(llvm::object::ObjectFile::createObjectFile({object, "data"}));
  std::map<uint64_t, Contents> places;
  for (const llvm::object::SymbolRef symbol : parsed->symbols()) {
    const auto file = files.find(llvm::cantFail(symbol.getName()).str());
    if (file == files.end()) continue;
    const llvm::object::SectionRef section = *llvm::cantFail(symbol.getSection());
    const uint64_t start = llvm::cantFail(section.getContents()).data() - object.data();
    places.emplace(start + llvm::cantFail(symbol.getAddress()) - section.getAddress(), file->second);
  }
  invariant(places.size() == files.size(), "an object file lacks one of its symbols");
  return places;
}

}  // namespace

Contents dataObject(const std::vector<EmbeddedFile>& files, const std::string& triple) {
  uint64_t dataBytes = 0;
  for (const EmbeddedFile& file : files) dataBytes += file.contents.size();
  if (dataBytes > kMostBytes) throw UserError("weights of 2 GB or more cannot be linked in", "leave out --embed");

  const LlvmMachine machine(triple, "");
  llvm::LLVMContext context;
  llvm::Module module("data", context);
  machine.prepare(llvm::wrap(&module));
  std::map<std::string, Contents> named;
  for (const auto& [symbol, contents] : files) {
    define(module, symbol + "_bytes", llvm::ConstantInt::get(llvm::Type::getInt64Ty(context), contents.size()));
    llvm::Type* const bytes = llvm::ArrayType::get(llvm::Type::getInt8Ty(context), contents.size());
    named.emplace(define(module, symbol, llvm::Constant::getNullValue(bytes)), contents);
  }
  const std::string object = machine.compile(llvm::wrap(&module), LLVMObjectFile);

  std::vector<Contents> parts;
  uint64_t done = 0;
  for (const auto& [start, contents] : placesIn(object, named)) {
    parts.insert(parts.end(), {Contents(std::string_view(object).substr(done, start - done)), contents});
    done = start + contents.size();
  }
  parts.emplace_back(std::string_view(object).substr(done));
  return {object.size(), [parts](const Contents::Reader& reader) {
            for (const Contents& part : parts) part.read(reader);
          }};
}

}  // namespace ingot
