#pragma once

#include <ingot/ingot.h>

#include <atomic>
#include <memory>
#include <vector>

#include "draws.hpp"
#include "given_structs.hpp"
#include "memory.hpp"
#include "model.hpp"
#include "pace.hpp"
#include "sizes.hpp"

namespace ingot::runtime_v1 {

/// Gets each launch in the queue's place. Ingot's tools use it to look into a kernel's buffers.
class Interceptor {
 public:
  virtual void launch(const format::Launch& launch, const Address* addresses, const Sizes& sizes) = 0;

 protected:
  ~Interceptor() = default;
};

/// The sizes and the memory of one call at a time.
class Session {
 public:
  Session(std::shared_ptr<const Model> model, const ingot_session_options& options);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { queue_->abandon(Queue::Faults::Forget); }

  int32_t threads() const { return threads_; }
  const Device& device() const { return device_; }
  Queue& queue() { return *queue_; }
  void intercept(Interceptor* interceptor) { interceptor_ = interceptor; }
  void inferShapes(Inputs inputs, Outputs outputs);
  /// Leaves work in the queue only if it need not wait and every tensor is on a GPU.
  void run(Inputs inputs, Outputs outputs, bool mustWait);
  /// Fails if any of the work in the queue did.
  void wait();
  /// After a failure: leaves nothing running. The faults of calls that were enqueued earlier are still to be reported.
  void recover() noexcept;
  void setQueue(void* queue, bool mustWait);
  void setSeed(uint64_t seed) { draws_.seed(seed); }
  void fillWithZeros(Address address, int64_t bytes);
  void releaseMemory();
  int64_t length() const;
  void rewind(int64_t length);
  int64_t arenaBytes(Inputs inputs);
  void setArena(void* arena, size_t bytes);

 private:
  /// What the session knows of a state.
  struct Kept {
    int64_t shape[INGOT_MAX_RANK];
    int64_t capacity;
  };
  struct StateView {
    const format::State& layout;
    const format::Port& input;
    const format::Port& output;
    /// Among the inputs.
    uint32_t position;
    Kept& kept;
  };
  /// A state as rows, each a run of entries along its axis.
  struct Rows {
    int64_t count;
    int64_t entryBytes;
  };

  // session.cpp: the course of a call.
  void bindShapes(Inputs inputs);
  void bindRandomKey();
  void stopIfCancelled();
  int64_t startInArena(const format::Placement& placement) const;
  int64_t measureArena();
  void layOutArena();
  void layOutLevels();
  void releaseArena();
  Address reserve(Block& block, const Memory& memory, int64_t bytes, format::Storage storage = {});

  // outputs.cpp: where results go.
  void describe(const format::Port& port, ingot_tensor& output) const;
  void dropLeadingAxes(Outputs outputs) const;
  void requireRoom(const format::Port& port, const ingot_tensor& output) const;
  void placeOutput(size_t position, Outputs outputs);
  void deliverOutputs(Outputs outputs);

  // inputs.cpp: what a call accepts.
  const ingot_tensor& inputOrFallback(Inputs inputs, size_t position) const;
  void bindShape(uint32_t position, const ingot_tensor& input);
  void bindSize(uint32_t position, uint32_t axis, int64_t size);
  void bindData(const format::Port& port, const ingot_tensor& input);
  bool isOnGpu(const ingot_tensor& tensor) const { return tensor.location == INGOT_DEVICE && !device_.isHost(); }
  Address addressOf(const ingot_tensor& tensor) const;
  bool kernelsReach(const ingot_tensor& tensor) const;
  void requireUsable(const char* role, const format::Port& port, const ingot_tensor& tensor, int64_t bytes) const;
  bool overlapsAnInput(Address address, int64_t bytes) const;

  // state.cpp: what stays between calls.
  StateView stateAt(uint32_t number);
  static Rows rowsOf(const StateView& state);
  void requireSoundState() const;
  void releaseMemoryButState();
  void bindStateShapes();
  void bindCapacities();
  void requireKeepable(const StateView& state) const;
  void repackState(const StateView& state, int64_t length, int64_t capacity);
  void placeStates();
  void checkNewStates();
  void keepNewStates();

  // replay.cpp: the steps.
  void replay(format::List<format::Step> steps);
  void perform(const format::Launch& launch);
  void perform(const format::Copy& copy);
  void perform(const format::Check& check) const;
  void perform(const format::Read& read);
  void perform(const format::Assign& assign);
  void perform(const format::Allocate& allocate);
  void perform(const format::If& branch);
  void perform(const format::While& loop);

  std::shared_ptr<const Model> model_;
  const Device& device_;
  const ScheduleFile& schedule_;
  const format::Root& root_;
  Sizes sizes_;
  int32_t threads_;
  std::unique_ptr<Queue> queue_;
  void* givenQueue_ = nullptr;
  /// Whether the call at hand ends by waiting, and whether any call has returned since the last wait without.
  bool callWaits_ = false;
  bool hasEnqueued_ = false;
  Interceptor* interceptor_ = nullptr;
  format::Slot randomKey_ = format::kNone;
  Draws draws_;
  Pace pace_;

  /// By buffer: where it is in this call, where in the arena it ends, and its own memory if it needs any.
  std::vector<Address> addresses_;
  std::vector<int64_t> arenaEnds_;
  std::vector<Block> blocks_;
  /// By output: the memory that it uses while its last value is being read as an input.
  std::vector<Block> spares_;
  /// By output: where the host gets it from a GPU, unless the caller gives a buffer.
  std::vector<Block> hostCopies_;
  Block ownArena_;
  std::vector<Block> levels_;
  /// The application's arena, if it gives one.
  void* givenArena_ = nullptr;
  size_t givenArenaBytes_ = 0;
  bool arenaIsLaidOut_ = false;

  std::vector<Kept> kept_;
  bool hasState_ = false;
  /// The length before the calls that are not known to have succeeded, and whether one of those has failed.
  int64_t soundLength_ = 0;
  bool isSpoiled_ = false;
  Block zeros_;

  /// What a step is about to give to symbols.
  std::vector<int64_t> values_;
};

/// `options` may be null.
ingot_session* newSession(const std::shared_ptr<const Model>& model, const ingot_session_options* options);

}  // namespace ingot::runtime_v1

struct ingot_session {
  ingot::runtime_v1::Session session;
  /// The generation of the process whose thread is using it, or 0.
  std::atomic<uint32_t> user{0};
  std::vector<ingot_tensor> spareInputs{};
  std::vector<ingot_tensor> spareOutputs{};
};
