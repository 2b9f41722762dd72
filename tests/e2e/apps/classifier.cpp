// What only some ports have: labels, a default, an open rank.
#include <classifier.hpp>
#include <string>

#include "require.h"

int main() {
  const ingot::classifier::Model model;
  ingot::classifier::Session session(model);
  const float scores[] = {1, 0, 0, 1};
  ingot::classifier::Inputs inputs;
  inputs.x = {scores, {2, 2}};
  ingot::classifier::Outputs outputs;
  const ingot_port& port = *ingot_model_output(model.handle(), 0);
  REQUIRE(port.label_role == INGOT_LABELS_OF_ELEMENTS && port.label_count == 2);
  const auto labelOf = [&](int row) { return std::string(port.labels[outputs.label.data[row]]); };
  REQUIRE(session.run(inputs, outputs).ok() && labelOf(0) == "no" && labelOf(1) == "yes");

  const float bias[] = {0, 5};
  inputs.bias = {bias, {2}};
  inputs.x.shape = {1, 2};
  REQUIRE(session.run(inputs, outputs).ok() && labelOf(0) == "yes");
  REQUIRE(ingot_model_output(model.handle(), 1)->has_open_rank != 0);
  REQUIRE(outputs.sums.shape[0] == 1 && outputs.sums.shape[1] == 2 && outputs.sums.data[1] == 5);
}
