#include "codegen/src/ir/module.hpp"

namespace giz::ir {
namespace {

template <class T>
Table<T> table_of(const std::vector<T>& rows) {
  return {rows.data(), static_cast<std::uint32_t>(rows.size())};
}

}  // namespace

Program Module::view() const {
  return {.name = name.c_str(),
          .threads = threads,
          .cluster = cluster,
          .resident_blocks = resident_blocks,
          .shared_bytes = shared_bytes,
          .max_global_threads = max_global_threads,
          .instructions = table_of(instructions),
          .operands = table_of(operands),
          .memories = table_of(memories),
          .scalars = table_of(scalars),
          .views = table_of(views),
          .products = table_of(products),
          .lines = table_of(lines),
          .text = table_of(text)};
}

}  // namespace giz::ir
