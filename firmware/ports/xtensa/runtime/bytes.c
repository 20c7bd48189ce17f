/* The four functions that a C compiler may call even in a freestanding program. */
#include <stddef.h>
#include <stdint.h>

typedef uint32_t __attribute__((may_alias)) Word;

void *memcpy(void *to, const void *from, size_t size) {
    unsigned char *out = to;
    const unsigned char *in = from;
    if ((((uintptr_t)to | (uintptr_t)from) & 3) == 0)
        for (; size >= 16; size -= 16, out += 16, in += 16)
            for (int i = 0; i < 4; i++)
                ((Word *)out)[i] = ((const Word *)in)[i];
    while (size--)
        *out++ = *in++;
    return to;
}

void *memmove(void *to, const void *from, size_t size) {
    if ((uintptr_t)to <= (uintptr_t)from)
        return memcpy(to, from, size); /* it copies upwards */
    while (size--)
        ((unsigned char *)to)[size] = ((const unsigned char *)from)[size];
    return to;
}

void *memset(void *to, int value, size_t size) {
    unsigned char *out = to;
    Word word = (unsigned char)value * 0x01010101u;
    if (((uintptr_t)to & 3) == 0)
        for (; size >= 16; size -= 16, out += 16)
            for (int i = 0; i < 4; i++)
                ((Word *)out)[i] = word;
    while (size--)
        *out++ = (unsigned char)value;
    return to;
}

int memcmp(const void *left, const void *right, size_t size) {
    const unsigned char *a = left, *b = right;
    for (size_t i = 0; i < size; i++)
        if (a[i] != b[i])
            return a[i] - b[i];
    return 0;
}
