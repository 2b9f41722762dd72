#include "tools/driver/cache_names.hpp"

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {

std::vector<std::string> presentNamesOf(const std::string& input) {
  std::vector<std::string> names;
  for (const std::string_view prefix : {"past_key_values", "past"}) {
    if (input.starts_with(prefix)) names.push_back("present" + input.substr(prefix.size()));
  }
  return names;
}

std::vector<StateNames> findCaches(const Graph& graph) {
  std::vector<StateNames> pairs;
  for (const Input& input : graph.inputs) {
    for (const std::string& output : presentNamesOf(input.name)) {
      if (contains(graph.outputNames, output)) pairs.emplace_back(input.name, output);
    }
  }
  if (pairs.empty()) {
    throw UserError(
        "--kv-cache finds no input such as past_key_values.0.key or past_0 with an output such as present.0.key or "
        "present_0",
        "name each pair with --state IN=OUT");
  }
  return pairs;
}

}  // namespace ingot
