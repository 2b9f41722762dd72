#include "schedule_file.hpp"

#include "failure.hpp"

namespace ingot::runtime_v1 {

ScheduleFile::ScheduleFile(const ingot_model_options& options, const char* name)
    : file_(options, name, options.schedule, options.schedule_bytes) {
  const char* path = file_.path();
  if (file_.size() < sizeof(format::Header)) fail(INGOT_BAD_PACKAGE, "%s is cut off", path);
  const auto& header = at<format::Header>(0);
  if (header.magic != format::kScheduleMagic) fail(INGOT_BAD_PACKAGE, "%s is not an Ingot schedule", path);
  if (header.version == 0 || header.version > format::kVersion) {
    fail(INGOT_BAD_PACKAGE, "%s has format version %u, and this runtime reads versions up to %u", path, header.version,
         format::kVersion);
  }
  if (file_.size() < header.bytes) {
    fail(INGOT_BAD_PACKAGE, "%s is cut off: it has %zu of %u bytes", path, file_.size(), header.bytes);
  }
  if (file_.size() != header.bytes ||
      format::checksum(file_.data() + sizeof header, file_.size() - sizeof header) != header.checksum) {
    fail(INGOT_BAD_PACKAGE, "%s is damaged: its checksum is wrong", path);
  }
  validate();
}

}  // namespace ingot::runtime_v1
