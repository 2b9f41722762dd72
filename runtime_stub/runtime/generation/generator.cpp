#include "generator.hpp"

#include <algorithm>
#include <cinttypes>

#include "../failure.hpp"

namespace ingot::runtime_v1 {
namespace {

constexpr int64_t kUsualSlots = 32;
constexpr int64_t kMostSlots = 1 << 16;
/// A chunk's activations stay in a core's cache, or else fill a GPU.
constexpr int64_t kChunkOnHost = 256;
constexpr int64_t kChunkOnGpu = 2048;
/// What the caches may take beyond the needs of the sequences at hand, to keep earlier ones for their next turns.
constexpr double kSpareBytes = 256 << 20;

int64_t settingOf(int32_t given, const char* name, int64_t usual, int64_t most) {
  if (given < 0 || given > most)
    fail(INGOT_INVALID_ARGUMENT, "%s must be from 0 to %" PRId64 ", not %d", name, most, given);
  return given > 0 ? given : usual;
}

PackageFile generationFile(const ingot_model_options& options) try {
  return {options, format::kGenerationFile, options.schedule, options.schedule_bytes};
} catch (const Failure& failure) {
  if (failure.status == INGOT_BAD_PACKAGE)
    extendFailureMessage("; a generator needs a decoder that was compiled with --kv-cache");
  throw;
}

}  // namespace

const format::Generation& Generator::settingsIn(const PackageFile& file) {
  const auto& settings = *reinterpret_cast<const format::Generation*>(file.data());
  if (file.size() < sizeof settings || settings.magic != format::kGenerationMagic ||
      settings.checksum != checksumOf(settings) || settings.stopCount > format::kMostStopTokens) {
    fail(INGOT_BAD_PACKAGE, "%s is cut off or damaged", file.path());
  }
  if (settings.version > format::kGenerationVersion) {
    fail(INGOT_BAD_PACKAGE, "%s has format version %u, and this runtime reads versions up to %u", file.path(),
         settings.version, format::kGenerationVersion);
  }
  if (settings.refusal[0] != 0)
    fail(INGOT_BAD_PACKAGE, "the model cannot generate: %.*s", static_cast<int>(sizeof settings.refusal),
         settings.refusal);
  return settings;
}

std::shared_ptr<const Model> Generator::loadSteps(const PackageFile& file, ingot_model_options options) {
  options.schedule = file.data() + sizeof(format::Generation);
  options.schedule_bytes = file.size() - sizeof(format::Generation);
  auto model = std::make_shared<const Model>(options, file.path());
  if (model->inputCount() < format::kFirstCache)
    fail(INGOT_BAD_PACKAGE, "%s does not hold a generator's steps", file.path());
  return model;
}

Generator::Generator(const ingot_model_options& model, const ingot_session_options* session,
                     const ingot_generator_options& options)
    : file_(generationFile(model)),
      settings_(settingsIn(file_)),
      model_(loadSteps(file_, model)),
      session_(newSession(model_, session), ingot_session_release),
      slots_(*model_, session_->session),
      step_(*model_, *session_),
      mostSlots_(settingOf(options.slots, "slots", kUsualSlots, kMostSlots)),
      chunk_(
          std::min(settingOf(options.chunk, "chunk", model_->device().isHost() ? kChunkOnHost : kChunkOnGpu, INT32_MAX),
                   settings_.longestChunk)) {
  defaults_.struct_size = sizeof defaults_;
  defaults_.max_new_tokens = settings_.maxNewTokens;
  defaults_.stop = settings_.stops;
  defaults_.stop_count = settings_.stopCount;
  defaults_.temperature = settings_.temperature;
  defaults_.top_k = settings_.topK;
  defaults_.top_p = settings_.topP;
  defaults_.repetition_penalty = settings_.repetitionPenalty;
  const ingot_port* const encoding = settings_.takesEncoding != 0 ? &model_->inputs()[format::kEncoding] : nullptr;
  info_ = {sizeof info_,
           &defaults_,
           settings_.vocabulary,
           settings_.context,
           settings_.takesRows,
           encoding,
           &model_->device().description(),
           session_.get(),
           0,
           0};
}

int64_t Generator::add(const ingot_request& request) {
  Sequence sequence(request, settings_, info_.encoding);
  const auto isTwin = [&](const Sequence& other) { return other.key == sequence.key; };
  const auto twin =
      sequence.temperature > 0 ? std::find_if(sequences_.rbegin(), sequences_.rend(), isTwin) : sequences_.rend();
  sequence.twins = twin != sequences_.rend() ? twin->twins + 1 : 0;
  sequence.number = nextNumber_;
  sequences_.push_back(std::move(sequence));
  ++info_.pending;
  return nextNumber_++;
}

void Generator::drop(int64_t number) {
  const auto found =
      std::find_if(sequences_.begin(), sequences_.end(), [&](const Sequence& each) { return each.number == number; });
  if (found == sequences_.end()) return;
  if (found->slot != Sequence::kWaiting) slots_[found->slot].isTaken = false;
  sequences_.erase(found);
  --info_.pending;
}

void Generator::reset() {
  sequences_.clear();
  info_.pending = 0;
  areEventsTaken_ = true;
  for (Slot& slot : slots_.all()) slot = {};
  if (slots_.bytesFor(slots_.room()) > kSpareBytes) slots_.release();
}

const std::vector<ingot_event>& Generator::step() {
  model_->device().requireNotInherited();
  if (std::exchange(areEventsTaken_, false)) {
    events_.clear();
    messages_.clear();
  }
  admit(makeRoom());
  feedPrompts();
  feedTokens();
  areEventsTaken_ = true;
  return events_;
}

/// If memory runs out, the last ones wait. If there is too little for those that have begun, the longest fails.
int64_t Generator::makeRoom() {
  for (auto next = sequences_.begin(); next != sequences_.end();) {
    if (const Sequence& sequence = *next++; sequence.allowance == 0)
      end(sequence, INGOT_NO_TOKEN, INGOT_MAX_NEW_TOKENS);
  }
  for (int64_t count = mostSlots_;;) {
    count = std::min(count, info_.pending);
    try {
      makeRoomFor(count);
      return count;
    } catch (const Failure& failure) {
      if (failure.status != INGOT_OUT_OF_RESOURCES || count == 0) throw;
      const auto waits = [](const Sequence& each) { return each.slot == Sequence::kWaiting; };
      const auto begun = std::max<int64_t>(
          std::distance(sequences_.begin(), std::find_if(sequences_.begin(), sequences_.end(), waits)), 1);
      const auto isShorter = [](const Sequence& a, const Sequence& b) { return a.length() < b.length(); };
      if (count <= begun)
        end(*std::max_element(sequences_.begin(), std::next(sequences_.begin(), begun), isShorter), INGOT_NO_TOKEN,
            INGOT_FAILED);
      count = std::max(begun, count / 2);
    }
  }
}

/// It grows by more than they need, since growing copies every cache.
void Generator::makeRoomFor(int64_t count) {
  constexpr int64_t kTokensAhead = 256;
  const Slots::Room room = slots_.room();
  Slots::Room needed{count};
  int64_t wanted = 0;
  int64_t newcomers = 0;
  auto each = sequences_.begin();
  for (int64_t k = 0; k < count; ++k, ++each) {
    needed = {std::max<int64_t>(needed.slots, each->slot + 1), std::max(needed.tokens, each->length()),
              std::max(needed.frames, each->frames)};
    wanted = std::max(wanted, each->length() + std::min(each->allowance, kTokensAhead));
    newcomers += each->slot == Sequence::kWaiting && slotToExtend(*each) == nullptr ? 1 : 0;
  }
  for (const Slot& slot : slots_.all()) newcomers -= slot.isTaken || slot.length() > 0 ? 0 : 1;
  // A newcomer is better off in a slot of its own than in one that another conversation may come back to.
  const int64_t slots =
      newcomers > 0 ? std::min(std::max(room.slots + newcomers, 2 * room.slots), mostSlots_) : room.slots;
  if (room.holds(needed) && slots == room.slots) return;
  const int64_t tokens = std::min(
      alignUp(needed.tokens > room.tokens ? std::max(wanted, room.tokens * 3 / 2) : wanted, 64), settings_.context);
  const Slots::Room least{needed.slots, tokens, needed.frames};
  const Slots::Room ample{std::max(slots, needed.slots), std::max(tokens, room.tokens),
                          std::max(needed.frames, room.frames)};
  try {
    if (slots_.bytesFor(ample) <= slots_.bytesFor(least) + kSpareBytes) return slots_.resize(ample);
  } catch (const Failure& failure) {
    if (failure.status != INGOT_OUT_OF_RESOURCES) throw;
  }
  if (!room.holds(needed)) slots_.resize(least);
}

/// The prompt's last token is always fed, for its logits.
int64_t Generator::reusableIn(const Slot& slot, const Sequence& sequence) const {
  if (std::max(slot.length(), sequence.length()) > settings_.longestSplit) return 0;
  const int64_t common =
      std::mismatch(slot.tokens.begin(), slot.tokens.end(), sequence.tokens.begin(), sequence.tokens.end() - 1).first -
      slot.tokens.begin();
  return settings_.rewinds != 0 || common == slot.length() ? common : 0;
}

/// The free slot that has the most of its prompt, unless that would lose more than it saves.
Slot* Generator::slotToExtend(const Sequence& sequence) {
  Slot* best = nullptr;
  int64_t kept = 0;
  for (Slot& slot : slots_.all()) {
    const int64_t reusable = slot.isTaken ? 0 : reusableIn(slot, sequence);
    if (reusable <= kept || 2 * reusable < slot.length()) continue;
    best = &slot;
    kept = reusable;
  }
  return best;
}

void Generator::take(Slot& slot, Sequence& sequence) {
  slot.tokens.resize(reusableIn(slot, sequence));
  slot.isTaken = true;
  slot.lastUser = sequence.number;
  sequence.slot = static_cast<int32_t>(&slot - slots_.all().data());
}

/// Those that extend a slot choose first. Each other takes the one that has been free the longest.
void Generator::admit(int64_t count) {
  const auto last = std::next(sequences_.begin(), count);
  for (auto each = sequences_.begin(); each != last; ++each) {
    if (Slot* const slot = each->slot == Sequence::kWaiting ? slotToExtend(*each) : nullptr) take(*slot, *each);
  }
  const auto isFreer = [](const Slot& a, const Slot& b) {
    return std::pair(a.isTaken, a.lastUser) < std::pair(b.isTaken, b.lastUser);
  };
  for (auto each = sequences_.begin(); each != last; ++each) {
    if (each->slot == Sequence::kWaiting)
      take(*std::min_element(slots_.all().begin(), slots_.all().end(), isFreer), *each);
  }
}

/// A prompt is cut into the same chunks whatever runs beside it.
void Generator::feedPrompts() {
  int64_t budget = chunk_;
  for (auto next = sequences_.begin(); next != sequences_.end() && next->slot != Sequence::kWaiting && budget > 0;) {
    Sequence& sequence = *next++;
    Slot& slot = slots_[sequence.slot];
    const bool isWhole = sequence.length() > settings_.longestSplit && slot.length() <= settings_.longestSplit;
    if (isWhole) slot.tokens.clear();
    if (unfedIn(sequence) == 1 && !isWhole) continue;
    const int64_t count = isWhole ? sequence.length() : std::min(unfedIn(sequence), chunk_);
    budget -= count;
    feed({&sequence}, count);
  }
}

void Generator::feedTokens() {
  std::vector<Sequence*> rows;
  for (auto each = sequences_.begin(); each != sequences_.end() && each->slot != Sequence::kWaiting; ++each) {
    const bool crosses = slots_[each->slot].length() == settings_.longestSplit;
    if (unfedIn(*each) == 1 && !crosses) rows.push_back(&*each);
  }
  if (settings_.takesRows != 0 && !rows.empty()) return feed(rows, 1);
  for (Sequence* row : rows) feed({row}, 1);
}

void Generator::feed(const std::vector<Sequence*>& rows, int64_t count) {
  try {
    const std::vector<int32_t>& tokens = step_.run(rows, count, slots_);
    info_.fed += count * static_cast<int64_t>(rows.size());
    for (size_t k = 0; k < rows.size(); ++k) {
      if (unfedIn(*rows[k]) == 0) accept(*rows[k], tokens[k]);
    }
  } catch (const Failure& failure) {
    if (failure.status != INGOT_BAD_INPUT) throw;
    if (rows.size() == 1) return end(*rows[0], INGOT_NO_TOKEN, INGOT_FAILED);
    // The model has refused some row, and only that one should suffer.
    for (Sequence* row : rows) feed({row}, count);
  }
}

void Generator::accept(Sequence& sequence, int32_t token) {
  if (token == INGOT_NO_TOKEN) {
    setFailureMessage("the model's logits are not numbers");
    return end(sequence, token, INGOT_FAILED);
  }
  if (std::count(sequence.stops.begin(), sequence.stops.end(), token) > 0)
    return end(sequence, INGOT_NO_TOKEN, INGOT_STOP_TOKEN);
  sequence.append(token);
  if (--sequence.allowance == 0) return end(sequence, token, INGOT_MAX_NEW_TOKENS);
  if (sequence.length() <= settings_.context)
    return events_.push_back({sequence.number, token, INGOT_GOES_ON, nullptr});
  setFailureMessage("");
  extendFailureMessage("the context is full: it holds %" PRId64 " tokens", settings_.context);
  end(sequence, token, INGOT_FAILED);
}

void Generator::end(const Sequence& sequence, int32_t token, int32_t reason) {
  const char* const message = reason == INGOT_FAILED ? messages_.emplace_back(failureMessage()).c_str() : nullptr;
  events_.push_back({sequence.number, token, reason, message});
  drop(sequence.number);
}

}  // namespace ingot::runtime_v1
