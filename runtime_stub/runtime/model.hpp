#pragma once

#include <ingot/ingot.h>

#include <vector>

#include "device.hpp"
#include "package_file.hpp"
#include "schedule_file.hpp"

namespace ingot::runtime_v1 {

/// A loaded package, whose files belong together and whose code runs on this machine.
class Model {
 public:
  explicit Model(const ingot_model_options& options, const char* scheduleName = format::kScheduleFile);

  const ScheduleFile& schedule() const { return schedule_; }
  const Device& device() const { return *device_; }
  /// By buffer. Only those of weights are set.
  const std::vector<Address>& addresses() const { return addresses_; }
  /// How many the caller sees. Those of states follow.
  uint32_t inputCount() const { return schedule_.root().inputs.count - schedule_.root().states.count; }
  uint32_t outputCount() const { return schedule_.root().outputs.count - schedule_.root().states.count; }
  const std::vector<ingot_port>& inputs() const { return inputs_; }
  const std::vector<ingot_port>& outputs() const { return outputs_; }

 private:
  void checkWeights() const;
  void placeWeights();
  void readNotes();
  std::vector<ingot_port> describe(format::List<format::Port> ports) const;

  ScheduleFile schedule_;
  std::unique_ptr<Device> device_;
  PackageFile weights_;
  std::vector<Block> uploads_;
  std::vector<Address> addresses_;
  std::vector<ingot_port> inputs_;
  std::vector<ingot_port> outputs_;
  // What those point to.
  std::vector<ingot_tensor> fallbacks_;
  std::vector<const char*> labels_;
};

}  // namespace ingot::runtime_v1
