#include "tools/cli/profile_report.hpp"

#include <iostream>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

constexpr std::string_view kPage =
#include "profile_page.inc"
    ;

std::string formatRatio(double part, double whole, double scale, int decimals, std::string_view unit = "") {
  return whole > 0 ? text(formatFixed(scale * part / whole, decimals), unit) : "-";
}

void addRows(std::vector<Row>& rows, const Profile& profile, const Branch& branch, size_t level, size_t depth) {
  const Totals& totals = branch.totals;
  std::string properties;
  if (branch.launch) {
    const Manifest::Kernel& kernel = profile.kernels[*branch.launch];
    const LaunchTimes& times = profile.timings.launches[*branch.launch];
    properties = text(kernel.generator, ' ', formatOptions(kernel),
                      times.event.registers > 0 ? text(" registers=", times.event.registers) : "",
                      times.runs > 1 ? text(" (", times.runs, " runs)") : "");
  }
  rows.push_back({formatDuration(totals.seconds), formatRatio(totals.seconds, profile.tree.totals.seconds, 100, 1, "%"),
                  formatRatio(totals.flops, totals.seconds, 1e-9, 1),
                  formatRatio(totals.bytes, totals.seconds, 1e-9, 1),
                  formatRatio(totals.floorSeconds, totals.seconds, 100, 0, "%"),
                  std::string(2 * level, ' ') + branch.name, properties});
  if (level == depth) return;
  for (const Branch& child : branch.children) addRows(rows, profile, child, level + 1, depth);
}

Json branchJson(const Branch& branch) {
  Json json = {{"name", branch.name},
               {"ms", branch.totals.seconds * 1e3},
               {"flops", branch.totals.flops},
               {"bytes", branch.totals.bytes},
               {"floor_ms", branch.totals.floorSeconds * 1e3}};
  if (branch.launch) {
    json["kernel"] = *branch.launch;
  } else {
    json["children"] = mapped(branch.children, branchJson);
  }
  return json;
}

Json propertiesJson(const Manifest::Kernel& kernel, const ingot_launch_event& event) {
  Json json = optionsJson(kernel);
  json.update({{"tasks", event.tasks}, {"scratch_bytes", event.scratch_bytes}});
  if (event.threads > 1) json["threads"] = event.threads;
  if (event.registers > 0) json["registers"] = event.registers;
  return json;
}

std::string compact(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace

void print(const Profile& profile, size_t depth) {
  std::vector<Row> rows = {{"time", "share", "GFLOP/s", "GB/s", "roofline", "", ""}};
  addRows(rows, profile, profile.tree, 0, depth);
  printTable(rows, "rrrrrll");
  std::cout << '\n' << profile.name << ": " << formatSizes(profile.sizes) << "; " << profile.device << '\n';
  printTable({{"a call", text(formatDuration(profile.callSeconds), ", of which ", formatDuration(profile.hostSeconds()),
                              " is outside the kernels")},
              {"roofline", text(formatFixed(profile.roofline.flopsPerSecond * 1e-9, 0), " GFLOP/s and ",
                                formatFixed(profile.roofline.bytesPerSecond * 1e-9, 1), " GB/s")},
              {"arena", text(formatBytes(profile.arena.bytes), ", with at most ",
                             formatBytes(profile.arena.peakLiveBytes), " in use at once")}},
             "ll");
}

Json toJson(const Profile& profile) {
  const auto kernelJson = [&](size_t k) {
    const Manifest::Kernel& kernel = profile.kernels[k];
    const LaunchTimes& times = profile.timings.launches[k];
    return Json{{"id", kernel.id},
                {"generator", kernel.generator},
                {"function", kernel.function},
                {"origins", kernel.origins},
                {"runs", times.runs},
                {"properties", propertiesJson(kernel, times.event)}};
  };
  const auto spanJson = [](const ArenaUse::Span& span) {
    return Json{{"offset", span.offset}, {"bytes", span.bytes}, {"first", span.first}, {"last", span.last}};
  };
  const ArenaUse& arena = profile.arena;
  return {
      {"name", profile.name},
      {"device", profile.device},
      {"sizes", profile.sizes},
      {"call_ms", profile.callSeconds * 1e3},
      {"host_ms", profile.hostSeconds() * 1e3},
      {"roofline",
       {{"flops_per_second", profile.roofline.flopsPerSecond}, {"bytes_per_second", profile.roofline.bytesPerSecond}}},
      {"tree", branchJson(profile.tree)},
      {"kernels", mapped(counting(profile.kernels.size()), kernelJson)},
      {"arena",
       {{"bytes", arena.bytes},
        {"peak_live_bytes", arena.peakLiveBytes},
        {"buffers", mapped(arena.buffers, spanJson)}}}};
}

std::string traceOf(const Profile& profile) {
  enum Track : uint8_t { kHost = 1, kKernels };
  const TimedCall& call = profile.timings.lastCall;
  const auto title = [](Track track, const std::string& name) {
    return Json{{"ph", "M"}, {"name", "thread_name"}, {"pid", 1}, {"tid", track}, {"args", {{"name", name}}}};
  };
  const auto slice = [&](Track track, const std::string& name, int64_t start, int64_t duration, const Json& arguments) {
    return Json{{"ph", "X"},
                {"name", name},
                {"pid", 1},
                {"tid", track},
                {"ts", (start - call.startNs) * 1e-3},
                {"dur", duration * 1e-3},
                {"args", arguments}};
  };
  Json events = {title(kHost, "host"), title(kKernels, "kernels: " + profile.device),
                 slice(kHost, profile.name, call.startNs, call.durationNs, profile.sizes)};
  for (const ingot_launch_event& event : call.events) {
    const Manifest::Kernel& kernel = profile.kernels[event.launch];
    Json arguments = {{"generator", kernel.generator}, {"flops", event.flops}, {"bytes", event.bytes}};
    arguments.update(propertiesJson(kernel, event));
    events.push_back(slice(kKernels, kernel.id, event.start_ns, event.duration_ns, arguments));
  }
  return compact({{"traceEvents", events}, {"displayTimeUnit", "ns"}}) + '\n';
}

std::string pageOf(const Profile& profile, const std::vector<std::string>& sources) {
  constexpr std::string_view kSlot = "PROFILE_JSON";
  Json json = toJson(profile);
  json["sources"] = sources;
  // A name from a model could otherwise end the script.
  std::string data;
  for (const char c : compact(json)) c == '<' ? data += "\\u003c" : data += c;
  return std::string(kPage).replace(kPage.find(kSlot), kSlot.size(), data);
}

}  // namespace ingot::cli
