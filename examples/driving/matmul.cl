// hidden = relu(x * weights + bias)^2, in float16 with float32 sums.
//
// A work-group of 16 by 16 threads computes 64 rows by 64 columns. It moves 16 steps of the sum at a time through local
// memory, and each thread keeps 4 rows by 4 columns in registers.
#define TILE 64
#define STEPS 16

// Rounds where the model's float16 nodes do.
float4 rounded(float4 value) {
  ushort4 bits;
  vstore_half4_rte(value, 0, (half*)&bits);
  return vload_half4(0, (const half*)&bits);
}

__kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void expand(__global const half* x, __global const half* weights, __global const float* bias, __global half* hidden,
            int rows, int depth, int columns) {
  __local float left[TILE][STEPS + 1];
  __local float4 right[STEPS][TILE / 4];

  const int thread = get_local_id(0), down = thread / 16, across = thread % 16;
  const int first_row = get_group_id(0) / (columns / TILE) * TILE;
  const int column = get_group_id(0) % (columns / TILE) * TILE + 4 * across;
  const int loaded_row = min(first_row + thread / 4, rows - 1);

  float4 sums[4] = {(float4)0, (float4)0, (float4)0, (float4)0};
  for (int start = 0; start < depth; start += STEPS) {
    vstore4(vload_half4(thread % 4, x + loaded_row * depth + start), thread % 4, left[thread / 4]);
    right[down][across] = vload_half4(0, weights + (start + down) * columns + column);
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
#pragma unroll
      for (int k = 0; k < 4; ++k) sums[k] = fma((float4)left[4 * down + k][step], right[step][across], sums[k]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

#pragma unroll
  for (int k = 0; k < 4; ++k) {
    const int row = first_row + 4 * down + k;
    const float4 active = fmax(rounded(rounded(sums[k]) + vload4(0, bias + column)), 0.0f);
    if (row < rows) vstore_half4_rte(active * active, 0, hidden + row * columns + column);
  }
}
