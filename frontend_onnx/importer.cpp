#ifndef __clang__
// gcc 15 warns, wrongly, about copying a variant that holds a string.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include "frontend_onnx/importer.hpp"

#include "compiler/graph/size_inference.hpp"
#include "frontend_onnx/census.hpp"
#include "frontend_onnx/last_position.hpp"
#include "frontend_onnx/regions.hpp"
#include "frontend_onnx/scope.hpp"
#include "frontend_onnx/signature.hpp"

namespace ingot {
namespace frontend {
namespace {

void refuseUnsupportedOperators(const Model& model, const SuppliedOperators& supplied) {
  const auto entry = [](const UnsupportedOperator& each) {
    return text(quote(each.name), " (", each.count, each.count == 1 ? " node)" : " nodes)");
  };
  if (const Names entries = mapped(takeCensus(model, supplied.names).unsupported, entry); !entries.empty()) {
    throw UserError("unsupported operators: " + join(entries),
                    "export the model without them, or supply them as docs/plans.md shows; docs/operators.md lists "
                    "what is supported");
  }
}

/// One for each of the main graph's inputs.
Data argumentsFor(Import& import, const ImportOptions& options, const Signature& signature, const Values& parameters) {
  const GraphDef& graph = import.model.graph;
  std::map<std::string, Datum> given;
  for (const auto& [name, tensor] : options.constants)
    given[name] = Array(import.builder, import.builder.constant(tensor));
  for (size_t k = 0; k < parameters.size(); ++k) {
    given[signature.inputs[k].name] = Array(import.builder, parameters[k]);
    import.inputNames[parameters[k]] = signature.inputs[k].name;
    if (const auto output = successorOf(signature.inputs[k].name, graph, options))
      import.states[parameters[k]] = *output;
  }
  for (const auto& [name, place] : signature.dimensions)
    import.dimensions[name] = parameters[place.first].shape()[place.second];
  Data arguments;
  for (const ValueDef& input : graph.inputs) arguments.push_back(given[input.name]);
  return arguments;
}

Names refusalsIn(const Model& model, const ImportOptions& options) {
  const Signature signature = signatureOf(model.graph, options);
  Builder builder;
  const Values parameters = mapped(counting(signature.inputs.size()), [&](size_t k) {
    return builder.input(signature.inputs[k], {signature.types[k], signature.inputs[k].shape});
  });
  Import import{model, builder, options.supplied};
  return Scope(import).refusalsIn(model.graph, argumentsFor(import, options, signature, parameters));
}

Graph finished(Builder& builder, const GraphDef& main, const Results& results, const ImportOptions& options) {
  const Names names = mapped(main.outputs, [](const ValueDef& output) { return output.name; });
  if (options.lastLogits && !contains(names, std::string(kLogits))) {
    throw UserError(text("--last-logits finds no output ", quote(kLogits), " among ", join(mapped(names, quote))),
                    "give the output that name, or drop the flag");
  }
  Interface interface;
  for (const auto& [k, rank] : results.ranks) interface.ranks[names[k]] = rank;
  const auto outputAt = [&](size_t k) -> Value {
    if (const auto* labelled = std::get_if<Labelled>(&results.data[k])) {
      interface.labels[names[k]] = labelled->labels;
      return labelled->values;
    }
    const auto* tensor = std::get_if<Array>(&results.data[k]);
    if (tensor == nullptr) throw UserError(text("output ", quote(names[k]), ": only tensors can be outputs"));
    return options.lastLogits && names[k] == kLogits ? lastPositionOf(builder, *tensor) : Value(*tensor);
  };
  Graph graph = builder.finish(names, mapped(counting(names.size()), outputAt));
  graph.interface = std::move(interface);
  return graph;
}

Graph buildGraph(const Model& model, const ImportOptions& options) {
  const Signature signature = signatureOf(model.graph, options);
  const auto build = [&](Builder& builder, const Values& parameters) {
    Import import{model, builder, options.supplied};
    import.fullAccuracy = options.fullAccuracy;
    import.avoidsDoubles = options.avoidsDoubles;
    const Results results = Scope(import).lower(model.graph, argumentsFor(import, options, signature, parameters));
    return finished(builder, model.graph, results, options);
  };
  Names states;
  for (const Input& input : signature.inputs) {
    if (successorOf(input.name, model.graph, options)) states.push_back(input.name);
  }
  Graph graph = buildInferringSizes(signature.inputs, signature.types, build, states);
  for (const auto& [name, place] : signature.dimensions)
    graph.dimensions[name] = graph.inputs[place.first].shape[place.second];
  graph.interface.defaults = signature.defaults;
  graph.interface.fixedInputs = signature.fixedInputs;
  graph.interface.metadata = model.metadata;
  return graph;
}

}  // namespace
}  // namespace frontend

Graph importModel(const ModelSource& file, const ImportOptions& options) {
  try {
    frontend::Model model = frontend::readModel(file);
    if (model.graph.outputs.empty()) throw UserError("the model has no outputs");
    frontend::refuseUnsupportedOperators(model, options.supplied);
    frontend::carveRegions(model.graph, options.regions);
    return frontend::buildGraph(model, options);
  } catch (const frontend::OpenRank& open) {
    throw open.refusal.within(file.name());
  } catch (UserError& error) {
    error = error.within(file.name());
    throw;
  }
}

ModelSurvey surveyModel(const ModelSource& file, const SuppliedOperators& supplied) {
  try {
    return frontend::takeCensus(frontend::readModel(file), supplied.names);
  } catch (const UserError& error) {
    throw error.within(file.name());
  }
}

std::vector<NodeSupport> judgeNodes(const ModelSource& file, const ImportOptions& options) {
  try {
    const frontend::Model model = frontend::readModel(file);
    // A model past the limits is refused whole, before anything expands it.
    frontend::takeCensus(model, options.supplied.names);
    const frontend::Names refusals = frontend::refusalsIn(model, options);
    return mapped(counting(refusals.size()), [&](size_t k) {
      const frontend::NodeDef& node = model.graph.nodes[k];
      const auto lacking = frontend::unsupportedIn(model, node, options.supplied.names);
      return NodeSupport{
          node.name, node.qualifiedType(),
          lacking.empty() ? refusals[k] : text("the operator ", quote(lacking[0].name), " is not supported")};
    });
  } catch (const UserError& error) {
    throw error.within(file.name());
  }
}

}  // namespace ingot
