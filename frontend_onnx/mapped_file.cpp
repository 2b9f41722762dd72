#include "frontend_onnx/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "compiler/support/error.hpp"

namespace ingot::frontend {

MappedFile::MappedFile(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (status.type() == std::filesystem::file_type::not_found) throw UserError("no such file");
  if (is_directory(status)) throw UserError("it is a folder, not a file");
  if (!error && !is_regular_file(status)) throw UserError("it is not a regular file");
  size = std::filesystem::file_size(path, error);
  if (error) throw UserError("cannot read the file: " + error.message());
  if (size == 0) return;

  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* address = descriptor < 0 ? MAP_FAILED : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  error.assign(errno, std::generic_category());
  if (descriptor >= 0) close(descriptor);
  if (address == MAP_FAILED) throw UserError("cannot read the file: " + error.message());
  data = {static_cast<std::byte*>(address), [length = size](std::byte* start) { munmap(start, length); }};
}

void refusePlaceholder(const MappedFile& file) {
  if (file.size == 0) throw UserError("the file is empty", "download or export it again");
  constexpr size_t kHeadLength = 256;
  std::string head(file.text().substr(0, kHeadLength));
  head.erase(0, head.find_first_not_of(" \t\r\n\xef\xbb\xbf"));  // Blanks, and a byte order mark.
  std::ranges::transform(head, head.begin(), [](unsigned char c) { return std::tolower(c); });
  if (head.starts_with("version https://git-lfs")) {
    throw UserError("the file is a Git LFS pointer, not the data that it points to", "run `git lfs pull`");
  }
  if (head.starts_with("<!doctype html") || head.starts_with("<html")) {
    throw UserError("the file is an HTML page", "download the raw file, not the page that shows it");
  }
}

}  // namespace ingot::frontend
