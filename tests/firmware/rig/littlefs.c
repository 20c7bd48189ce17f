/* LittleFS with its assertions but without its log, which would end up among the board's lines. */
#define LFS_NO_DEBUG
#define LFS_NO_WARN
#define LFS_NO_ERROR

#pragma GCC diagnostic ignored "-Wshadow"

#include "lfs.c"
#include "lfs_util.c"
