/* The firmware's driver of the MPU-6050, for the examples' sensor.h. Any release may change it. */
#ifdef __cplusplus
extern "C" {
#endif

#include "ports/sensors/mpu6050.h"

#ifdef __cplusplus
}
#endif
