// A kernel's frame, and which part prints each operation.
#include "plugins/webgpu/src/wgsl/printer.hpp"

#include "codegen/src/support/fail.hpp"
#include "plugins/webgpu/src/wgsl/arguments.hpp"
#include "plugins/webgpu/src/wgsl/arithmetic.hpp"
#include "plugins/webgpu/src/wgsl/barriers.hpp"
#include "plugins/webgpu/src/wgsl/matrices.hpp"
#include "plugins/webgpu/src/wgsl/memory.hpp"
#include "plugins/webgpu/src/wgsl/uniformity.hpp"

namespace giz::webgpu::wgsl {
namespace {

using ir::Op;
using source::Body;
using source::Elements;

class Wgsl final : public source::Dialect {
 public:
  Wgsl(const ir::Program& program, const Storage& storage, const Matrices& matrices, const std::set<ir::Id>& unproven,
       int subgroup_size)
      : storage_(storage),
        matrices_(matrices),
        unproven_(unproven),
        buffer_barriers_(buffer_barriers(program, storage)),
        special_(program),
        subgroup_size_(subgroup_size) {}

  [[nodiscard]] std::string_view type_name(DType dtype) const override {
    return dtype == DType::boolean ? "bool" : name_of(dtype == DType::f16 ? DType::f32 : dtype);
  }
  [[nodiscard]] std::string declaration(DType dtype, std::string_view name, source::Binding binding) const override {
    return formatted("{} {}: {}", binding == source::Binding::fixed ? "let" : "var", name, type_name(dtype));
  }
  [[nodiscard]] std::string constant(DType dtype, std::uint64_t bits) const override {
    return wgsl::constant(dtype, bits);
  }
  [[nodiscard]] std::span<const source::Spelling> spellings() const override { return wgsl::spellings(); }
  [[nodiscard]] std::string_view special_pattern(const Body& body, const ir::Instruction& instruction) const override {
    return special_.find(body, instruction);
  }
  [[nodiscard]] std::string condition(const Body& body, std::string plain) const override {
    return unproven_.contains(body.current()) ? formatted("agreed({}, thread)", plain) : plain;
  }
  [[nodiscard]] bool holds_apart(ir::Id variable) const override { return matrices_.is_accumulator(variable); }

  Elements print(Body& body, const ir::Instruction& instruction) override {
    const ir::Table<ir::Id> in = body.program().operands_of(instruction);
    const DType dtype = instruction.type.dtype;
    if (ir::info_of(instruction.op).operands.starts_with("Mx")) return print_memory_access(body, storage_, instruction);
    switch (instruction.op) {
      case Op::scalar: {
        const std::string word = formatted("arguments.scalar{}{}", in[0], instruction.immediate == 4 ? "_high" : "");
        return {body.define(dtype, reinterpreted(word, DType::u32, dtype))};
      }
      case Op::thread: return {body.define(dtype, "i32(thread)")};
      case Op::block: return {body.define(dtype, "i32(block)")};
      case Op::blocks: return {body.define(dtype, "i32(arguments.blocks)")};
      case Op::bitcast: return print_pair(body, body.elements(in[0]));
      case Op::barrier: print_barrier(body); return {};
      case Op::variable:
      case Op::get:
      case Op::set:
      case Op::tile_multiply: return matrices_.print(body, instruction);
      case Op::await_multiplies: return {};
      // The hardware's subgroup may hold several of the target's.
      case Op::shuffle:
        return {body.define(dtype, formatted("subgroupShuffle({0}, (lane & ~{2}u) | (u32({1}) & {2}u))",
                                             body.single(in[0]), body.single(in[1]), subgroup_size_ - 1))};
      case Op::shuffle_xor:
        return {body.define(dtype, formatted("subgroupShuffleXor({}, {}u)", body.single(in[0]),
                                             instruction.immediate % subgroup_size_))};
      default:
        throw_usage("the WGSL printer was handed `{}`, which its targets do not list",
                    ir::info_of(instruction.op).name);
    }
  }

 private:
  void print_barrier(Body& body) const {
    if (const auto found = buffer_barriers_.find(body.current()); found != buffer_barriers_.end()) {
      if (const std::optional<ir::Id> loop = found->second.except_entering) {
        const ir::Id start = body.program().operands_of(body.program().instructions[*loop])[0];
        body.line("if ({} != {}) {{ storageBarrier(); }}", body.single(*loop), body.single(start));
      } else {
        body.line("storageBarrier();");
      }
    }
    body.line("workgroupBarrier();");
  }

  /// A word as two f16, or the other way.
  static Elements print_pair(Body& body, const Elements& from) {
    if (from.size() == 2) return {body.define(DType::u32, formatted("pack2x16float(vec2({})) ^ zero", joined(from)))};
    return {body.define(DType::f16, formatted("unpack2x16float({}).x", from[0])),
            body.define(DType::f16, formatted("unpack2x16float({}).y", from[0]))};
  }

  const Storage& storage_;
  const Matrices& matrices_;
  const std::set<ir::Id>& unproven_;
  std::map<ir::Id, BufferBarrier> buffer_barriers_;
  SpecialPatterns special_;
  int subgroup_size_;
};

}  // namespace

std::string print(const ir::Program& program, const ir::TargetInfo& target, const Sharing& sharing) {
  Storage storage(program, sharing);
  const std::set<ir::Id> unproven = unproven_conditions(program, storage);
  std::int64_t spare_bytes =
      target.shared_bytes + (target.matrix_unit_count > 0 ? bytes_kept_for_matrices : 0) - program.shared_bytes;
  const bool has_room_to_agree = spare_bytes >= agreement_bytes;
  if (!unproven.empty()) spare_bytes -= agreement_bytes;
  spare_bytes -= storage.pad_tiles(spare_bytes - Matrices::least_bytes(program));
  const Matrices matrices(program, storage, spare_bytes);

  Wgsl dialect(program, storage, matrices, unproven, target.subgroup_size);
  Body body(program, dialect);
  body.line("let block = place.y * grid.x + place.x;");
  body.line("if (block >= arguments.blocks) {{ return; }}");
  body.line("let zero = arguments.zero;");
  const std::string statements = body.print();

  const bool shuffles = program.uses(Op::shuffle) || program.uses(Op::shuffle_xor);
  // A branch on the thread may still hold whole subgroups.
  const std::string_view enable = shuffles ? "enable subgroups;\n" : "";
  const std::string_view allow = shuffles ? "diagnostic(off, subgroup_uniformity);\n" : "";
  return formatted(R"(// {}
{}{}{}
{}
@group(0) @binding(0) var<uniform> arguments: Arguments;
{}{}
{}{}@compute @workgroup_size({})
fn main(@builtin(workgroup_id) place: vec3<u32>, @builtin(num_workgroups) grid: vec3<u32>,
        @builtin(local_invocation_index) thread: u32{}) {{
{}}}
)",
                   to_identifier(program.name), enable, matrices.directives(), allow, arguments_struct(program),
                   storage.declarations(), matrices.declarations(),
                   unproven.empty() ? "" : agreement(program, storage, has_room_to_agree),
                   source::definitions_for(statements, library()), program.threads,
                   shuffles ? ", @builtin(subgroup_invocation_id) lane: u32" : "", statements);
}

}  // namespace giz::webgpu::wgsl
