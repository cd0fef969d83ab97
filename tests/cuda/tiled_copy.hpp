// A small program with a tiled view, for the stand-in and for real GPUs alike.
#pragma once

#include <giz/kernel.hpp>

namespace giz::test {

inline constexpr int box_rows = 4, box_columns = 8;

/// (f32 out, f32 in; i32 rows, columns, stride): out = the box of `in` that starts at row 1, column 4.
inline Program tiled_copy(const Target& target) {
  Builder k("tiled_copy", box_rows * box_columns, target);
  const Memory out = k.output(DType::f32), in = k.input(DType::f32);
  const Value rows = k.scalar(DType::i32), columns = k.scalar(DType::i32), stride = k.scalar(DType::i32);
  const TiledView view = k.tiled_view(in, {rows, columns}, {stride}, {box_rows, box_columns});
  const Memory box = k.shared(DType::f32, box_rows * box_columns);
  const ArrivalBarriers full = k.arrival_barriers(1, 1);
  k.when(k.thread() == 0, [&] {
    full.arrive_expecting(0, box_rows * box_columns * size_of(DType::f32));
    view.tensor_load(box, 0, {1, 4}, full, 0);
  });
  full.await_phase(0, 0);
  out.store(k.thread(), box.load(k.thread()));
  return k.finish();
}

}  // namespace giz::test
