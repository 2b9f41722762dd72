#include "tools/driver/text_file.hpp"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/ConvertUTF.h>

#include "backends/package/files.hpp"
#include "compiler/support/error.hpp"

namespace ingot {

std::string readTextFile(const std::filesystem::path& file) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string bytes = readFile(file);
  const llvm::ArrayRef<char> raw(bytes.data(), bytes.size());
  std::string contents;
  if (!llvm::hasUTF16ByteOrderMark(raw) || !llvm::convertUTF16ToUTF8String(raw, contents)) contents = bytes;
  if (contents.find('\0') != std::string::npos) throw UserError(file.string() + " is not text", "save it as UTF-8");
  if (contents.starts_with(kByteOrderMark)) contents.erase(0, kByteOrderMark.size());
  std::erase(contents, '\r');
  return contents;
}

}  // namespace ingot
