#pragma once

#include <list>
#include <string>

#include "step.hpp"

namespace ingot::runtime_v1 {

/// Decides which sequences each step feeds, and in which slots.
class Generator {
 public:
  Generator(const ingot_model_options& model, const ingot_session_options* session,
            const ingot_generator_options& options);

  const ingot_generator_info& info() const { return info_; }
  int64_t add(const ingot_request& request);
  const std::vector<ingot_event>& step();
  void drop(int64_t number);
  void reset();

 private:
  using Owner = std::unique_ptr<ingot_session, decltype(&ingot_session_release)>;

  static const format::Generation& settingsIn(const PackageFile& file);
  static std::shared_ptr<const Model> loadSteps(const PackageFile& file, ingot_model_options options);
  int64_t unfedIn(const Sequence& sequence) { return sequence.length() - slots_[sequence.slot].length(); }
  int64_t reusableIn(const Slot& slot, const Sequence& sequence) const;
  Slot* slotToExtend(const Sequence& sequence);
  /// Gives how many of the sequences there is room for.
  int64_t makeRoom();
  void makeRoomFor(int64_t count);
  void admit(int64_t count);
  void take(Slot& slot, Sequence& sequence);
  void feedPrompts();
  void feedTokens();
  void feed(const std::vector<Sequence*>& rows, int64_t count);
  void accept(Sequence& sequence, int32_t token);
  /// A failure's cause is this thread's message.
  void end(const Sequence& sequence, int32_t token, int32_t reason);

  PackageFile file_;
  const format::Generation& settings_;
  std::shared_ptr<const Model> model_;
  Owner session_;
  Slots slots_;
  Step step_;
  int64_t mostSlots_;
  int64_t chunk_;
  ingot_request defaults_{};
  ingot_generator_info info_{};

  /// In the order of their numbers, which is that in which they get slots.
  std::list<Sequence> sequences_;
  int64_t nextNumber_ = 0;
  /// They are kept until a step has handed them over.
  std::vector<ingot_event> events_;
  std::list<std::string> messages_;
  bool areEventsTaken_ = false;
};

}  // namespace ingot::runtime_v1
