#include "examples/common/weights.hpp"

#include <algorithm>

#include "examples/common/refuse.hpp"

namespace examples {

using giz::Array;

Weights::Weights(giz::Gpu gpu, giz::DType dtype, const std::filesystem::path& file)
    : gpu_(std::move(gpu)), dtype_(dtype), path_(file) {
  try {
    file_ = giz::SafeTensors(file);
  } catch (const giz::GpuError& error) {
    refuse(error.what(), ' ', replace_file);
  }
  names_ = file_.names();
}

bool Weights::stores(const std::string& name) const { return std::ranges::binary_search(names_, name); }

Array Weights::joined(giz::List<Part> parts, giz::Shape shape) {
  std::int64_t rows = 0;
  for (const Part& part : parts) {
    rows += shape[0] = part.rows;
    if (file_) expect_stored(part.name, shape);
  }
  shape[0] = rows;
  Array whole = Array::empty(gpu_, dtype_, shape);
  for (std::int64_t first = 0; const Part& part : parts) {
    const Array target = whole.slice({first}, {first + part.rows});
    file_ ? file_.load_into(target, part.name) : randomize(target);
    first += part.rows;
  }
  return whole;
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
void Weights::randomize(const Array& target) {
  constexpr std::int64_t piece = 2 << 20;
  const int mean = target.shape().size() == 1 ? 1 : 0;
  const Array flat = target.reshape({-1});
  for (std::int64_t first = 0; first < flat.shape()[0]; first += piece) {
    const Array part = flat.slice({first}, {first + piece});
    part.assign(Array::normal(gpu_, dtype_, part.shape(), next_seed_++) * 0.02 + mean);
  }
}

}  // namespace examples
