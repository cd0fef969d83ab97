// Loaders: how an operand reaches a matrix unit. Each owns the operand's stages in workgroup memory.
#pragma once

#include <giz/tile/scheduler.hpp>
#include <giz/tile/source.hpp>

#include <functional>

namespace giz::tiles {

/// The threads that load together: the caller's i32 number among them, and how many they are.
struct Producers {
  Value thread;
  int count = 0;
  /// The pipeline's barriers, on which TMA counts its bytes.
  ArrivalBarriers full = {};
};

class Loader {
 public:
  /// Starts to bring the step of K that begins at `k_index` into a stage.
  using LoadStep = std::function<void(const Value& k_index, const Value& stage)>;
  /// Gives a thread's registers for a part of a step's K, in the layout of the unit's left operand.
  using ReadSlice = std::function<Value(int first, int length)>;
  /// Called once for each step, in order, when its stage is full.
  using ReadStep = std::function<ReadSlice(const Value& k_index, const Value& stage)>;

  virtual ~Loader() = default;
  /// What it was made for.
  [[nodiscard]] const Tiling& tiling() const { return tiling_; }
  [[nodiscard]] Side side() const { return side_; }

  /// What TMA brings to a stage, at the call of one thread. It is 0 if all producers bring the step themselves.
  [[nodiscard]] virtual std::int64_t tma_bytes() const { return 0; }
  /// Does what all steps of the work share, such as finding its rows.
  [[nodiscard]] virtual LoadStep begin(const Work& work, const Producers& producers) const = 0;
  /// A full stage, as [rows, K].
  [[nodiscard]] virtual Tile tile(const Value& stage) const = 0;
  /// For a right operand that consumers decode into registers, with swapped operands; else empty. `row` is the first
  /// that the thread holds of the tile.
  [[nodiscard]] virtual ReadStep fragments(const Work& /*work*/, const Value& /*row*/) const { return {}; }
  /// The power of two that those registers are multiplied by, and that the mainloop takes out of the sums.
  [[nodiscard]] virtual float shrinkage() const { return 1; }

 protected:
  Loader(const Tiling& tiling, Side side) : tiling_(tiling), side_(side) {}

 private:
  Tiling tiling_;
  Side side_;
};

/// An operand's stages in swizzled workgroup memory.
class SharedStages {
 public:
  /// Along the major axis they lie in panels of `panel` elements, which take 32, 64 or 128 bytes.
  SharedStages(Builder& k, DType dtype, Major major, const Tiling& tiling, Side side, int panel);
  /// The widest panel that divides `length`, or 0 if none does.
  [[nodiscard]] static int panel_for(DType dtype, int length);

  [[nodiscard]] Swizzle swizzle() const { return swizzle_; }
  /// As [rows, K], whichever way it lies.
  [[nodiscard]] Tile tile(const Value& stage) const;

 private:
  Major major_;
  int rows_, k_;
  Swizzle swizzle_;
  Memory memory_;
};

/// Loads boxes by TMA. The workgroups of a cluster each load a share of their common operand, for all. The matrix's
/// start and strides are multiples of 16 bytes. Needs Target::has_tma.
class TmaLoader final : public Loader {
 public:
  TmaLoader(Builder& k, Matrix matrix, const Tiling& tiling, Side side);
  /// Whether the operand's tile can be cut into boxes.
  [[nodiscard]] static bool fits(DType dtype, Major major, Interleave interleave, const Tiling& tiling, Side side);

  [[nodiscard]] std::int64_t tma_bytes() const override;
  [[nodiscard]] LoadStep begin(const Work& work, const Producers& producers) const override;
  [[nodiscard]] Tile tile(const Value& stage) const override { return stages_.tile(stage); }

 private:
  struct Box {
    int rows = 0, k = 0;
  };
  [[nodiscard]] static Box box_for(DType dtype, Major major, Interleave interleave, const Tiling& tiling, Side side);
  [[nodiscard]] Box checked_box() const;

  Builder& k_;
  Matrix matrix_;
  Box box_;
  SharedStages stages_;
  TiledView view_;
};

/// What the loaders share whose threads each move runs: the source's aligned ones, or else pairs.
class ThreadLoader : public Loader {
 public:
  [[nodiscard]] Tile tile(const Value& stage) const override { return stages_.tile(stage); }

 protected:
  ThreadLoader(Builder& k, const Source& source, const Tiling& tiling, Side side);

  /// One of a thread's runs: where it comes from, and its place in the tile.
  struct Run {
    Row from;
    Value row, k;
  };
  [[nodiscard]] std::vector<Run> runs_of(const Work& work, const Producers& producers) const;
  [[nodiscard]] int run_length() const;

 private:
  const Source& source_;
  SharedStages stages_;
};

/// Loads by async copies (cp.async), which are plain ones where the target has none. It needs an alignment of 4 bytes.
class CopyLoader final : public ThreadLoader {
 public:
  CopyLoader(Builder& k, std::reference_wrapper<const AddressedSource> source, const Tiling& tiling, Side side);
  [[nodiscard]] LoadStep begin(const Work& work, const Producers& producers) const override;

 private:
  Builder& k_;
  const AddressedSource& addressed_;
};

/// Loads through registers, for a source that computes its elements or has no alignment.
class RegisterLoader final : public ThreadLoader {
 public:
  RegisterLoader(Builder& k, std::reference_wrapper<const Source> source, const Tiling& tiling, Side side);
  [[nodiscard]] LoadStep begin(const Work& work, const Producers& producers) const override;

 private:
  const Source& computed_;
};

}  // namespace giz::tiles
