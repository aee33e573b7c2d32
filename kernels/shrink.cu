// Sample the detector's tiles from their frames. Twin of ddfa_rt/backends/cpu/shrink.py, which describes the arguments.

constexpr int LEAST_DEVIATION = 16, MOST_GAIN = 4;
constexpr int MOST_CORNERS = 32;  // Along a side: enough for tiles of 248 px.

// Tap i of the 2 * count along one axis, in bytes. NaN becomes 0.
__device__ inline long long tap(int i, double middle, double step, int count, long long last, long long stride) {
    const double place = middle + (i - count + 0.5) / 2 * step + 0.5;
    return (place > 0 ? (long long)fmin(place, double(last)) : 0) * stride;
}

// So that a dim face shows beside bright things. Counts are of blocks; `pitch` is the bytes in a row of them.
__device__ inline void stretch_flat_parts(unsigned char* out, int rows, int columns, int pitch) {
    __shared__ int gains[MOST_CORNERS][MOST_CORNERS], offsets[MOST_CORNERS][MOST_CORNERS];
    const int corners_down = (rows + 3) / 4 + 1, corners_across = (columns + 3) / 4 + 1;
    for (int i = threadIdx.x; i < corners_down * corners_across; i += blockDim.x) {
        const int down = i / corners_across, across = i % corners_across;
        long long count = 0, total = 0, squares = 0;
        for (int row = max(4 * down - 4, 0); row < min(4 * down + 4, rows); ++row)
            for (int k = max(16 * across - 16, 0); k < min(16 * across + 16, 4 * columns); ++k) {
                const int level = out[row * pitch + k];
                count += 1, total += level, squares += level * level;
            }
        const int spread = int(sqrt(double(count * squares - total * total))), least = LEAST_DEVIATION * int(count);
        const int gain = spread < least ? min(16 * least / (spread + 1), 16 * MOST_GAIN) : 16;
        gains[down][across] = gain, offsets[down][across] = count ? (16 - gain) * int(total / count) : 0;
    }
    __syncthreads();
    for (int i = threadIdx.x; i < rows * columns * 4; i += blockDim.x) {
        const int row = i / (4 * columns), k = i % (4 * columns), lower = row % 4 * 2 + 1, right = k / 4 % 4 * 2 + 1;
        int level = 512;
        for (int corner = 0; corner < 4; ++corner) {
            const int down = row / 4 + corner / 2, across = k / 16 + corner % 2;
            const int weight = (corner / 2 ? lower : 8 - lower) * (corner % 2 ? right : 8 - right);
            level += weight * (gains[down][across] * out[row * pitch + k] + offsets[down][across]);
        }
        out[row * pitch + k] = min(max(level, 0) >> 10, 255);
    }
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
    for (int i = thread; i < pixels && brightest[0] < 128; i += blockDim.x)
        if (i / (2 * most_columns) < height / 2 && i % (2 * most_columns) < 2 * width) out[i] *= 200 / max(brightest[0], 25);
    __syncthreads();
    stretch_flat_parts(out, height / 2, width / 2, 2 * most_columns);
}
