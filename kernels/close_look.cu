// Put what the close look reads into each fit. Twin of ddfa_rt/backends/cpu/close_look.py, which describes the arguments.

// fmaxf turns NaN into `low`.
__device__ inline float limit(float value, float low, float high) { return fminf(fmaxf(value, low), high); }

__device__ inline float sigmoid(float logit) { return 1 / (1 + expf(-logit)); }

struct Matrix {
    float m[9];
    __device__ Matrix(float w, float x, float y, float z)
        : m{w * w + x * x - y * y - z * z, 2 * (x * y - w * z),           2 * (x * z + w * y),
            2 * (x * y + w * z),           w * w - x * x + y * y - z * z, 2 * (y * z - w * x),
            2 * (x * z - w * y),           2 * (y * z + w * x),           w * w - x * x - y * y + z * z} {}
    __device__ float row(int k, const float* point) const {
        return m[3 * k] * point[0] + m[3 * k + 1] * point[1] + m[3 * k + 2] * point[2];
    }
    __device__ float column(int k, float x, float y, float z) const { return m[k] * x + m[3 + k] * y + m[6 + k] * z; }
};

extern "C" __global__ void update_close_look(const long long* frames, const float* readings, const float* face_crops,
                                             const float* eye_crops, const float* mouth_crops, const float* mean,
                                             const signed char* modes, const float* steps, const int* point_crops,
                                             const int* facing, const float* showing, const float* corrections,
                                             const float* scales, float* fits) {
    constexpr int ACTIONS = EXPRESSION_COUNT, CHANGES = RIGID + IDENTITY_COUNT;
    __shared__ float both[2 * ACTIONS], change[CHANGES], points[3 * PINS], staged[3 * PINS];
    const int face = blockIdx.x, thread = threadIdx.x;
    const long long* frame = frames + face * RECORD_SIZE;
    if (frame[0] == 0) return;
    const float* read = readings + face * READING_SIZE;
    float *p = fits + face * FIT_SIZE, *fresh = both + ACTIONS;
    const float w = p[0], x = p[1], y = p[2], z = p[3], column = p[4], row = p[5];

    for (int i = thread; i < COVER_COUNT; i += blockDim.x) p[FIRST_COVER + i] = sigmoid(read[READ_COVER + i]);
    __syncthreads();
    for (int action = thread; action < ACTIONS; action += blockDim.x) {
        float cover = 0;
        for (int i = 0; i < 68; ++i) cover += showing[68 * action + i] * p[FIRST_COVER + i];
        const float shown = limit((COVERED - cover) / (COVERED - COVERING), 0, 1);
        const float chance = sigmoid(fmaxf(read[action], -9.0f)), value = limit(chance * chance / hypotf(chance, FAINT) / FULL, 0, 1);
        both[action] = p[FIRST_EXPRESSION + action];
        fresh[action] = LOOK_DOWN <= action && action < LOOK_UP + 2 ? shown : shown * value;
    }
    __syncthreads();
    if (thread == 0) {
        const float shown = fmaxf(fresh[LOOK_DOWN], fresh[LOOK_DOWN + 1]);
        const float leftwards = shown * limit(read[READ_GAZE], -scales[1], scales[1]);
        const float down = shown * limit(read[READ_GAZE + 1], -scales[3], scales[2]);
        for (int eye = 0; eye < 2; ++eye) {
            const float outwards = (1 - 2 * eye) * leftwards / scales[1];
            fresh[LOOK_OUT + eye] = fmaxf(outwards, 0.0f), fresh[LOOK_IN + eye] = fmaxf(-outwards, 0.0f);
            fresh[LOOK_DOWN + eye] = fmaxf(down / scales[2], 0.0f), fresh[LOOK_UP + eye] = fmaxf(-down / scales[3], 0.0f);
        }
    }
    __syncthreads();

    for (int i = thread; i < 3 * PINS; i += blockDim.x) {
        float value = mean[i];
        for (int mode = 0; mode < IDENTITY_COUNT; ++mode) value += p[FIRST_IDENTITY + mode] * steps[mode] * modes[mode * 3 * PINS + i];
        const float* amounts = i < 3 * JAW_POINTS ? both : fresh;
        for (int action = 0, mode = IDENTITY_COUNT; action < ACTIONS; ++action, ++mode)
            value += amounts[action] * steps[mode] * modes[mode * 3 * PINS + i];
        staged[i] = value;
    }
    for (int i = thread; i < CHANGES; i += blockDim.x) {
        float sum = 0;
        for (int action = 0; action < 2 * ACTIONS; ++action) sum += both[action] * corrections[action * CHANGES + i];
        change[i] = sum;
    }
    __syncthreads();

    const Matrix before(w, x, y, z);
    const float tx = change[0] / 2, ty = change[1] / 2, tz = change[2] / 2, tw = 1 + change[3] / 2;
    const float pose[] = {w * tw - x * tx - y * ty - z * tz,
                          w * tx + x * tw + y * tz - z * ty,
                          w * ty - x * tz + y * tw + z * tx,
                          w * tz + x * ty - y * tx + z * tw,
                          column + before.m[0] * change[4] + before.m[1] * change[5],
                          row + before.m[3] * change[4] + before.m[4] * change[5]};
    const Matrix after(pose[0], pose[1], pose[2], pose[3]);
    const float inverse = 1 / after.row(0, after.m), a = face_crops[4 * face] * scales[0], b = face_crops[4 * face + 1] * scales[0];
    const float turned = fabsf(before.m[6]) / sqrtf(before.row(2, before.m + 6));
    const float share = 1 - (1 - SIDEWAYS_SHARE) * limit((turned - FRONTAL) / (SIDEWAYS - FRONTAL), 0, 1);
    for (int i = thread; i < PINS; i += blockDim.x) {
        float u = before.row(0, staged + 3 * i) + column, v = before.row(1, staged + 3 * i) + row;
        if (i >= JAW_POINTS) {
            const int which = point_crops[i - JAW_POINTS];
            const float* crop = which == 0 ? face_crops + 4 * face : which == 3 ? mouth_crops + 4 * face : eye_crops + 4 * (2 * face + which - 1);
            const float middle = which == 2 ? float(frame[4] + frame[6]) - crop[2] : crop[2];
            const float* point = read + READ_POINTS + 2 * (i - JAW_POINTS);
            u += share * (middle + a * point[0] - b * point[1] - u), v += share * (crop[3] + b * point[0] + a * point[1] - v);
        }
        for (int k = 0; k < 3; ++k) points[3 * i + k] = after.column(k, u - pose[4], v - pose[5], before.row(2, staged + 3 * i)) * inverse;
    }
    __syncthreads();
    for (int i = thread; i < 68; i += blockDim.x)
        if (facing[i]) {
            const float gap = points[3 * facing[i] + 1] - points[3 * i + 1];
            const float excess = gap - fminf(fmaxf((gap - TOUCHING_MM) * APART_MM / (APART_MM - TOUCHING_MM), 0.0f), fmaxf(gap, 0.0f));
            points[3 * i + 1] += excess / 2, points[3 * facing[i] + 1] -= excess / 2;
        }
    __syncthreads();

    for (int i = thread; i < LANDMARKS_COUNT; i += blockDim.x) p[FIRST_LANDMARKS + i] = points[i];
    for (int i = thread; i < IRISES_COUNT; i += blockDim.x)
        p[FIRST_IRISES + i] = i % 4 == 3 ? read[READ_RADIUS] * scales[0] : points[LANDMARKS_COUNT + i / 4 * 3 + i % 4];
    for (int i = thread; i < IDENTITY_COUNT; i += blockDim.x) p[FIRST_IDENTITY + i] += change[RIGID + i];
    for (int i = thread; i < ACTIONS; i += blockDim.x) p[FIRST_EXPRESSION + i] = fresh[i];
    if (thread == 0)
        for (int i = 0; i < 6; ++i) p[i] = pose[i];
}
