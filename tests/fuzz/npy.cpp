#include "tools/host/npy.hpp"

#include <algorithm>

#include "compiler/support/error.hpp"
#include "tests/fuzz/readers.hpp"

namespace ingot::test {

bool acceptsNpy(std::string_view bytes) {
  try {
    const Tensor tensor = decodeNpy(bytes);
    const Tensor again = decodeNpy(encodeNpy(tensor));
    invariant(again.shape() == tensor.shape() && std::equal(again.data(), again.data() + again.bytes(), tensor.data()),
              "an array changed on its way through a file");
    return true;
  } catch (const UserError&) {
    return false;
  }
}

}  // namespace ingot::test
