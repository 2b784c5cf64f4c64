#pragma once

template <class T, unsigned rank>
struct HIP_vector_type;

template <class T>
struct HIP_vector_type<T, 1> {
  T x;
};
template <class T>
struct alignas(2 * sizeof(T)) HIP_vector_type<T, 2> {
  T x, y;
};
template <class T>
struct HIP_vector_type<T, 3> {
  T x, y, z;
};
template <class T>
struct alignas(4 * sizeof(T)) HIP_vector_type<T, 4> {
  T x, y, z, w;
};

#define COHORT_EMULATOR_VECTORS(name, T) \
  using name##1 = HIP_vector_type<T, 1>; \
  using name##2 = HIP_vector_type<T, 2>; \
  using name##3 = HIP_vector_type<T, 3>; \
  using name##4 = HIP_vector_type<T, 4>;
COHORT_EMULATOR_VECTORS(char, char)
COHORT_EMULATOR_VECTORS(uchar, unsigned char)
COHORT_EMULATOR_VECTORS(short, short)
COHORT_EMULATOR_VECTORS(ushort, unsigned short)
COHORT_EMULATOR_VECTORS(int, int)
COHORT_EMULATOR_VECTORS(uint, unsigned)
COHORT_EMULATOR_VECTORS(long, long)
COHORT_EMULATOR_VECTORS(ulong, unsigned long)
COHORT_EMULATOR_VECTORS(longlong, long long)
COHORT_EMULATOR_VECTORS(ulonglong, unsigned long long)
COHORT_EMULATOR_VECTORS(float, float)
COHORT_EMULATOR_VECTORS(double, double)
#undef COHORT_EMULATOR_VECTORS
