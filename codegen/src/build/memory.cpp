// Loads, stores and atomics.
#include "codegen/src/build/writer.hpp"
#include "codegen/src/ir/uses.hpp"
#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"

namespace giz {
namespace {

using detail::Access;
using detail::Site;
using ir::Op;

/// One access by the author. Booleans are bytes in memory.
class MemoryAccess : public Site {
 public:
  MemoryAccess(std::string_view operation, const Memory& memory, const Operand& index)
      : Site(operation, Access::handle(memory).writer, Access::location(index)),
        row_(id(memory)),
        index_(id(Site::index(index))),
        declared_(memory.dtype()),
        stored_(module().memories[row_].dtype) {}

  [[nodiscard]] Value load(int elements, Alignment alignment) const {
    const ir::Type type = stored_type(elements);
    return cast(emit(Op::load, type, {row_, index_}, aligned_to(type, alignment)), declared_);
  }

  [[nodiscard]] Value load_if(int elements, const Operand& when, const Operand& otherwise, Alignment alignment) const {
    const ir::Type type = stored_type(elements);
    return cast(emit(Op::load_if, type, {row_, index_, to_stored(otherwise, type), id(value(when, DType::boolean))},
                     aligned_to(type, alignment)),
                declared_);
  }

  void store(const Operand& data, const Operand* when, Alignment alignment) const {
    const ir::Type type = stored_type(common_type({&data}).elements);
    std::vector<ir::Id> operands = {row_, index_, to_stored(data, type)};
    if (when != nullptr) operands.push_back(id(value(*when, DType::boolean)));
    emit(when != nullptr ? Op::store_if : Op::store, {}, operands, aligned_to(type, alignment));
  }

  Value atomic(Op op, std::initializer_list<const Operand*> values, MemoryOrder order) const {
    if (order != MemoryOrder::relaxed) need(&Target::has_ordered_atomics, "has_ordered_atomics");
    const ir::Type type = {declared_, 1};
    std::vector<ir::Id> operands = {row_, index_};
    for (const Operand* operand : values) operands.push_back(id(value(*operand, type)));
    return emit(op, type, operands, static_cast<std::int64_t>(order));
  }

  void prefetch(CacheLevel level) const { emit(Op::prefetch, {}, {row_, index_}, static_cast<std::int64_t>(level)); }

 private:
  [[nodiscard]] ir::Type stored_type(int elements) const {
    if (elements < 1 || elements > ir::max_elements)
      fail("a vector has from 1 to {} elements, not {}", ir::max_elements, elements);
    return {stored_, static_cast<std::uint16_t>(elements)};
  }

  [[nodiscard]] ir::Id to_stored(const Operand& data, ir::Type type) const {
    return id(cast(value(data, ir::Type{declared_, type.elements}), stored_));
  }

  [[nodiscard]] std::int64_t aligned_to(ir::Type type, Alignment alignment) const {
    if (alignment == Alignment::element) return size_of(type.dtype);
    if (!is_power_of_two(type.elements))
      fail("a vector of {} elements has no alignment of its own. Pass Alignment::element", type.elements);
    return std::min<std::int64_t>(type.bytes(), 16);
  }

  ir::Id row_, index_;
  DType declared_, stored_;
};

}  // namespace

DType Memory::dtype() const {
  if (!*this) throw_usage("the Memory is empty: take one from a Builder");
  return dtype_;
}

Value Memory::load(Operand index) const { return MemoryAccess("load", *this, index).load(1, Alignment::element); }

Value Memory::load(Operand index, Operand when, Operand otherwise) const {
  return MemoryAccess("load", *this, index).load_if(1, when, otherwise, Alignment::element);
}

void Memory::store(Operand index, Operand value) const {
  MemoryAccess("store", *this, index).store(value, nullptr, Alignment::vector);
}

Element Memory::operator[](Operand index) const {
  const MemoryAccess access("[]", *this, index);
  const auto instruction = static_cast<ir::Id>(access.module().instructions.size());
  return {access.load(1, Alignment::element), *this, std::move(index), instruction};
}

// `a[i]` has recorded its load before anyone could know that it is assigned to.
// NOLINTNEXTLINE(misc-unconventional-assign-operator): as declared.
void Element::operator=(Operand value) && {
  const MemoryAccess access("[]", memory_, index_);
  const ir::Id loaded = access.id(*this);
  access.store(value, nullptr, Alignment::vector);
  ir::Module& module = access.module();
  if (!is_used(module.view(), loaded))
    module.instructions[load_] = {
        .op = Op::constant, .type = module.instructions[load_].type, .line = module.instructions[load_].line};
}

void Element::update(Value (*combine)(Operand, Operand), const Operand& value) const {
  const MemoryAccess access("[]", memory_, index_);
  access.store(combine(*this, value), nullptr, Alignment::vector);
}

void Element::operator+=(Operand value) && { update(&operator+, value); }
void Element::operator-=(Operand value) && { update(&operator-, value); }
void Element::operator*=(Operand value) && { update(&operator*, value); }
void Element::operator/=(Operand value) && { update(&operator/, value); }

Value Memory::load_vector(Operand index, int elements, Alignment alignment) const {
  return MemoryAccess("load_vector", *this, index).load(elements, alignment);
}

Value Memory::load_vector(Operand index, int elements, Operand when, Operand otherwise, Alignment alignment) const {
  return MemoryAccess("load_vector", *this, index).load_if(elements, when, otherwise, alignment);
}

void Memory::store_vector(Operand index, Operand value, Alignment alignment) const {
  MemoryAccess("store_vector", *this, index).store(value, nullptr, alignment);
}

void Memory::store_vector(Operand index, Operand value, Operand when, Alignment alignment) const {
  MemoryAccess("store_vector", *this, index).store(value, &when, alignment);
}

void Memory::prefetch(Operand index, CacheLevel level) const { MemoryAccess("prefetch", *this, index).prefetch(level); }

Value Memory::atomic_add(Operand index, Operand value, MemoryOrder order) const {
  return MemoryAccess("atomic_add", *this, index).atomic(Op::atomic_add, {&value}, order);
}

Value Memory::atomic_min(Operand index, Operand value, MemoryOrder order) const {
  return MemoryAccess("atomic_min", *this, index).atomic(Op::atomic_min, {&value}, order);
}

Value Memory::atomic_max(Operand index, Operand value, MemoryOrder order) const {
  return MemoryAccess("atomic_max", *this, index).atomic(Op::atomic_max, {&value}, order);
}

Value Memory::atomic_exchange(Operand index, Operand value, MemoryOrder order) const {
  return MemoryAccess("atomic_exchange", *this, index).atomic(Op::atomic_exchange, {&value}, order);
}

Value Memory::compare_exchange(Operand index, Operand expected, Operand desired, MemoryOrder order) const {
  return MemoryAccess("compare_exchange", *this, index).atomic(Op::compare_exchange, {&expected, &desired}, order);
}

}  // namespace giz
