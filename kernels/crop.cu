// Sample each face's crop from its frame. Twin of ddfa_rt/backends/cpu/crop.py, which describes the arguments.

// fmaxf turns NaN into `low`.
__device__ inline float limit(float value, float low, float high) { return fminf(fmaxf(value, low), high); }

__device__ inline float brightness(long long address, long long channel_stride) {
    const unsigned char* pixel = reinterpret_cast<const unsigned char*>(address);
    return pixel[0] + 2 * pixel[channel_stride] + pixel[2 * channel_stride];
}

extern "C" __global__ void crop(const long long* frames, const float* transforms, int size, float crop_mm,
                                int channels, float* greys, unsigned char* stacks) {
    __shared__ float totals[MOST_THREADS], squares[MOST_THREADS];
    const int face = blockIdx.x, thread = threadIdx.x;
    const long long* frame = frames + face * RECORD_SIZE;
    if (frame[0] == 0) return;
    const long long row_stride = frame[1], column_stride = frame[2], channel_stride = frame[3];
    const int left = frame[4], top = frame[5], right = frame[6], bottom = frame[7];
    const float* transform = transforms + face * 4;
    float* grey = greys + face * size * size;

    const float a = transform[0] * crop_mm / size, b = transform[1] * crop_mm / size;
    const int reach = limit(0.55f * hypotf(a, b) + 0.5f, 1, 4096);
    const int reach_x = min(reach, right - left), reach_y = min(reach, bottom - top);
    const long long across = reach_x * column_stride, down = reach_y * row_stride;
    const float back = (reach - 1) / 2.0f, middle = (size - 1) / 2.0f;
    const int margin = size / 6;
    float total = 0, square = 0;
    for (int i = thread; i < size * size; i += blockDim.x) {
        const int row = i / size, column = i % size;
        const float u = column - middle, v = row - middle;
        const float x = limit(transform[2] + a * u - b * v, left, right), y = limit(transform[3] + b * u + a * v, top, bottom);
        const int x0 = min(max(int(x - back), left), right - reach_x);
        const int y0 = min(max(reach >= SHARED_ROWS ? int(y) / reach * reach : int(y - back), top), bottom - reach_y);
        const long long at = frame[0] + y0 * row_stride + x0 * column_stride;
        const float wx = (x - x0) / reach, wy = (y - y0) / reach;
        const float t00 = brightness(at, channel_stride), t01 = brightness(at + across, channel_stride);
        const float t10 = brightness(at + down, channel_stride), t11 = brightness(at + down + across, channel_stride);
        const float upper = t00 + wx * (t01 - t00), lower = t10 + wx * (t11 - t10);
        const float value = grey[i] = (upper + wy * (lower - upper)) * 0.25f;
        if (min(row, column) >= margin && max(row, column) < size - margin) total += value, square += value * value;
    }

    totals[thread] = total, squares[thread] = square;
    __syncthreads();
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (thread < half) totals[thread] += totals[thread + half], squares[thread] += squares[thread + half];
        __syncthreads();
    }
    const int count = (size - 2 * margin) * (size - 2 * margin);
    const float mean = totals[0] / count;
    const float gain = 1 / (INPUT_SCALE * sqrtf(fmaxf(squares[0] / count - mean * mean, 0.0f) + VARIANCE_FLOOR));

    unsigned char* stack = stacks + face * (size / 2) * (size / 2) * channels;
    for (int i = thread; i < size * size; i += blockDim.x) {
        const int row = i / size, column = i % size;
        grey[i] = limit((grey[i] - mean) * gain, -127, 127);
        stack[(row / 2 * (size / 2) + column / 2) * channels + row % 2 * 2 + column % 2] = int(grey[i] + INPUT_ZERO + 0.5f);
    }
}
