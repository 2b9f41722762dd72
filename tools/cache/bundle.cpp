#include "tools/cache/bundle.hpp"

#include <sys/mman.h>

#include <cstring>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "frontend_onnx/mapped_file.hpp"
#include "runtime_stub/runtime/schedule_format.hpp"
#include "tools/cache/digest.hpp"

namespace ingot {
namespace {

struct Header {
  std::array<char, 8> magic = {'I', 'N', 'G', 'O', 'T', 'B', 'D', 'L'};
  uint32_t version = 1;
  uint32_t fileCount = 0;
};

struct Entry {
  uint64_t offset = 0;
  uint64_t bytes = 0;
  /// Ends in a 0.
  std::array<char, 304> path{};
};

}  // namespace

Contents Bundle::contentsOf(const Package& package) {
  // The schedule comes after the weights, whose checksum it then finds worked out.
  std::vector<std::string> paths = {runtime_v1::format::kWeightsFile, runtime_v1::format::kScheduleFile,
                                    Manifest::kFile};
  for (const Manifest::Module& module : package.manifest.code.modules) addUnique(paths, module.file);
  const Header header{.fileCount = static_cast<uint32_t>(paths.size())};
  std::vector<Entry> entries;
  std::vector<Contents> files;
  uint64_t end = sizeof header + (paths.size() * sizeof(Entry));
  for (const std::string& path : paths) {
    if (!package.files.contains(path)) throw UserError("these flags give a package that must be built before it runs");
    Entry& entry =
        entries.emplace_back(roundUp(end, INGOT_ALIGNMENT), files.emplace_back(package.files.at(path)).size());
    path.copy(entry.path.data(), entry.path.size() - 1);
    end = entry.offset + entry.bytes;
  }
  const auto make = [=](const Contents::Reader& reader) {
    Digest digest;
    uint64_t written = 0;
    const Contents::Reader write = [&](std::span<const std::byte> piece) {
      digest.add(piece);
      written += piece.size();
      reader(piece);
    };
    write(std::as_bytes(std::span(&header, 1)));
    write(std::as_bytes(std::span(entries)));
    for (size_t k = 0; k < files.size(); ++k) {
      write(std::vector<std::byte>(entries[k].offset - written));
      files[k].read(write);
    }
    reader(digest.value());
  };
  return {end + sizeof(Digest::Value), make};
}

Bundle::Bundle(Contents contents) : size_(contents.size()) {
  const auto held = std::make_shared<Contents>(std::move(contents));
  data_ = {held, held->hold().data()};
  readIndex();
}

Bundle::Bundle(const std::filesystem::path& file) try {
  const frontend::MappedFile mapping(file);
  data_ = mapping.data;
  size_ = mapping.size;
  madvise(const_cast<std::byte*>(data_.get()), size_, MADV_HUGEPAGE);
  readIndex();
} catch (const UserError& error) {
  throw error.within(file.string());
}

void Bundle::readIndex() {
  const auto require = [](bool holds) {
    if (!holds) throw UserError("the compiled model is cut off or damaged", "compile it again");
  };
  require(size_ >= sizeof(Header) + sizeof(Digest::Value));
  const std::span<const std::byte> body(data_.get(), size_ - sizeof(Digest::Value));
  const auto& header = *reinterpret_cast<const Header*>(body.data());
  require(header.magic == Header().magic);
  if (header.version > Header().version)
    throw UserError(text("the compiled model is of a newer format than ", compilerVersion(), " reads"));
  Digest digest;
  digest.add(body);
  require(std::memcmp(digest.value().data(), body.data() + body.size(), sizeof(Digest::Value)) == 0);
  require(header.fileCount <= (body.size() - sizeof header) / sizeof(Entry));
  for (const Entry& entry : std::span(reinterpret_cast<const Entry*>(&header + 1), header.fileCount)) {
    require(entry.path.back() == 0 && entry.offset <= body.size() && entry.bytes <= body.size() - entry.offset);
    files_.push_back({entry.path.data(), body.data() + entry.offset, entry.bytes});
  }
}

}  // namespace ingot
