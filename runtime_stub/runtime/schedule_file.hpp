#pragma once

#include <ingot/ingot.h>

#include "package_file.hpp"
#include "schedule_format.hpp"

namespace ingot::runtime_v1 {

template <typename Item>
struct Span {
  const Item* items;
  uint32_t count;

  const Item* begin() const { return items; }
  const Item* end() const { return items + count; }
  const Item& operator[](size_t position) const { return items[position]; }
};

/// A schedule.bin whose version and checksum are right, and whose records refer only to what it holds. That its sizes
/// suit the kernels is trusted, as their machine code is.
class ScheduleFile {
 public:
  explicit ScheduleFile(const ingot_model_options& options, const char* name = format::kScheduleFile);

  const char* path() const { return file_.path(); }
  template <typename Record>
  const Record& at(uint32_t offset) const {
    return *reinterpret_cast<const Record*>(file_.data() + offset);
  }
  const format::Root& root() const { return at<format::Root>(sizeof(format::Header)); }
  format::List<format::PortNote> notes() const {
    return at<format::Header>(0).version >= 4 ? root().notes : format::List<format::PortNote>{};
  }

  template <typename Item>
  Span<Item> operator[](format::List<Item> list) const {
    return {reinterpret_cast<const Item*>(file_.data() + list.offset), list.count};
  }
  const char* operator[](format::Text text) const { return &at<char>(text.offset); }

  /// The symbol that a slot holds, or null.
  const format::Symbol* symbolIn(format::Slot slot) const {
    return slot < root().symbols.count ? &(*this)[root().symbols][slot] : nullptr;
  }

 private:
  void validate() const;

  PackageFile file_;
};

}  // namespace ingot::runtime_v1
