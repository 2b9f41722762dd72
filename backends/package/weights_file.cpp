#include "backends/package/weights_file.hpp"

#include "backends/package/files.hpp"

namespace ingot {

namespace format = runtime_v1::format;
static_assert(format::kAlignment == kBufferAlignment);

WeightsLayout writeWeights(const std::vector<Weight>& weights, const std::filesystem::path& file) {
  WeightsLayout layout;
  format::WeightsTrailer& trailer = layout.trailer;
  trailer = {.magic = format::kWeightsMagic, .bytes = 0, .checksum = format::checksum(nullptr, 0)};
  OutputFile output(file);
  std::vector<std::byte> packed;
  for (const Weight& weight : weights) {
    packed.assign(roundUp(weight.bytes, kBufferAlignment), std::byte{0});
    weight.pack(std::span(packed).first(weight.bytes));
    output.write(packed);
    layout.offsets.push_back(trailer.bytes);
    trailer.bytes += packed.size();
    trailer.checksum = format::checksum(packed.data(), packed.size(), trailer.checksum);
  }
  output.write(std::as_bytes(std::span(&trailer, 1)));
  output.close();
  return layout;
}

}  // namespace ingot
