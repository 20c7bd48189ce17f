/* The firmware's driver of a soil probe, for the examples' probe.h. Any release may change it. */
#ifdef __cplusplus
extern "C" {
#endif

#include "ports/sensors/soil_probe.h"

#ifdef __cplusplus
}
#endif
