#include "tools/driver/decoding/model_folder.hpp"

#include <nlohmann/json.hpp>
#include <regex>

#include "backends/package/files.hpp"
#include "compiler/support/error.hpp"
#include "tools/driver/text_file.hpp"

namespace ingot::decoding {
namespace {

namespace fs = std::filesystem;
namespace format = runtime_v1::format;
using Json = nlohmann::json;

/// transformers.js keeps its models in a folder "onnx" below their other files.
std::optional<fs::path> fileBeside(const fs::path& model, const char* name) {
  if (model.empty()) return std::nullopt;
  const fs::path folder = fs::absolute(model).parent_path();
  if (is_regular_file(folder / name)) return folder / name;
  const fs::path above = folder.parent_path() / name;
  return folder.filename() == "onnx" && is_regular_file(above) ? std::optional(above) : std::nullopt;
}

/// Python writes numbers that JSON lacks. No setting here can be one.
Json parsed(const std::string& contents) {
  return Json::parse(std::regex_replace(contents, std::regex(R"(-?Infinity\b|\bNaN\b)"), "null"));
}

template <typename Number>
void read(const Json& json, const char* key, Number& number) {
  if (json.contains(key) && !json.at(key).is_null()) number = json.at(key).get<Number>();
}

void lower(const Json& json, const char* key, int64_t& limit) {
  int64_t stated = 0;
  read(json, key, stated);
  if (stated > 0) limit = std::min(limit, stated);
}

void readStops(const Json& json, format::Generation& settings) {
  const Json stops = json.value("eos_token_id", Json());
  if (stops.is_null()) return;
  const auto tokens = stops.is_array() ? stops.get<std::vector<int64_t>>() : std::vector{stops.get<int64_t>()};
  if (tokens.size() > format::kMostStopTokens)
    throw UserError(text("it has over ", format::kMostStopTokens, " stop tokens"));
  settings.stopCount = static_cast<uint32_t>(tokens.size());
  std::ranges::copy(tokens, settings.stops);
}

/// A configuration that does not sample still lists the defaults of the library that wrote it.
void readSearch(const Json& json, format::Generation& settings) {
  read(json, "max_new_tokens", settings.maxNewTokens);
  read(json, "repetition_penalty", settings.repetitionPenalty);
  if (json.value("do_sample", Json()) == false)
    std::tie(settings.temperature, settings.topK, settings.topP) = std::tuple(0, 0, 1);
  if (json.value("do_sample", Json()) != true) return;
  settings.temperature = 1;
  read(json, "temperature", settings.temperature);
  read(json, "top_k", settings.topK);
  read(json, "top_p", settings.topP);
}

void readModel(const Json& json, format::Generation& settings) {
  readStops(json, settings);
  for (const char* key : {"context_length", "max_position_embeddings", "max_target_positions"})
    lower(json, key, settings.context);
  for (const char* key : {"rope_scaling", "rope_parameters"}) {
    const Json rope = json.value(key, Json());
    if (!rope.is_object() || !rope.contains("long_factor")) continue;
    for (const Json& place : {json, rope}) lower(place, "original_max_position_embeddings", settings.longestSplit);
  }
}

}  // namespace

void readConfiguration(const fs::path& model, format::Generation& settings) {
  const auto readFrom = [&](const char* name, const std::function<void(const Json&)>& use) {
    const std::optional<fs::path> file = fileBeside(model, name);
    try {
      if (file) use(parsed(readTextFile(*file)));
    } catch (const Json::exception& error) {
      throw UserError(text(file->string(), ": ", error.what()), "mend the file, and compile again");
    }
  };
  readFrom("config.json", [&](const Json& json) { readModel(json, settings); });
  readFrom("generation_config.json", [&](const Json& json) {
    readStops(json, settings);
    readSearch(json, settings);
  });
  readFrom("genai_config.json", [&](const Json& json) {
    readModel(json.value("model", Json::object()), settings);
    readSearch(json.value("search", Json::object()), settings);
  });
}

std::map<std::string, std::string> tokenizerFilesOf(const fs::path& model) {
  std::map<std::string, std::string> files;
  for (const char* name :
       {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja"}) {
    if (const std::optional<fs::path> file = fileBeside(model, name)) files[name] = readTextFile(*file);
  }
  return files;
}

}  // namespace ingot::decoding
