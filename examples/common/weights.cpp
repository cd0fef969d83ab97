#include "examples/common/weights.hpp"

#include <algorithm>
#include <fstream>

#include "examples/common/refuse.hpp"

namespace examples {

using giz::Array;

Box::Box(giz::List<Extent> axes) {
  for (const Extent& axis : axes) {
    whole.push_back(axis.whole);
    shape.push_back(axis.size());
    begin.push_back(axis.begin);
    end.push_back(axis.end);
  }
}

Weights::Weights(giz::Gpu gpu, giz::DType dtype, const std::filesystem::path& folder)
    : gpu_(std::move(gpu)), dtype_(dtype), path_(folder) {
  try {
    file_ = giz::SafeTensors(folder);
  } catch (const giz::GpuError& error) {
    refuse(error.what(), ' ', replace_file);
  }
  names_ = file_.names();
}

bool Weights::stores(const std::string& name) const { return std::ranges::binary_search(names_, name); }

bool Weights::are_equal(const std::string& one, const std::string& other) const {
  const giz::TensorInfo a = file_.info(one), b = file_.info(other);
  if (a.dtype != b.dtype || a.shape != b.shape) return false;
  std::ifstream in_a(a.file, std::ios::binary), in_b(b.file, std::ios::binary);
  in_a.seekg(a.offset);
  in_b.seekg(b.offset);
  constexpr std::int64_t piece = 1 << 20;
  std::string of_a(piece, 0), of_b = of_a;
  for (std::int64_t left = a.bytes; left > 0; left -= piece) {
    const std::int64_t count = std::min(left, piece);
    if (!in_a.read(of_a.data(), count) || !in_b.read(of_b.data(), count) || of_a != of_b) return false;
  }
  return true;
}

Array Weights::joined(giz::List<Part> parts, std::vector<Extent> axes) {
  std::int64_t rows = 0;
  for (const Part& part : parts) {
    axes[0] = part.rows;
    rows += part.rows.size();
    if (!are_random()) expect_stored(part.name, Box(axes).whole);
  }
  axes[0] = rows;
  Array all = Array::empty(gpu_, dtype_, Box(axes).shape);
  for (std::int64_t first = 0; const Part& part : parts) {
    axes[0] = part.rows;
    const Box box(axes);
    const Array target = all.slice({first}, {first + part.rows.size()});
    are_random() ? randomize(target, part.name, box) : file_.load_into(target, part.name, box.begin);
    first += part.rows.size();
  }
  return all;
}

void Weights::expect_stored(const std::string& name, const giz::Shape& shape) const {
  constexpr const char* remedy = "Use the weights that belong to config.json.";
  if (!stores(name)) refuse(path_.string(), " has no tensor \"", name, "\". ", remedy);
  const giz::TensorInfo stored = file_.info(name);
  if (stored.shape != shape)
    refuse(path_.string(), ": \"", name, "\" has the shape ", stored.shape, ", not ", shape, ". ", remedy);
  if (!giz::is_float(stored.dtype))
    refuse(path_.string(), ": \"", name, "\" is ", name_of(stored.dtype), ". Choose a model whose weights are floats.");
}

// Vectors are near 1, as the gains of norms are. Pieces keep the temporary arrays small.
void Weights::randomize(const Array& target, const std::string& name, const Box& box) {
  constexpr std::int64_t piece = 2 << 20;
  const int mean = box.whole.size() == 1 ? 1 : 0;
  const Array whole = box.shape == box.whole ? target : Array::empty(gpu_, dtype_, box.whole);
  const Array flat = whole.reshape({-1});
  std::uint64_t seed = first_seeds_.try_emplace(name, next_seed_).first->second;
  for (std::int64_t first = 0; first < flat.shape()[0]; first += piece) {
    const Array part = flat.slice({first}, {first + piece});
    part.assign(Array::normal(gpu_, dtype_, part.shape(), seed++) * 0.02 + mean);
  }
  next_seed_ = std::max(next_seed_, seed);
  if (box.shape != box.whole) target.assign(whole.slice(box.begin, box.end));
}

}  // namespace examples
