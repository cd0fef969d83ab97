// Sums of products.
#include "tests/array_api/properties.hpp"

namespace giz::test {
namespace {

using enum DType;
GIZ_PROPERTY_SUITE(Contraction);
using Contracting = OnCheckDevice;

/// The sum, over every value of every label, of the operands' products.
Host plain_einsum(const std::vector<std::string>& terms, const std::string& output, const std::vector<Host>& operands,
                  const Shape& sizes) {
  const auto picked = [](const std::string& labels, const auto& all) {
    Ints some;
    for (const char label : labels) some.push_back(all[static_cast<std::size_t>(label - 'a')]);
    return some;
  };
  Shape used = sizes;
  for (std::size_t label = 0; label < used.size(); ++label)
    if (std::ranges::none_of(
            terms, [&](const std::string& term) { return term.find(static_cast<char>('a' + label)) != term.npos; }))
      used[label] = 1;
  Host result(picked(output, sizes), [](Place) { return 0; });
  for_each_place(used, [&](Place p) {
    double product = 1;
    for (std::size_t i = 0; i < terms.size(); ++i) product *= operands[i](picked(terms[i], p));
    result.values[result.index_of(picked(output, p))] += product;
  });
  return result;
}

TEST_P(Contraction, RandomEquations) {
  in_rounds(50, [&] {
    const Shape sizes = any_shape(4, 4);
    const DType dtype = one_of({f32, i32, i16});
    std::vector<std::string> terms(static_cast<std::size_t>(between(1, 3)));
    std::vector<Array> operands;
    std::string equation, output;
    for (std::string& term : terms) {
      Shape shape;
      for (std::int64_t rank = between(0, 3); rank > 0; --rank) {
        const std::size_t label = axis_of(sizes);
        term += static_cast<char>('a' + label);
        shape.push_back(sizes[label]);
        if (output.find(term.back()) == output.npos && one_in(3))
          output.insert(one_in(2) ? 0 : output.size(), 1, term.back());
      }
      // Summing an operand first meets its NaN even where another has no elements.
      const Array values = view(dtype, shape, -2, 2);
      operands.push_back(sizes.elements() == 0 ? zeros_like(values) : values);
      equation += term + ',';
    }
    equation.replace(equation.size() - 1, 1, " -> " + output);
    EXPECT_TRUE(
        matches(einsum(equation, operands), plain_einsum(terms, output, {operands.begin(), operands.end()}, sizes)))
        << equation << sizes;
  });
}

TEST_P(Contraction, NamedProducts) {
  in_rounds(12, [&] {
    const Shape n = any_shape(4, 4);
    const DType dtype = one_of({any_float(), i32, i8});
    const Array cube = view(dtype, {n[0], n[1], n[2]}, -1, 1), matrix = view(dtype, {n[2], n[3]}),
                vector = view(dtype, {n[2]});
    const Array other = view(dtype, {n[2], n[3], n[0]}, -1, 1);
    const auto expect = [&](const Array& got, const std::vector<std::string>& terms, const std::string& output,
                            const std::vector<Host>& operands) {
      EXPECT_EQ(got.dtype(), dtype);
      EXPECT_TRUE(matches(got, plain_einsum(terms, output, operands, n))) << terms[0] << ',' << terms[1];
    };
    expect(matmul(cube, matrix), {"abc", "cd"}, "abd", {cube, matrix});
    expect(matmul(cube, vector), {"abc", "c"}, "ab", {cube, vector});
    expect(matmul(vector, matrix_transpose(cube)), {"c", "abc"}, "ab", {vector, cube});
    expect(matmul(vector, vector), {"c", "c"}, "", {vector, vector});
    expect(vecdot(matrix, expand_dims(vector, 1), -2), {"cd", "c"}, "d", {matrix, vector});
    expect(tensordot(cube, matrix, 1), {"abc", "cd"}, "abd", {cube, matrix});
    expect(tensordot(cube, other, {0, -1}, {2, 0}), {"abc", "cda"}, "bd", {cube, other});
  });
}

TEST_F(Contracting, EinsumBroadcastsAndSortsAnImplicitResult) {
  const Array a = counting({2, 1, 3, 4}).on(gpu), b = counting({5, 4, 2}).on(gpu), x = counting({3, 3}).on(gpu);
  EXPECT_TRUE(matches(einsum("...ij,...jk", {a, b}), a.matmul(b)));
  EXPECT_TRUE(matches(einsum("i...j->...", {a}), a.sum({0, 3})));
  EXPECT_TRUE(matches(einsum("ba", {x}), x.transpose()));
  EXPECT_TRUE(matches(einsum("ij,ij->j", {x, x[Slice{0, 1}]}), x.sum(0) * x[0]));
  EXPECT_EQ(einsum("ii", {x}).item<float>(), 12);
  EXPECT_EQ(tensordot(x[0], x[1], 0).shape(), Shape({3, 3}));
}

TEST_F(Contracting, EinsumMultipliesTheSmallestPairFirst) {
  const Array x = counting({64}).on(gpu) % 2, matrix = Array::eye(gpu, f32, 64);
  gpu.reset_peak();
  EXPECT_EQ(einsum("i,j,ij", {x, x, matrix}).item<float>(), 32);
  EXPECT_LT(gpu.peak() - gpu.used(), 64 * 64 * 4);
}

TEST_F(Contracting, RefusesWrongArguments) {
  const Array x = counting({2, 3}).on(gpu);
  EXPECT_USAGE(("einsum", "for 2 operands"), einsum("ij,jk", {x}));
  EXPECT_USAGE(("einsum", "for 1 operands"), einsum("", {}));
  EXPECT_USAGE(("einsum", "`operands[0]`", "[2, 3]"), einsum("ijk...", {x}));
  EXPECT_USAGE(("einsum", "only letters"), einsum("i..j", {x}));
  EXPECT_USAGE(("einsum", "j has the sizes 3 and 2"), einsum("ij,jk", {x, x}));
  EXPECT_USAGE(("einsum", "i has the sizes 2 and 3"), einsum("ii", {x}));
  EXPECT_USAGE(("einsum", "result's k"), einsum("ij->k", {x}));
  EXPECT_USAGE(("einsum", "i32"), einsum("ij,ij", {x, x.cast(i32)}));
  EXPECT_USAGE(("matmul", "[3]", "[2, 3]"), x[0].matmul(x));
  EXPECT_USAGE(("vecdot", "one size"), vecdot(x, x.index({ellipsis, Slice{0, 1}})));
  EXPECT_USAGE(("tensordot", "[2]", "[3]"), tensordot(x, x, 1));
}

}  // namespace
}  // namespace giz::test
