// The pieces of which commands make their reports, for people and as JSON.
#pragma once

#include <nlohmann/json.hpp>

#include "backends/package/manifest.hpp"
#include "tools/host/package_session.hpp"

namespace ingot::cli {

using Json = nlohmann::ordered_json;

std::string formatJson(const Json& json);
void printJson(const Json& json);

using Row = std::vector<std::string>;
/// Pads the columns. `alignments` has an l or an r for each.
void printTable(const std::vector<Row>& rows, std::string_view alignments, std::string_view indent = "");

std::string formatFixed(double value, int decimals);
std::string formatBytes(int64_t bytes);
std::string formatDuration(double seconds);
/// As `rows=6 columns=64`.
std::string formatOptions(const Manifest::Kernel& kernel);
Json optionsJson(const Manifest::Kernel& kernel);
/// A GPU's name, or as `2 threads`.
std::string describeDevice(const PackageSession& session);
/// As `1 launch` or `2 launches`.
std::string counted(size_t count, std::string_view one, std::string_view many);

/// The sizes that these inputs give to the free dimensions, in the model's order.
Json sizesJson(const Manifest& manifest, const std::vector<Tensor>& inputs);
/// As `batch=1, length=128`.
std::string formatSizes(const Json& sizes);

}  // namespace ingot::cli
