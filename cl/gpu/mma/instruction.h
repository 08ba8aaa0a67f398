/* The instruction of the matrix unit that the host has named, and its lane layout. */
#ifndef CLATTN_GPU_MMA_INSTRUCTION_H
#define CLATTN_GPU_MMA_INSTRUCTION_H

#include "cl/gpu/mma/fragments.h"

#if defined(UNIT_NVIDIA)
#include "cl/gpu/mma/nvidia.h"
#elif defined(UNIT_CDNA)
#include "cl/gpu/mma/cdna.h"
#elif defined(UNIT_RDNA3)
#include "cl/gpu/mma/rdna3.h"
#elif defined(UNIT_RDNA4)
#include "cl/gpu/mma/rdna4.h"
#elif ON_DPAS
#include "cl/gpu/mma/dpas.h"
#else
#error "unknown matrix unit"
#endif

#endif
