#include "backends/llvm/linker.hpp"

#include <lld/Common/Driver.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Signals.h>
#include <llvm/TargetParser/Triple.h>

#include <fstream>
#include <mutex>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(coff)
LLD_HAS_DRIVER(macho)
LLD_HAS_DRIVER(wasm)

namespace ingot {
namespace {

using Words = std::vector<std::string>;

/// lld takes only files. Some formats record the output's name, so that is the same in every compile.
class Workplace {
 public:
  Workplace() {
    if (const std::error_code error = llvm::sys::fs::createUniqueDirectory("ingot", folder_))
      throw UserError("cannot create a temporary file: " + error.message(),
                      "set TMPDIR to a folder that can be written");
  }
  Workplace(const Workplace&) = delete;
  Workplace& operator=(const Workplace&) = delete;
  ~Workplace() { std::ignore = llvm::sys::fs::remove_directories(folder_); }

  std::string pathOf(const std::string& name) const { return folder_.str().str() + '/' + name; }

 private:
  llvm::SmallString<128> folder_;
};

/// `command` ends with the flag that takes the output.
std::string link(Words command, const std::vector<std::string_view>& objects, const std::string& name) {
  const Workplace workplace;
  const std::string output = workplace.pathOf(name);
  command.back().ends_with(':') ? void(command.back() += output) : command.push_back(output);
  for (const size_t k : counting(objects.size())) {
    const std::string& input = command.emplace_back(workplace.pathOf(text(k, ".o")));
    if (!(std::ofstream(input, std::ios::binary) << objects[k] << std::flush)) throw UserError("cannot write " + input);
  }

  // lld keeps its state in globals.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::string report;
  llvm::raw_string_ostream messages(report);
  const lld::Result result = lld::lldMain(mapped(command, std::mem_fn(&std::string::c_str)), messages, messages,
                                          {{lld::Gnu, &lld::elf::link},
                                           {lld::WinLink, &lld::coff::link},
                                           {lld::Darwin, &lld::macho::link},
                                           {lld::Wasm, &lld::wasm::link}});
  // It takes over the process's signals, to remove its temporary file.
  llvm::sys::unregisterHandlers();
  if (result.retCode != 0) internalError(report);
  const auto linked = llvm::MemoryBuffer::getFile(output);
  if (!linked) throw UserError("cannot read " + output + ": " + linked.getError().message());
  return (*linked)->getBuffer().str();
}

}  // namespace

std::string linkSharedObject(std::string_view object, const std::string& triple, const std::string& symbol) {
  const llvm::Triple parsed(triple);
  if (parsed.isOSWindows()) {
    return link({"lld-link", "/dll", "/noentry", "/nodefaultlib", "/noimplib", "/lldignoreenv", "/timestamp:0",
                 "/threads:1", text("/export:", symbol, ",DATA"), "/out:"},
                {object}, "kernels.dll");
  }
  if (parsed.isMacOSX()) {
    return link({"ld64.lld", "-dylib", "-arch", parsed.isAArch64() ? "arm64" : "x86_64", "-platform_version", "macos",
                 "11.0", "11.0", "-install_name", "@rpath/kernels.dylib", "--threads=1", "-o"},
                {object}, "kernels.dylib");
  }
  // Android's pages have 16 KB, and Linux's on Arm up to 64.
  const int pageBytes = parsed.isAndroid() ? 16 << 10 : parsed.isAArch64() ? 64 << 10 : 4 << 10;
  return link({"ld.lld", "-shared", "--no-undefined", "--threads=1", text("-zmax-page-size=", pageBytes), "-o"},
              {object}, "kernels.so");
}

std::string linkWasmModule(const std::vector<std::string_view>& objects, const std::vector<std::string>& exports) {
  // The C++ library was built for one thread, and only one calls it. runtime_stub/web/heap.mjs knows these sizes.
  const Words command = {"wasm-ld",
                         "--no-entry",
                         "--import-memory",
                         "--shared-memory",
                         "--no-check-features",
                         "--stack-first",
                         "-zstack-size=1048576",
                         "--initial-memory=16777216",
                         "--max-memory=4294967296",
                         "--strip-all",
                         "--compress-relocations",
                         "--threads=1"};
  const auto exportOf = [](const std::string& symbol) { return "--export=" + symbol; };
  return link(joined({command, mapped(exports, exportOf), {"-o"}}), objects, "kernels.wasm");
}

}  // namespace ingot
