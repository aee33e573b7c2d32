// Sample the detector's tiles from their frames. Twin of ddfa_rt/backends/cpu/shrink.py, which describes the arguments.

// Tap i of the 2 * count along one axis, in bytes. NaN becomes 0.
__device__ inline long long tap(int i, double middle, double step, int count, long long last, long long stride) {
    const double place = middle + (i - count + 0.5) / 2 * step + 0.5;
    return (place > 0 ? (long long)fmin(place, double(last)) : 0) * stride;
}

extern "C" __global__ void shrink(const long long* frames, const double* tiles, int most_rows, int most_columns,
                                  unsigned char* blocks) {
    __shared__ int brightest[MOST_THREADS];
    const int thread = threadIdx.x, pixels = most_rows * most_columns;
    const long long* frame = frames + blockIdx.x * RECORD_SIZE;
    if (frame[0] == 0) return;
    const double* tile = tiles + blockIdx.x * TILE_SIZE;
    const int width = min(int(tile[3]), most_columns), height = min(int(tile[4]), most_rows), turns = tile[5];
    const double step_x = turns == 1 || turns == 2 ? -tile[2] : tile[2], step_y = turns >= 2 ? -tile[2] : tile[2];
    unsigned char* out = blocks + blockIdx.x * pixels;

    brightest[thread] = 0;
    for (int i = thread; i < pixels; i += blockDim.x) {
        const int row = i / (2 * most_columns) * 2 + i / 2 % 2, column = i % (2 * most_columns) / 4 * 2 + i % 2;
        out[i] = INPUT_ZERO;
        if (row >= height || column >= width) continue;
        const int x = turns % 2 ? row : column, y = turns % 2 ? column : row;
        int total = 0;
        for (int k = 0; k < 4; ++k) {
            const long long at = frame[0] + tap(2 * x + k % 2, tile[0], step_x, turns % 2 ? height : width, frame[6], frame[2]) +
                                 tap(2 * y + k / 2, tile[1], step_y, turns % 2 ? width : height, frame[7], frame[1]);
            const unsigned char* pixel = reinterpret_cast<const unsigned char*>(at);
            total += pixel[0] + 2 * pixel[frame[3]] + pixel[2 * frame[3]];
        }
        out[i] = (total + 8) >> 4;
        brightest[thread] = max(brightest[thread], int(out[i]));
    }
    __syncthreads();
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (thread < half) brightest[thread] = max(brightest[thread], brightest[thread + half]);
        __syncthreads();
    }
    if (brightest[0] >= 128) return;
    for (int i = thread; i < pixels; i += blockDim.x)
        if (i / (2 * most_columns) < height / 2 && i % (2 * most_columns) < 2 * width) out[i] *= 200 / max(brightest[0], 25);
}
