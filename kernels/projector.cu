// The projector's kernels. CuPy compiles this file for the GPU, and cpu.cpp for the CPU.
#include "portable.cuh"
#include "jobs.h"
#include "vectors.cuh"
#include "random.cuh"
#include "photon.cuh"
#include "volume.cuh"
#include "detector.cuh"
#include "transport.cuh"
#include "rays.cuh"
#include "noise.cuh"

KERNEL(transport, TransportJob, follow_photons)
KERNEL(integrate, IntegrateJob, integrate_tiles)
KERNEL(primary, PrimaryJob, expose_tiles)
KERNEL(noise, NoiseJob, draw_noise)
