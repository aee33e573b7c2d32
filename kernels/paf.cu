// Gather the pose adaptive feature's patches. Twin of ddfa_rt/backends/cpu/paf.py, which describes the arguments.

extern "C" __global__ void paf(const long long* frames, const float* greys, const float* anchors, int size, int side,
                               int patch, unsigned char* patches) {
    const int face = blockIdx.x, count = side * side;
    if (frames[face * RECORD_SIZE] == 0) return;
    const float *grey = greys + face * size * size, *xs = anchors + face * 3 * count, *ys = xs + count;
    const float shift = 1 - patch / 2.0f, last = size - patch - 0.01f;

    for (int here = threadIdx.x; here < count; here += blockDim.x) {
        const int row = here / side, column = here % side;
        const int west = here - (column > 0), east = here + (column < side - 1);
        const int north = here - side * (row > 0), south = here + side * (row < side - 1);
        const float area = (xs[east] - xs[west]) * (ys[south] - ys[north]) - (ys[east] - ys[west]) * (xs[south] - xs[north]);
        const float gain = area > 0 ? 1.0f : 0.5f;
        // fmaxf turns NaN into 0.
        const float x = fminf(fmaxf(2 * xs[here] + shift, 0.0f), last), y = fminf(fmaxf(2 * ys[here] + shift, 0.0f), last);
        const float wx = x - int(x), wy = y - int(y);
        unsigned char* out = patches + (face * count + here) * patch * patch;
        for (int i = 0; i < patch; ++i)
            for (int j = 0; j < patch; ++j) {
                const float* at = grey + (int(y) + i) * size + int(x) + j;
                const float upper = at[0] + wx * (at[1] - at[0]), lower = at[size] + wx * (at[size + 1] - at[size]);
                out[i * patch + j] = int(gain * (upper + wy * (lower - upper)) + INPUT_ZERO + 0.5f);
            }
    }
}
