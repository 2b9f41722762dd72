// Greedy generation through the C API: the prompt in one call, then one token a call. The session keeps the cache.
#include <ingot/ingot.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

namespace {

void require(ingot_status status) {
  if (status == INGOT_OK) return;
  std::fprintf(stderr, "%s\n", ingot_last_error());
  std::exit(1);
}

ingot_tensor rowOf(std::vector<int64_t>& values) {
  ingot_tensor row{};
  row.struct_size = sizeof row;
  row.type = INGOT_INT64;
  row.rank = 2;
  row.shape[0] = 1;
  row.shape[1] = static_cast<int64_t>(values.size());
  row.data = values.data();
  return row;
}

/// Feeds the tokens, and gives the likeliest next one.
int64_t nextToken(ingot_session* session, std::vector<int64_t> tokens) {
  const int64_t seen = ingot_session_length(session);
  std::vector<int64_t> mask(seen + tokens.size(), 1);
  std::vector<int64_t> positions(tokens.size());
  std::iota(positions.begin(), positions.end(), seen);
  const ingot_tensor inputs[] = {rowOf(tokens), rowOf(mask), rowOf(positions)};
  ingot_tensor logits{};
  logits.struct_size = sizeof logits;
  require(ingot_session_run(session, inputs, 3, &logits, 1));
  const int64_t vocabulary = logits.shape[2];
  const float* last = static_cast<const float*>(logits.data) + ((logits.shape[1] - 1) * vocabulary);
  return std::max_element(last, last + vocabulary) - last;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) {
    std::fputs("usage: generate PACKAGE COUNT TOKEN...\n", stderr);
    return 2;
  }
  const auto number = [](const char* digits) { return std::strtoll(digits, nullptr, 10); };
  ingot_model_options options{};
  options.struct_size = sizeof options;
  options.folder = argv[1];
  ingot_model* model = nullptr;
  require(ingot_model_load(&options, &model));
  ingot_session* session = nullptr;
  require(ingot_session_create(model, nullptr, &session));

  std::vector<int64_t> tokens(argc - 3);
  std::transform(argv + 3, argv + argc, tokens.begin(), number);
  for (auto left = number(argv[2]); left > 0; --left) {
    tokens = {nextToken(session, tokens)};
    std::printf("%lld\n", static_cast<long long>(tokens[0]));
  }
  ingot_session_release(session);
  ingot_model_release(model);
}
