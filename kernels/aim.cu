// Aim close crops at points of a fitted face. Twin of ddfa_rt/backends/cpu/aim.py, which describes the arguments.

extern "C" __global__ void aim(const long long* frames, const float* fits, const float* centres, int mode_count, int squares,
                               long long* square_frames, float* transforms) {
    __shared__ float sums[6][MOST_THREADS];
    const int face = blockIdx.x, thread = threadIdx.x, count = 3 * squares;
    const long long* frame = frames + face * RECORD_SIZE;
    const float* p = fits + face * FIT_SIZE;

    for (int k = 0; k < count; ++k) sums[k][thread] = 0;
    for (int mode = thread; mode < mode_count; mode += blockDim.x)
        for (int k = 0; k < count; ++k) sums[k][thread] += p[FIRST_IDENTITY + mode] * centres[count * (1 + mode) + k];
    __syncthreads();
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (thread < half)
            for (int k = 0; k < count; ++k) sums[k][thread] += sums[k][thread + half];
        __syncthreads();
    }
    if (thread >= squares) return;

    const int square = thread;
    const float u = centres[3 * square] + sums[3 * square][0], v = centres[3 * square + 1] + sums[3 * square + 1][0];
    const float d = centres[3 * square + 2] + sums[3 * square + 2][0];
    const float w = p[0], x = p[1], y = p[2], z = p[3], scale = w * w + x * x + y * y + z * z;
    const float roll = atan2f(2 * (w * z - x * y), w * w - x * x + y * y - z * z);
    long long* record = square_frames + (squares * face + square) * RECORD_SIZE;
    float* transform = transforms + (squares * face + square) * 4;
    for (int i = 0; i < RECORD_SIZE; ++i) record[i] = frame[i];
    transform[0] = scale * cosf(roll), transform[1] = scale * sinf(roll);
    transform[2] = (w * w + x * x - y * y - z * z) * u + 2 * (x * y - w * z) * v + 2 * (x * z + w * y) * d + p[4];
    transform[3] = 2 * (x * y + w * z) * u + (w * w - x * x + y * y - z * z) * v + 2 * (y * z - w * x) * d + p[5];
    if (square && frame[0] != 0) {
        const long long across = frame[4] + frame[6];
        record[0] = frame[0] + across * frame[2], record[2] = -frame[2];
        transform[1] = -transform[1], transform[2] = across - transform[2];
    }
}
