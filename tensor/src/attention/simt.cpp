// The SIMT mainloop: fused multiply-adds for many rows, with operands in workgroup memory. It needs no subgroups.
//
// A team of threads owns four rows. Each of its threads keeps their scores for a few keys and their sums for a few
// columns, so that every element it loads serves several products. Keys and values take turns in one piece of workgroup
// memory, and whichever comes next waits in registers meanwhile.
#include <algorithm>

#include "tensor/src/attention/scheduler.hpp"
#include "tensor/src/attention/unit_rows.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::attention {
namespace {

using enum DType;

/// The f32 elements of one access. Lines in workgroup memory are padded by as many, to spread them over the banks.
constexpr int quad = 4;
constexpr int own_rows = 4;

int team_size(int width) { return std::min(16, width / quad); }

class SimtKernel {
 public:
  explicit SimtKernel(const QueryTile& tile)
      : p_(tile.parameters()),
        k_(p_.k),
        tile_(tile),
        tiling_(p_.tiling),
        team_(team_size(tiling_.width)),
        pitch_(tiling_.width + quad),
        own_keys_(tiling_.keys / team_),
        own_quads_(tiling_.width / quad / team_),
        queries_(k_.shared(f32, std::int64_t{tiling_.rows} * pitch_)),
        block_(k_.shared(f32, std::int64_t{tiling_.keys} * pitch_)),
        weights_(k_.shared(f32, std::int64_t{tiling_.keys} * (tiling_.rows + quad))),
        shares_(k_.shared(f32, std::int64_t{tiling_.threads} * own_rows)),
        member_(k_.thread() & (team_ - 1)),
        top_(k_.thread() / team_ * own_rows),
        softmax_(tile.softmax(own_rows)),
        sums_(k_.variable(zeros(own_rows * own_quads_ * quad))) {}

  [[nodiscard]] static std::int64_t bytes(const Tiling& tiling) {
    const int operands = (tiling.rows + tiling.keys) * (tiling.width + quad);
    return size_of(f32) * (operands + tiling.keys * (tiling.rows + quad) + tiling.threads * own_rows);
  }

  void record() const {
    const tiles::BlockWalk walk = tile_.walk(), ahead = tile_.walk();
    const tiles::KeyRange common = tile_.seen_by_all(k_.constant(i32, 0), tiling_.rows);
    const Value first = walk.first();
    const Variable keys = k_.variable(fetch_block(p_.layout.keys, first));
    put(queries_, fetch(tiling_.rows, p_.q, [&](const Value& line) {
          const Row row = tile_.row(line);
          return Line{tile_.start_of(p_.q, row), row.query < tile_.queries().length};
        }));
    walk.for_each(first, [&](const Value& block) {
      put(block_, keys.get());
      k_.barrier();
      const Value values = fetch_block(p_.layout.values, block);
      const std::vector<Value> scores = scores_of(block, tile_.needs_mask(walk, block, common));
      Value greatest = scores[0];
      for (const Value& of_key : scores) greatest = max(greatest, of_key);
      const Value factors = softmax_.raise(across_team(greatest, max));
      put(block_, values);
      for (int next = 0; const Value& of_key : scores) {
        const Value weights = softmax_.weights(of_key);
        softmax_.add(weights);
        weights_.store_vector(weights_at(member_ + team_ * next++), weights);
      }
      k_.barrier();
      keys.set(fetch_block(p_.layout.keys, ahead.after(block)));
      add_values(factors);
      k_.barrier();
    });
    store();
  }

 private:
  struct Line {
    Value start, present;
  };

  [[nodiscard]] Value zeros(int count) const { return splat(k_.constant(f32, 0), count); }
  [[nodiscard]] Value own_column(int which) const { return member_ * quad + which * team_ * quad; }
  [[nodiscard]] Value weights_at(const Value& key) const { return key * (tiling_.rows + quad) + top_; }

  /// The thread's share of that many lines, with zeros for what is not there. A team takes whole lines.
  template <class F>
  [[nodiscard]] Value fetch(int lines, const tiles::Heads& from, F line_at) const {
    const int teams = tiling_.threads / team_;
    return vector_of(lines / teams, [&](int step) {
      const Line line = line_at(k_.thread() / team_ + step * teams);
      const Value first = line.start + cast(own_column(0), i64);
      return vector_of(own_quads_, [&](int which) {
        const Value inside = line.present && own_column(which) < from.depth;
        return from.memory.load_vector(first + which * team_ * quad, quad, inside, 0);
      });
    });
  }
  [[nodiscard]] Value fetch_block(const tiles::Heads& heads, const Value& block) const {
    return fetch(tiling_.keys, heads, [&](const Value& line) {
      const tiles::KeyPlace place = tile_.locate(block + line);
      return Line{tile_.start_of(heads, place), place.present};
    });
  }
  void put(const Memory& to, const Value& fetched) const {
    const Value own_line = k_.thread() / team_ * pitch_, first = own_line + own_column(0);
    for (int at = 0; at < fetched.elements() / quad; ++at) {
      const int line = at / own_quads_ * (tiling_.threads / team_), column = at % own_quads_ * team_ * quad;
      to.store_vector(first + (line * pitch_ + column), cast(extract(fetched, at * quad, quad), f32));
    }
  }

  /// For each of the thread's keys, a vector with the score in each of its rows.
  [[nodiscard]] std::vector<Value> scores_of(const Value& block, const Value& needs_mask) const {
    const Variable products = k_.variable(zeros(own_keys_ * own_rows));
    k_.loop(0, p_.q.depth, run_length, [&](const Value& column) {
      const auto runs = [&](const Memory& from, const Value& first_line, int count, int step) {
        const Value first = first_line * pitch_ + column;
        return vector_of(count, [&](int next) { return from.load_vector(first + next * step * pitch_, run_length); });
      };
      const Value queries = runs(queries_, top_, own_rows, 1), keys = runs(block_, member_, own_keys_, team_);
      for (int at = 0; at < run_length; ++at) {
        const Value of_rows = vector_of(own_rows, [&](int row) { return extract(queries, row * run_length + at); });
        const Value before = products.get();
        products.set(vector_of(own_keys_, [&](int key) {
          const Value element = extract(keys, key * run_length + at);
          return fma(of_rows, element, extract(before, key * own_rows, own_rows));
        }));
      }
    });
    const KeySet keys = {block + member_, spaced(own_keys_, team_)};
    const auto change_rows = [&](const auto& change) {
      const Value before = products.get();
      const Value by_rows = vector_of(own_rows, [&](int row) {
        const Row own = tile_.row(top_ + row);
        return change(own, every(before, own_rows, row));
      });
      products.set(vector_of(own_keys_, [&](int key) { return every(by_rows, own_keys_, key); }));
    };
    change_rows(
        [&](const Row& row, const Value& own) { return tile_.biased(row, keys, tile_.modified(row, keys, own)); });
    k_.when(needs_mask,
            [&] { change_rows([&](const Row& row, const Value& own) { return tile_.masked(row, keys, own); }); });
    std::vector<Value> scores;
    while (std::ssize(scores) < own_keys_)
      scores.push_back(extract(products.get(), static_cast<int>(scores.size()) * own_rows, own_rows));
    return scores;
  }

  /// Joins what the team's threads hold for each row. It has a barrier, and needs another before its next call.
  [[nodiscard]] Value across_team(const Value& of_rows, Value (*join)(Operand, Operand)) const {
    shares_.store_vector(k_.thread() * own_rows, of_rows);
    k_.barrier();
    const Value first = top_ * team_;
    Value joined = shares_.load_vector(first, own_rows);
    for (int other = 1; other < team_; ++other)
      joined = join(joined, shares_.load_vector(first + other * own_rows, own_rows));
    return joined;
  }

  void add_values(const Value& factors) const {
    constexpr int at_once = 8;
    const int columns = own_quads_ * quad;
    const auto spread = [&](const Value& of_rows) {
      return vector_of(own_rows, [&](int row) { return splat(extract(of_rows, row), columns); });
    };
    sums_.set(sums_ * spread(factors));
    k_.loop(0, tiling_.keys, at_once, [&](const Value& key) {
      const Value first_weight = weights_at(key), line = key * pitch_, first_value = line + own_column(0);
      for (int next = 0; next < at_once; ++next) {
        const Value weights = spread(weights_.load_vector(first_weight + next * (tiling_.rows + quad), own_rows));
        const Value values = vector_of(own_quads_, [&](int which) {
          return block_.load_vector(first_value + (next * pitch_ + which * team_ * quad), quad);
        });
        sums_.set(fma(weights, pack(std::vector(own_rows, values)), sums_));
      }
    });
  }

  void store() const {
    const Value totals = across_team(softmax_.totals(), operator+), peaks = softmax_.peaks(), sums = sums_.get();
    const int columns = own_quads_ * quad;
    std::vector<RowSums> rows(own_rows);
    for (int down = 0; down < own_rows; ++down) {
      rows[down] = {tile_.row(top_ + down),
                    own_column(0),
                    spaced(own_quads_, team_ * quad),
                    extract(sums, down * columns, columns),
                    extract(peaks, down),
                    extract(totals, down)};
    }
    store_rows(tile_, rows);
  }

  const Parameters& p_;
  Builder& k_;
  const QueryTile& tile_;
  Tiling tiling_;
  int team_, pitch_, own_keys_, own_quads_;
  /// The weights lie key by key. The shares are those of `across_team`.
  Memory queries_, block_, weights_, shares_;
  /// The thread's place in its team, and the team's first row in the tile.
  Value member_, top_;
  /// Its totals count only this thread's keys.
  tiles::OnlineSoftmax softmax_;
  Variable sums_;
};

std::optional<Tiling> simt_tiling(const Target& target, const Variant& /*variant*/, const Sizes& sizes) {
  constexpr int fewest_rows = 16, most_waiting = 32;
  const std::int64_t all_rows = sizes.batch_invariant ? 32 : sizes.rows();
  const int width = width_for(std::max(sizes.depth, sizes.value_depth)), team = team_size(width);
  if (target.is_processor() || all_rows <= fewest_rows || width > most_sums) return std::nullopt;
  for (int rows = all_rows > 32 ? 64 : 32; rows >= fewest_rows; rows /= 2) {
    for (int keys = 4 * team; keys >= std::max(team, rows / 2); keys /= 2) {
      const Tiling tiling = {rows / own_rows * team, rows, keys, width, width};
      const int waiting = keys * width / tiling.threads;  // In each thread's registers.
      if (waiting <= most_waiting && tiling.threads <= target.max_threads &&
          SimtKernel::bytes(tiling) <= target.shared_bytes)
        return tiling;
    }
  }
  return std::nullopt;
}

void record_simt(const Parameters& p) {
  p.k.set_resident_blocks(1);  // The assembler would spill to fit more.
  with_own_tile(p, [](const QueryTile& tile) { SimtKernel(tile).record(); });
}

}  // namespace

const Mainloop simt_mainloop = {"simt", simt_tiling, record_simt};

}  // namespace giz::tensor::attention
