#include "backends/package/data_object.hpp"

#include <elf.h>

#include <fstream>

#include "backends/package/files.hpp"
#include "compiler/schedule/schedule.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// Code reaches a program's data by 32-bit offsets, and the rest of the program needs some of that range.
constexpr uint64_t kMostBytes = uint64_t{15} << 27;

enum Section : uint16_t { kNoSection, kData, kSymbols, kNames, kStackNote, kSectionCount };

uint64_t aligned(uint64_t offset) { return roundUp(offset, kBufferAlignment); }

/// The symbol table, and one string table for symbols and sections alike.
struct Tables {
  std::vector<Elf64_Sym> symbols{Elf64_Sym{}};
  std::string names{'\0'};

  Elf64_Word addName(std::string_view name) {
    const size_t offset = names.size();
    names.append(name).push_back('\0');
    return offset;
  }
  void define(std::string_view name, uint64_t offset, uint64_t bytes) {
    symbols.push_back({addName(name), ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), STV_DEFAULT, kData, offset, bytes});
  }
};

Elf64_Ehdr headerFor(std::string_view architecture) {
  if (architecture != "x86_64" && architecture != "aarch64") {
    throw UserError(text("there are no packages for ", quote(architecture)), "pass a --triple for x86_64 or aarch64");
  }
  return {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
          .e_type = ET_REL,
          .e_machine = static_cast<Elf64_Half>(architecture == "x86_64" ? EM_X86_64 : EM_AARCH64),
          .e_version = EV_CURRENT,
          .e_shoff = sizeof(Elf64_Ehdr),
          .e_ehsize = sizeof(Elf64_Ehdr),
          .e_shentsize = sizeof(Elf64_Shdr),
          .e_shnum = kSectionCount,
          .e_shstrndx = kNames};
}

/// Appends pieces, each padded to the alignment.
class AlignedFile {
 public:
  explicit AlignedFile(const std::filesystem::path& file) : output_(file) {}

  template <typename Item>
  void append(std::span<const Item> items) {
    output_.write(std::as_bytes(items));
    pad(items.size_bytes());
  }
  void append(const std::filesystem::path& file, uint64_t bytes) {
    std::ifstream input(file, std::ios::binary);
    std::vector<char> piece(1 << 20);
    for (uint64_t left = bytes; left > 0; left -= input.gcount()) {
      if (!input.read(piece.data(), std::min(left, piece.size()))) throw UserError(file.string() + ": cannot read");
      output_.write(std::as_bytes(std::span(piece).first(input.gcount())));
    }
    pad(bytes);
  }
  void close() { output_.close(); }

 private:
  void pad(uint64_t bytes) { output_.write(std::vector<std::byte>(aligned(bytes) - bytes)); }

  OutputFile output_;
};

}  // namespace

void writeDataObject(const std::vector<EmbeddedFile>& files, std::string_view architecture,
                     const std::filesystem::path& object) {
  Tables tables;
  std::vector<uint64_t> sizes;
  uint64_t dataBytes = aligned(files.size() * sizeof(uint64_t));
  for (const auto& [symbol, file] : files) {
    tables.define(symbol + "_bytes", sizes.size() * sizeof(uint64_t), sizeof(uint64_t));
    tables.define(symbol, dataBytes, sizes.emplace_back(std::filesystem::file_size(file)));
    dataBytes += aligned(sizes.back());
  }
  if (dataBytes > kMostBytes) throw UserError("weights of 2 GB or more cannot be linked in", "leave out --embed");

  std::vector<Elf64_Shdr> sections(kSectionCount);
  sections[kData] = {.sh_name = tables.addName(".rodata"), .sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC};
  // Without this section, a linker makes the stack executable.
  sections[kStackNote] = {.sh_name = tables.addName(".note.GNU-stack"), .sh_type = SHT_PROGBITS};
  sections[kSymbols] = {.sh_name = tables.addName(".symtab"),
                        .sh_type = SHT_SYMTAB,
                        .sh_link = kNames,
                        .sh_info = 1,  // The first symbol that is not local.
                        .sh_entsize = sizeof(Elf64_Sym)};
  sections[kNames] = {.sh_name = tables.addName(".strtab"), .sh_type = SHT_STRTAB};
  sections[kData].sh_size = dataBytes;
  sections[kSymbols].sh_size = tables.symbols.size() * sizeof(Elf64_Sym);
  sections[kNames].sh_size = tables.names.size();
  uint64_t offset = aligned(sizeof(Elf64_Ehdr)) + aligned(kSectionCount * sizeof(Elf64_Shdr));
  for (Elf64_Shdr& section : std::span(sections).subspan(kData)) {
    section.sh_offset = offset;
    section.sh_addralign = kBufferAlignment;
    offset += aligned(section.sh_size);
  }

  const Elf64_Ehdr header = headerFor(architecture);
  AlignedFile output(object);
  output.append(std::span(&header, 1));
  output.append<Elf64_Shdr>(sections);
  output.append<uint64_t>(sizes);
  for (size_t k = 0; k < files.size(); ++k) output.append(files[k].file, sizes[k]);
  output.append<Elf64_Sym>(tables.symbols);
  output.append<char>(tables.names);
  output.close();
}

}  // namespace ingot
