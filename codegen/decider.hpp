// What a generator works with while it decides. There is no writer here, and no chooser in a Context.
#pragma once

#include "codegen/decision.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel {

class Decider : public Problem {
 public:
  Decider(const Problem& problem, Sizes sizes, Chooser chooser);

  const Sizes& sizes() const { return sizes_; }

  int64_t choose(const std::string& option, int64_t preferred, const std::vector<int64_t>& legal);
  bool chooseWhether(const std::string& option, bool preferred) {
    return choose(option, preferred ? 1 : 0, {0, 1}) != 0;
  }
  /// Settles an option among plans, the best first, and leaves those that agree with it.
  template <typename Plan, typename Field>
  void narrow(const std::string& option, std::vector<Plan>& ranked, const Field& field) {
    const auto valueOf = [&](const Plan& plan) { return static_cast<int64_t>(std::invoke(field, plan)); };
    std::vector<int64_t> legal;
    for (const Plan& plan : ranked) addUnique(legal, valueOf(plan));
    const int64_t chosen = choose(option, legal.front(), legal);
    std::erase_if(ranked, [&](const Plan& plan) { return valueOf(plan) != chosen; });
  }
  /// Says that the kernel takes a constant of its anchor in these forms, in place of loading it element by element.
  void pack(const std::vector<Packing>& forms);
  /// It outlives the decider.
  void estimate(Estimate cycles) { cycles_ = std::move(cycles); }
  /// For a generator that is not named after the kind of its group.
  void name(std::string generator) { generator_ = std::move(generator); }

  Decision finish(std::shared_ptr<const Design> design) &&;

 private:
  Sizes sizes_;
  Chooser chooser_;
  std::string generator_;
  std::vector<Choice> choices_;
  std::vector<Packing> packings_;
  /// One entry for each load of a constant that no packing serves.
  Values unpacked_;
  Estimate cycles_;
};

}  // namespace ingot::kernel
