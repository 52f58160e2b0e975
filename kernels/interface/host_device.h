// Marks logic that the CPU loops and the CUDA kernels share.

#ifndef MIRRORFEED_KERNELS_HOST_DEVICE_H_
#define MIRRORFEED_KERNELS_HOST_DEVICE_H_

#ifdef __CUDACC__
#define MF_HOST_DEVICE __host__ __device__
#else
#define MF_HOST_DEVICE
#endif

#endif  // MIRRORFEED_KERNELS_HOST_DEVICE_H_
