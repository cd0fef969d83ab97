// The two plain kernels of side/works.cpp, for PoCL.

kernel void saxpy(global const float* x, global float* y, float a, int n) {
  const int i = get_global_id(0);
  if (i < n) y[i] = fma(a, x[i], y[i]);
}

#define SIDE 16

kernel void tiled_product(global const float* a, global const float* b, global float* c, int n) {
  local float a_tile[SIDE * SIDE], b_tile[SIDE * SIDE];
  const int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int first = 0; first < n; first += SIDE) {
    a_tile[y * SIDE + x] = a[row * n + first + x];
    b_tile[y * SIDE + x] = b[(first + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int at = 0; at < SIDE; ++at) sum = fma(a_tile[y * SIDE + at], b_tile[at * SIDE + x], sum);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}
