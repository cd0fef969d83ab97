// Products on matrix units that a copy engine feeds.
//
// Workgroups stay for tile after tile. One thread, the producer, keeps a ring of steps filled, and runs on into the
// next tile while the consumers finish this one. Each stage has a barrier that says "full" and one that says "empty".
// In a cluster, each producer loads a part of the right operand for all, so a stage is empty only when it is so
// everywhere. With two shifts, each takes every other tile, and multiplies while the other runs its epilogue.
#include <algorithm>
#include <optional>

#include "tensor/src/product/box_writer.hpp"

namespace giz::tensor::product {
namespace {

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
  void skip(const Value& steps) const {
    const Value place = stage() + steps, laps = place / stages_;
    lap_.set(lap_ ^ (laps & 1));
    stage_.set(place - laps * stages_);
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
    piece_ = std::min(along_depth ? ring.halves() * ring.width() / sharers : panel_width, ring.width());
    const Value &rows = along_depth ? operand.outer : frame.depth, &columns = along_depth ? frame.depth : operand.outer;
    view_ = k.tiled_view(operand.memory, {operand.batch_sizes[0], operand.batch_sizes[1], rows, columns},
                         {operand.batch_strides[0], operand.batch_strides[1], operand.pitch},
                         {1, 1, along_depth ? piece_ : depth, along_depth ? panel_width : piece_}, ring.swizzle());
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
      const Value half = cast(start >= ring_.width(), DType::i32), within = start - half * ring_.width();
      const Value offset = half * (ring_.width() * depth_) + within * box_depth();
      mine.push_back({frame_.batch_of(operand_, batch, half), outer_start + within, offset});
    }
    return mine;
  }

  void load(const std::vector<Piece>& pieces, const Value& depth_start, const ArrivalBarriers& full,
            const Value& stage) const {
    const bool along_depth = operand_.major == Major::depth;
    for (const auto& [batch, outer, offset] : pieces) {
      for (int deeper = 0; deeper < depth_; deeper += box_depth()) {
        const Value depth = depth_start + deeper;
        view_.tensor_load(ring_.memory(), ring_.first(stage) + offset + deeper * ring_.width(),
                          {batch[0], batch[1], along_depth ? outer : depth, along_depth ? depth : outer}, full, stage,
                          sharers_ > 1 ? Delivery::cluster : Delivery::workgroup);
      }
    }
  }

 private:
  [[nodiscard]] int box_depth() const { return operand_.major == Major::depth ? panel_width : depth_; }

  Builder& k_;
  const Frame& frame_;
  const OperandParameters& operand_;
  const OperandRing& ring_;
  int depth_, sharers_, piece_ = 0;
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
    if (BoxWriter::suits(unit, form)) writer_.emplace(k, frame_, unit, form, tiling);
    full_ = k.arrival_barriers(tiling.stages, 1);
    empty_ = k.arrival_barriers(tiling.stages, tiling.parts() * tiling.cluster);
    if (tiling.shifts > 1) relieved_ = k.arrival_barriers(tiling.shifts, tiling.parts());
  }

  void record() {
    // Three equal shares of the registers are too few for a large part, and far more than the producer needs.
    const bool shares_registers = target_.has_register_budgets && unit_.reads_shared && tiling_.consumers() == 2;
    const Value role = divide(k_.subgroup(), unit_.threads / target_.subgroup_size).first;
    k_.await_grid();
    k_.when(
        role == tiling_.consumers(),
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

  /// Each `every`-th of the workgroup's tiles, from its `first`.
  template <class F>
  void for_each_tile(const Operand& first, int every, F body) const {
    const Value start = k_.block() + k_.blocks() * first, tiles = frame_.tiles();
    k_.loop(start, tiles, k_.blocks() * every, [&](const Value& tile) { body(frame_.corner(tile)); });
  }

  void produce() const {
    const Cursor cursor(k_, tiling_.stages);
    for_each_tile(0, 1, [&](const Corner& corner) {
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

  /// Gives the last step's stage, whose multiplies are still in flight.
  [[nodiscard]] Value multiply_tile(const MatrixPart& part, const Cursor& cursor) const {
    const Variable previous = k_.variable(0);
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
    return previous.get();
  }

  void consume(const Value& consumer) const {
    const bool in_shifts = tiling_.shifts > 1;
    const std::pair<Value, Value> place = divide(consumer, tiling_.parts());
    const Value& shift = place.first;
    const Cursor cursor(k_, tiling_.stages);
    const MatrixPart part(k_, unit_, tiling_, right_.halves(), place.second);
    const Variable relief_parity = k_.variable(shift ^ 1);
    if (in_shifts) cursor.skip(steps_ * shift);
    for_each_tile(shift, tiling_.shifts, [&](const Corner& corner) {
      const BoxWriter::Inputs inputs = writer_ ? writer_->read_ahead(part, corner) : BoxWriter::Inputs();
      if (in_shifts) relieved_.await_phase(shift, relief_parity);
      const Value last_stage = multiply_tile(part, cursor);
      if (in_shifts) {
        k_.when(thread_in_role() == 0, [&] { relieved_.arrive(shift ^ 1); });
        relief_parity.set(relief_parity ^ 1);
        cursor.skip(steps_);
      }
      k_.await_multiplies();
      release(last_stage);
      writer_ ? writer_->write(part, consumer, corner, inputs) : part.store(frame_, corner);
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
  ArrivalBarriers relieved_;  // For each shift: the other one has started its last multiply.
};

bool suits(const Target& target, DType dtype) {
  return target.has_tma && target.has_roles && find_unit(target, dtype, Units::plain) != nullptr;
}

constexpr int few_rows = 32;

/// The copy engine is slow to fill a tall box with zeros, so a few rows take a short unit.
const MatrixUnit& unit_for(const Target& target, DType dtype, std::int64_t rows) {
  return *find_unit(target, dtype, rows <= few_rows ? Units::plain : Units::all);
}

std::vector<Tiling> tilings_for(const MatrixUnit& unit, const Form& form, const Sizes& sizes) {
  if (!unit.reads_shared && sizes.m <= few_rows) {
    const int rows = sizes.m <= few_rows / 2 ? few_rows / 2 : few_rows;
    std::vector<Tiling> tilings = {{rows, 128, 128, rows, 32}, {rows, 64, 256, rows, 16}};
    if (form.epilogue.halves == 1) tilings.push_back({rows, 32, 256, rows, 8});
    return tilings;
  }
  if (!unit.reads_shared) return {{128, 128, 64, 64, 32}, {64, 64, 64, 32, 32}, {32, 64, 64, 16, 32}};
  std::vector<Tiling> tilings = {{128, 256, 64, 64, 256, 1, 2}, {128, 256, 64, 64, 256},
                                 {128, 128, 64, 64, 128},       {128, 64, 64, 64, 64},
                                 {64, 128, 64, 64, 128},        {64, 64, 64, 64, 64},
                                 {64, 32, 64, 64, 32},          {128, 128, 64, 128, 128, 1, 2, 2}};
  // Halves of this width would not be whole panels.
  if (form.epilogue.halves == 1) tilings.push_back({128, 192, 64, 64, 192});
  return tilings;
}

Candidates candidates(const Target& target, const Form& form, const Sizes& sizes) {
  constexpr int most_stages = 16, barrier_bytes = 1024;
  const MatrixUnit& unit = unit_for(target, form.dtype, sizes.m);
  std::vector<Tiling> tilings = tilings_for(unit, form, sizes);
  std::erase_if(tilings, [&](const Tiling& tiling) { return tiling.cluster > target.max_cluster; });
  for (Tiling& tiling : tilings) {
    const std::int64_t box_bytes = BoxWriter::suits(unit, form) ? BoxWriter::most_bytes(tiling) : 0;
    const std::int64_t fitting = (target.shared_bytes - box_bytes - barrier_bytes) / ring_bytes(tiling);
    tiling.stages = static_cast<int>(std::min<std::int64_t>(fitting, most_stages));
  }
  return shortlist(std::move(tilings), target, form, sizes);
}

Program build(const Target& target, const Form& form, const Tiling& tiling, const std::string& name) {
  const MatrixUnit& unit = unit_for(target, form.dtype, tiling.part_rows);
  Builder k(name, (tiling.consumers() + 1) * unit.threads, target);
  k.set_cluster(tiling.cluster);
  k.set_resident_blocks(1);
  StreamedKernel(k, target, unit, form, tiling).record();
  return k.finish();
}

}  // namespace

const Family streamed_family = {.name = "streamed",
                                .revision = 2,
                                .exact = false,
                                .needs = Needs::aligned_rows,
                                .persistent = true,
                                .suits = suits,
                                .candidates = candidates,
                                .build = build};

}  // namespace giz::tensor::product
