// Products on matrix units that a copy engine feeds.
//
// Workgroups stay for tile after tile. One thread, the producer, keeps a ring of steps filled, and runs on into the
// next tile while the consumers finish this one. Each stage has a barrier that says "full" and one that says "empty".
// In a cluster, each producer loads a part of the right operand for all, so a stage is empty only when it is so
// everywhere.
#include <algorithm>
#include <optional>

#include "tensor/src/product/matrix_part.hpp"

namespace giz::tensor::product {
namespace {

/// Outputs leave through workgroup memory in boxes of this size, two for each consumer in turn.
constexpr int box_rows = 64, box_columns = 64, boxes_in_turn = 2;

bool stores_boxes(const MatrixUnit& unit, const Form& form) {
  return unit.reads_shared && form.epilogue.aligned && size_of(form.output()) == 2;
}

/// A role's place in the ring.
class Cursor {
 public:
  Cursor(Builder& k, int stages) : stages_(stages), stage_(k.variable(0)), lap_(k.variable(0)) {}

  [[nodiscard]] Value stage() const { return stage_.get(); }
  [[nodiscard]] Value parity() const { return lap_.get(); }
  void advance() const {
    const Value next = stage() + 1, wraps = next == stages_;
    lap_.set(lap_ ^ cast(wraps, DType::i32));
    stage_.set(select(wraps, 0, next));
  }

 private:
  int stages_;
  Variable stage_, lap_;
};

/// Loads one operand's steps, in pieces that the `sharers` of a cluster divide among them.
class Feed {
 public:
  Feed(Builder& k, const Frame& frame, const OperandParameters& operand, const OperandRing& ring, int depth,
       int sharers)
      : k_(k), frame_(frame), operand_(operand), ring_(ring), depth_(depth), sharers_(sharers) {
    const bool along_depth = operand.major == Major::depth;
    piece_ = std::min(along_depth ? ring.halves() * ring.width() / sharers : OperandRing::panel_width, ring.width());
    const Value &rows = along_depth ? operand.outer : frame.depth, &columns = along_depth ? frame.depth : operand.outer;
    view_ = k.tiled_view(operand.memory, {operand.batch_sizes[0], operand.batch_sizes[1], rows, columns},
                         {operand.batch_strides[0], operand.batch_strides[1], operand.pitch},
                         {1, 1, along_depth ? piece_ : depth, along_depth ? depth : piece_}, ring.swizzle());
  }

  /// Where one of this workgroup's pieces comes from and goes to, for a whole tile.
  struct Piece {
    std::array<Value, 2> batch;
    Value outer, offset;
  };

  [[nodiscard]] std::vector<Piece> pieces(const Value& batch, const Value& outer_start) const {
    const Value rank = k_.block() & (sharers_ - 1);
    std::vector<Piece> mine;
    for (int first = 0; first < ring_.halves() * ring_.width(); first += sharers_ * piece_) {
      const Value start = rank * piece_ + first;
      const auto [half, within] = divide(start, ring_.width());
      mine.push_back({frame_.batch_of(operand_, batch, half), outer_start + within, start * depth_});
    }
    return mine;
  }

  void load(const std::vector<Piece>& pieces, const Value& depth_start, const ArrivalBarriers& full,
            const Value& stage) const {
    const bool along_depth = operand_.major == Major::depth;
    for (const auto& [batch, outer, offset] : pieces) {
      view_.tensor_load(ring_.memory(), ring_.first(stage) + offset,
                        {batch[0], batch[1], along_depth ? outer : depth_start, along_depth ? depth_start : outer},
                        full, stage, sharers_ > 1 ? Delivery::cluster : Delivery::workgroup);
    }
  }

 private:
  Builder& k_;
  const Frame& frame_;
  const OperandParameters& operand_;
  const OperandRing& ring_;
  int depth_, sharers_, piece_ = 0;
  TiledView view_;
};

/// Hands a consumer's outputs to the copy engine, which writes whole lines and leaves out what lies past the edges.
class BoxWriter {
 public:
  BoxWriter(Builder& k, const Frame& frame, const MatrixUnit& unit, const Form& form, const Tiling& tiling)
      : k_(k),
        frame_(frame),
        threads_(unit.threads),
        part_rows_(tiling.part_rows),
        columns_(std::min(box_columns, tiling.part_columns / form.epilogue.halves)),
        turn_(k.variable(0)) {
    const auto swizzle = static_cast<Swizzle>(columns_ * size_of(form.output()));
    boxes_ = k.shared(form.output(), std::int64_t{tiling.parts()} * boxes_in_turn * box_rows * columns_, swizzle);
    view_ = k.tiled_view(frame.output, {frame.batches, frame.m, frame.n},
                         {frame.output_batch_stride, frame.output_row_stride}, {1, box_rows, columns_}, swizzle);
  }

  void write(const MatrixPart& part, const Value& consumer, const Corner& corner) const {
    const Value top = corner.row + part.row(), left = corner.column + part.column();
    const Value thread_row = part.thread_row(), thread_column = part.thread_column();
    const Value first_row = top + thread_row, first_column = left + thread_column;
    const Value in_box = thread_row * columns_ + thread_column;
    const std::vector<MatrixPart::Run> runs = part.runs();
    for (int row = 0; row < part_rows_; row += box_rows) {
      for (int column = 0; column < part.columns(); column += columns_) {
        const Value box = (consumer * boxes_in_turn + turn_) * (box_rows * columns_), first = box + in_box;
        for (const auto& [offset, sums] : runs) {
          const int down = offset.row - row, across = offset.column - column;
          if (down < 0 || down >= box_rows || across < 0 || across >= columns_) continue;
          const Value output_row = first_row + offset.row,
                      outputs = frame_.finish(output_row, first_column + offset.column, sums);
          boxes_.store(first + (down * columns_ + across), outputs);
        }
        send(box, {corner.batch, top + row, left + column});
      }
    }
  }

  /// The workgroup's memory must outlast the last box.
  void drain() const {
    k_.when(is_leader(), [&] { k_.await_tensor_stores(); });
  }

 private:
  [[nodiscard]] Value is_leader() const { return (k_.thread() & (threads_ - 1)) == 0; }

  /// One barrier says both that this box is written and that the other has been read, and can be written next.
  void send(const Value& box, List<Operand> corner) const {
    k_.publish_shared();
    drain();
    k_.barrier_among(threads_);
    k_.when(is_leader(), [&] { view_.tensor_store(boxes_, box, corner); });
    turn_.set(turn_ ^ 1);
  }

  Builder& k_;
  const Frame& frame_;
  int threads_, part_rows_, columns_;
  Variable turn_;
  Memory boxes_;
  TiledView view_;
};

class StreamedKernel {
 public:
  StreamedKernel(Builder& k, const Target& target, const MatrixUnit& unit, const Form& form, const Tiling& tiling)
      : k_(k),
        target_(target),
        unit_(unit),
        tiling_(tiling),
        frame_(k, form, tiling),
        left_(k, form.dtype, form.left, tiling, tiling.rows, 1),
        right_(k, form.dtype, form.right, tiling, tiling.columns, form.epilogue.halves),
        left_feed_(k, frame_, frame_.left, left_, tiling.depth, 1),
        right_feed_(k, frame_, frame_.right, right_, tiling.depth, tiling.cluster),
        steps_(ceil_div(frame_.depth, tiling.depth)) {
    if (stores_boxes(unit, form)) writer_.emplace(k, frame_, unit, form, tiling);
    full_ = k.arrival_barriers(tiling.stages, 1);
    empty_ = k.arrival_barriers(tiling.stages, tiling.parts() * tiling.cluster);
  }

  void record() {
    // Three equal shares of the registers are too few for a large part, and far more than the producer needs.
    const bool shares_registers = target_.has_register_budgets && unit_.reads_shared && tiling_.parts() == 2;
    const Value role = divide(k_.subgroup(), unit_.threads / target_.subgroup_size).first;
    k_.await_grid();
    k_.when(
        role == tiling_.parts(),
        [&] {
          if (shares_registers) k_.set_registers(40);
          k_.when(thread_in_role() == 0, [&] { produce(); });
        },
        [&] {
          if (shares_registers) k_.set_registers(232);
          consume(role);
        });
    // No workgroup may end while another can still arrive at its barriers.
    if (tiling_.cluster > 1) k_.cluster_barrier();
  }

 private:
  [[nodiscard]] Value thread_in_role() const { return k_.thread() & (unit_.threads - 1); }

  template <class F>
  void for_each_tile(F body) const {
    const Value first = k_.block(), tiles = frame_.tiles();
    k_.loop(first, tiles, k_.blocks(), [&](const Value& tile) { body(frame_.corner(tile)); });
  }

  void produce() const {
    const Cursor cursor(k_, tiling_.stages);
    for_each_tile([&](const Corner& corner) {
      const std::vector<Feed::Piece> lefts = left_feed_.pieces(corner.batch, corner.row);
      const std::vector<Feed::Piece> rights = right_feed_.pieces(corner.batch, corner.column);
      k_.loop(0, steps_, 1, [&](const Value& step) {
        const Value stage = cursor.stage(), depth_start = step * tiling_.depth;
        empty_.await_phase(stage, cursor.parity() ^ 1);
        full_.arrive_expecting(stage, ring_bytes(tiling_) / tiling_.stages);
        left_feed_.load(lefts, depth_start, full_, stage);
        right_feed_.load(rights, depth_start, full_, stage);
        cursor.advance();
      });
    });
  }

  void release(const Value& stage) const {
    const Value rank = thread_in_role();
    k_.when(rank < tiling_.cluster,
            [&] { tiling_.cluster > 1 ? empty_.arrive_at(stage, rank) : empty_.arrive(stage); });
  }

  void consume(const Value& consumer) const {
    const Cursor cursor(k_, tiling_.stages);
    const MatrixPart part(k_, unit_, tiling_, right_.halves(), consumer);
    const Variable previous = k_.variable(0);
    for_each_tile([&](const Corner& corner) {
      k_.loop(0, steps_, 1, [&](const Value& step) {
        const Value stage = cursor.stage();
        full_.await_phase(stage, cursor.parity());
        part.multiply(left_, right_, stage, step > 0);
        // This step's multiplies stay in flight, so that the unit has work while the last step's stage is given back.
        k_.await_multiplies(right_.halves());
        k_.when(step > 0, [&] { release(previous.get()); });
        previous.set(stage);
        cursor.advance();
      });
      k_.await_multiplies();
      release(previous.get());
      writer_ ? writer_->write(part, consumer, corner) : part.store(frame_, corner);
    });
    if (writer_) writer_->drain();
  }

  Builder& k_;
  const Target& target_;
  const MatrixUnit& unit_;
  Tiling tiling_;
  Frame frame_;
  OperandRing left_, right_;
  Feed left_feed_, right_feed_;
  Value steps_;
  std::optional<BoxWriter> writer_;
  ArrivalBarriers full_, empty_;
};

bool suits(const Target& target, DType dtype) {
  return target.has_tma && target.has_roles && find_unit(target, dtype, false) != nullptr;
}

Candidates candidates(const Target& target, const Form& form, const Sizes& sizes) {
  constexpr int most_stages = 8, barrier_bytes = 1024;
  const MatrixUnit& unit = *find_unit(target, form.dtype, false);
  std::vector<Tiling> tilings = {{128, 128, 64, 64, 32}, {64, 64, 64, 32, 32}, {32, 64, 64, 16, 32}};
  if (unit.reads_shared) {
    tilings = {{128, 256, 64, 64, 256, 1, 2}, {128, 256, 64, 64, 256}, {128, 128, 64, 64, 128}, {128, 64, 64, 64, 64},
               {64, 128, 64, 64, 128},        {64, 64, 64, 64, 64},    {64, 32, 64, 64, 32}};
  }
  std::erase_if(tilings, [&](const Tiling& tiling) { return tiling.cluster > target.max_cluster; });
  for (Tiling& tiling : tilings) {
    const int box_bytes = stores_boxes(unit, form) ? 2 * tiling.parts() * boxes_in_turn * box_rows * box_columns : 0;
    const std::int64_t fitting = (target.shared_bytes - box_bytes - barrier_bytes) / ring_bytes(tiling);
    tiling.stages = static_cast<int>(std::min<std::int64_t>(fitting, most_stages));
  }
  return shortlist(std::move(tilings), target, form, sizes);
}

Program build(const Target& target, const Form& form, const Tiling& tiling, const std::string& name) {
  const MatrixUnit& unit = *find_unit(target, form.dtype, false);
  Builder k(name, (tiling.parts() + 1) * unit.threads, target);
  k.set_cluster(tiling.cluster);
  k.set_resident_blocks(1);
  StreamedKernel(k, target, unit, form, tiling).record();
  return k.finish();
}

}  // namespace

const Family streamed_family = {.name = "streamed",
                                .revision = 1,
                                .exact = false,
                                .needs = Needs::aligned_rows,
                                .persistent = true,
                                .suits = suits,
                                .candidates = candidates,
                                .build = build};

}  // namespace giz::tensor::product
