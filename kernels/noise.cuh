// Standard normal values, each keyed by its index.
#pragma once

DEVICE void draw_noise(const NoiseJob& job, long long thread) {
    for (long long first = thread * RUN_PIXELS; first < job.count; first += job.threads * RUN_PIXELS) {
        float values[RUN_PIXELS];
        EACH_LANE
        for (int p = 0; p < RUN_PIXELS; ++p) {
            Random random = random_stream(job.key, first + p);
            values[p] = normal(random);
        }
        for (int p = 0; p < RUN_PIXELS && first + p < job.count; ++p) job.values[first + p] = values[p];
    }
}
