#include "tools/cli/profile_report.hpp"

#include <iostream>
#include <ranges>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"
#include "tools/profile/ranking.hpp"

namespace ingot::cli {
namespace {

constexpr std::string_view kPage =
#include "profile_page.inc"
    ;

std::string formatRatio(double part, double whole, double scale, int decimals, std::string_view unit = "") {
  return whole > 0 ? text(formatFixed(scale * part / whole, decimals), unit) : "-";
}

constexpr size_t kMostRanked = 10;

Row headings(const char* first, const char* second = "") {
  return {"time", "share", "GFLOP/s", "GB/s", "roofline", first, second};
}

Row rowOf(const Profile& profile, const Totals& totals, const std::string& name, const std::string& detail = "") {
  return {formatDuration(totals.seconds),
          formatRatio(totals.seconds, profile.tree.totals.seconds, 100, 1, "%"),
          formatRatio(totals.flops, totals.seconds, 1e-9, 1),
          formatRatio(totals.bytes, totals.seconds, 1e-9, 1),
          formatRatio(totals.floorSeconds, totals.seconds, 100, 0, "%"),
          name,
          detail};
}

std::string runsOf(const LaunchTimes& times) { return times.runs > 1 ? text(" (", times.runs, " runs)") : ""; }

std::vector<Row> kernelRows(const Profile& profile) {
  std::vector<Row> rows = {headings("costliest kernels")};
  for (const Branch* leaf : rankLaunches(profile.tree) | std::views::take(kMostRanked)) {
    const Manifest::Kernel& kernel = profile.kernels[*leaf->launch];
    rows.push_back(
        rowOf(profile, leaf->totals, kernel.id, operatorOf(kernel) + runsOf(profile.timings.launches[*leaf->launch])));
  }
  return rows;
}

std::vector<Row> operatorRows(const Profile& profile) {
  std::vector<Row> rows = {headings("costliest operators")};
  for (const OperatorCost& cost : rankOperators(profile.tree, profile.kernels) | std::views::take(kMostRanked))
    rows.push_back(rowOf(profile, cost.totals, cost.name, counted(cost.launches, "kernel", "kernels")));
  return rows;
}

/// The tree, down to a depth, with the branches of each level that take under `leastSeconds` folded into one row.
struct TreeRows {
  void add(const Branch& branch, size_t level) {
    rows.push_back(rowOf(profile, branch.totals, std::string(2 * level, ' ') + branch.name, propertiesOf(branch)));
    if (level == depth) return;
    Totals rest;
    size_t folded = 0;
    for (const Branch& child : branch.children) {
      if (child.totals.seconds >= leastSeconds) {
        add(child, level + 1);
      } else {
        rest += child.totals;
        ++folded;
      }
    }
    if (folded > 0 && folded < branch.children.size())
      rows.push_back(rowOf(profile, rest, text(std::string(2 * level + 2, ' '), '(', folded, " more)")));
  }

  std::string propertiesOf(const Branch& branch) const {
    if (!branch.launch) return "";
    const Manifest::Kernel& kernel = profile.kernels[*branch.launch];
    const LaunchTimes& times = profile.timings.launches[*branch.launch];
    return text(kernel.generator, ' ', formatOptions(kernel),
                times.event.registers > 0 ? text(" registers=", times.event.registers) : "", runsOf(times));
  }

  const Profile& profile;
  size_t depth;
  double leastSeconds;
  std::vector<Row> rows = {headings("tree")};
};

std::vector<Row> treeRows(const Profile& profile, std::optional<size_t> depth) {
  constexpr size_t kMostRows = 40;
  constexpr double kFirstShareFolded = 0.005;
  for (double share = 0;; share = std::max(1.25 * share, kFirstShareFolded)) {
    TreeRows tree{profile, depth.value_or(SIZE_MAX), share * profile.tree.totals.seconds};
    tree.add(profile.tree, 0);
    if (depth || tree.rows.size() <= kMostRows || share > 1) return tree.rows;
  }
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

void print(const Profile& profile, std::optional<size_t> depth) {
  for (const std::vector<Row>& rows : {kernelRows(profile), operatorRows(profile), treeRows(profile, depth)}) {
    printTable(rows, "rrrrrll");
    std::cout << '\n';
  }
  std::cout << profile.name << ": " << formatSizes(profile.sizes) << "; " << profile.device << '\n';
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
                {"operator", operatorOf(kernel)},
                {"function", kernel.function},
                {"origins", kernel.origins},
                {"runs", times.runs},
                {"properties", propertiesJson(kernel, times.event)}};
  };
  const auto operatorJson = [](const OperatorCost& cost) {
    return Json{{"name", cost.name}, {"ms", cost.totals.seconds * 1e3}, {"kernels", cost.launches}};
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
      {"operators", mapped(rankOperators(profile.tree, profile.kernels), operatorJson)},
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
